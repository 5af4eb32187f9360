package dev.firesteel.internal.netlib;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Precision;
import dev.firesteel.Transpose;
import dev.firesteel.Triangle;
import dev.firesteel.internal.netlib.Routine.Call;
import java.util.function.Consumer;

/**
 * The BLAS routines that are worth taking, for doubles and floats alike. Each returns null for a
 * call that is small, or whose arguments the existing implementation must judge.
 */
final class BlasCalls {
  private static final int REHEARSED_ORDER = 1024;
  private static final Routine GEMM = new Routine("gemm", 64, 768, BlasCalls::rehearse);
  private static final Routine SYRK =
      new Routine("syrk", 128, 1536, it -> it.identity(REHEARSED_ORDER, Precision.F64).gram());

  private BlasCalls() {}

  private static void rehearse(ComputeContext context) {
    double[] square = new double[REHEARSED_ORDER * REHEARSED_ORDER];
    context.blas().multiply(REHEARSED_ORDER, REHEARSED_ORDER, REHEARSED_ORDER, square, square);
  }

  /** Returns null for an option that is none of N, T and C. */
  private static Transpose transpose(String option) {
    return Panel.is("N", option)
        ? Transpose.NO
        : Panel.is("T", option) || Panel.is("C", option) ? Transpose.YES : null;
  }

  private static Panel factor(
      Transpose turn, Object array, int offset, int leading, int rows, int columns) {
    return turn == Transpose.NO
        ? new Panel(array, offset, leading, rows, columns)
        : new Panel(array, offset, leading, columns, rows);
  }

  /** Firesteel refuses an output that overlaps an input, before it writes anything. */
  private static boolean unlessRefused(Runnable product) {
    try {
      product.run();
      return true;
    } catch (IllegalArgumentException refused) {
      return false;
    }
  }

  static Call gemm(
      String transa,
      String transb,
      int m,
      int n,
      int k,
      double alpha,
      Object a,
      int aOffset,
      int lda,
      Object b,
      int bOffset,
      int ldb,
      double beta,
      Object c,
      int cOffset,
      int ldc) {
    int order = Math.min(m, Math.min(n, k));
    if (!GEMM.mayTake(order) || alpha == 0) {
      return null;
    }
    Transpose turnA = transpose(transa);
    Transpose turnB = transpose(transb);
    if (turnA == null
        || turnB == null
        || !Panel.fit(
            factor(turnA, a, aOffset, lda, m, k),
            factor(turnB, b, bOffset, ldb, k, n),
            new Panel(c, cOffset, ldc, m, n))) {
      return null;
    }
    Consumer<Blas> product =
        c instanceof double[]
            ? blas ->
                blas.gemm(
                    Layout.COLUMN_MAJOR,
                    turnA,
                    turnB,
                    m,
                    n,
                    k,
                    alpha,
                    (double[]) a,
                    aOffset,
                    lda,
                    (double[]) b,
                    bOffset,
                    ldb,
                    beta,
                    (double[]) c,
                    cOffset,
                    ldc)
            : blas ->
                blas.gemm(
                    Layout.COLUMN_MAJOR,
                    turnA,
                    turnB,
                    m,
                    n,
                    k,
                    (float) alpha,
                    (float[]) a,
                    aOffset,
                    lda,
                    (float[]) b,
                    bOffset,
                    ldb,
                    (float) beta,
                    (float[]) c,
                    cOffset,
                    ldc);
    return GEMM.call(
        order,
        Panel.cost(c) * 2 * m * n * k,
        context -> unlessRefused(() -> product.accept(context.blas())));
  }

  static Call syrk(
      String uplo,
      String trans,
      int n,
      int k,
      double alpha,
      Object a,
      int aOffset,
      int lda,
      double beta,
      Object c,
      int cOffset,
      int ldc) {
    if (!SYRK.mayTake(Math.min(n, k)) || alpha == 0) {
      return null;
    }
    Triangle part = Panel.triangle(uplo);
    Transpose turn = transpose(trans);
    if (part == null
        || turn == null
        || !Panel.fit(factor(turn, a, aOffset, lda, n, k), new Panel(c, cOffset, ldc, n, n))) {
      return null;
    }
    Consumer<Blas> product =
        c instanceof double[]
            ? blas ->
                blas.syrk(
                    Layout.COLUMN_MAJOR,
                    part,
                    turn,
                    n,
                    k,
                    alpha,
                    (double[]) a,
                    aOffset,
                    lda,
                    beta,
                    (double[]) c,
                    cOffset,
                    ldc)
            : blas ->
                blas.syrk(
                    Layout.COLUMN_MAJOR,
                    part,
                    turn,
                    n,
                    k,
                    (float) alpha,
                    (float[]) a,
                    aOffset,
                    lda,
                    (float) beta,
                    (float[]) c,
                    cOffset,
                    ldc);
    return SYRK.call(
        Math.min(n, k),
        Panel.cost(c) * n * n * k,
        context -> unlessRefused(() -> product.accept(context.blas())));
  }
}
