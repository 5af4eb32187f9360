package dev.firesteel.internal.netlib;

import dev.firesteel.ComputeContext;
import dev.firesteel.FiresteelException;
import dev.firesteel.Lu;
import dev.firesteel.MatrixScope;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Svd;
import dev.firesteel.SymmetricEigen;
import dev.firesteel.Triangle;
import dev.firesteel.internal.netlib.Routine.Call;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.netlib.util.intW;

/**
 * The LAPACK routines that are worth taking, as {@link BlasCalls} has those of BLAS. Nothing is
 * written until every result is at hand. So a matrix that is singular, or not finite, goes to the
 * existing implementation untouched, and gets its {@code info}. A query of the workspace goes there
 * too.
 */
final class LapackCalls {
  /** A matrix of this order goes to a GPU, and so has it load cuSOLVER. */
  private static final int REHEARSED_ORDER = 256;

  private static final Routine GETRF = routine("getrf", 192, 2048, it -> packed(it.lu(), it));
  private static final Routine GESV =
      routine("gesv", 192, 2048, it -> packed(it.lu(), it.inverse()));
  private static final Routine GETRI =
      routine("getri", 192, 1536, it -> inverse(it, it, new int[REHEARSED_ORDER]));
  private static final Routine POTRF = routine("potrf", 192, 8192, ResidentMatrix::cholesky);
  private static final Routine SYEV = routine("syev", 96, 384, ResidentMatrix::symmetricEigen);
  private static final Routine GESDD = routine("gesdd", 96, 384, ResidentMatrix::svd);

  private LapackCalls() {}

  private static Routine routine(
      String name, int besideJava, int besideNative, Consumer<ResidentMatrix> rehearsal) {
    return new Routine(
        name,
        besideJava,
        besideNative,
        context -> rehearsal.accept(context.identity(REHEARSED_ORDER, Precision.F64)));
  }

  /** The function returns what writes each result. */
  @SuppressWarnings("try")
  private static Predicate<ComputeContext> writing(
      intW info, Function<ComputeContext, List<Runnable>> results) {
    return context -> {
      List<Runnable> writes;
      try (MatrixScope scope = context.scope()) {
        writes = results.apply(context);
      } catch (IllegalArgumentException
          | IllegalStateException
          | ArithmeticException
          | FiresteelException declined) {
        return false;
      }
      writes.forEach(Runnable::run);
      info.val = 0;
      return true;
    };
  }

  private static ResidentMatrix identityLike(ResidentMatrix square) {
    return ComputeContext.shared().identity(square.rows(), square.precision());
  }

  /** U, with L below its diagonal. */
  private static ResidentMatrix packed(Lu lu, ResidentMatrix like) {
    ResidentMatrix lower = lu.l();
    if (lower.normMax() > 1) {
      throw new IllegalArgumentException("LAPACK would choose other pivots");
    }
    return lower.axpy(-1, identityLike(like)).axpy(1, lu.u());
  }

  /** What writes the row that each was exchanged with in turn, from 1. */
  private static Runnable exchanges(Lu lu, int[] pivots, int offset) {
    long[] sources = lu.permutation();
    return () -> {
      int[] holders = IntStream.range(0, sources.length).toArray();
      int[] places = holders.clone();
      for (int row = 0; row < sources.length; row++) {
        int other = places[(int) sources[row]];
        holders[other] = holders[row];
        places[holders[row]] = other;
        pivots[offset + row] = other + 1;
      }
    };
  }

  static Call getrf(
      int m, int n, Object a, int aOffset, int lda, int[] pivots, int pivotsOffset, intW info) {
    if (!GETRF.mayTake(n) || m != n || info == null) {
      return null;
    }
    Panel matrix = new Panel(a, aOffset, lda, n, n);
    return !Panel.fit(matrix, Panel.vector(pivots, pivotsOffset, n))
        ? null
        : GETRF.call(
            n,
            Panel.cost(a) * 1.5 * n * n * n,
            writing(
                info,
                context -> {
                  ResidentMatrix given = matrix.read(context);
                  Lu lu = given.lu();
                  return List.of(
                      matrix.fetch(packed(lu, given), null), exchanges(lu, pivots, pivotsOffset));
                }));
  }

  static Call gesv(
      int n,
      int sides,
      Object a,
      int aOffset,
      int lda,
      int[] pivots,
      int pivotsOffset,
      Object b,
      int bOffset,
      int ldb,
      intW info) {
    if (!GESV.mayTake(n) || sides < 1 || info == null) {
      return null;
    }
    Panel matrix = new Panel(a, aOffset, lda, n, n);
    Panel right = new Panel(b, bOffset, ldb, n, sides);
    return !Panel.fit(matrix, right, Panel.vector(pivots, pivotsOffset, n))
        ? null
        : GESV.call(
            n,
            Panel.cost(a) * n * n * (1.5 * n + 2.5 * sides),
            writing(
                info,
                context -> {
                  ResidentMatrix given = matrix.read(context);
                  Lu lu = given.lu();
                  return List.of(
                      matrix.fetch(packed(lu, given), null),
                      exchanges(lu, pivots, pivotsOffset),
                      right.fetch(lu.solve(right.read(context)), null));
                }));
  }

  static Call getri(
      int n,
      Object a,
      int aOffset,
      int lda,
      int[] pivots,
      int pivotsOffset,
      Object work,
      int workOffset,
      int length,
      intW info) {
    if (!GETRI.mayTake(n) || length < n || info == null) {
      return null;
    }
    Panel matrix = new Panel(a, aOffset, lda, n, n);
    Panel space = Panel.vector(work, workOffset, length);
    return !Panel.fit(matrix, space, Panel.vector(pivots, pivotsOffset, n))
        ? null
        : GETRI.call(
            n,
            Panel.cost(a) * 3 * n * n * n,
            writing(
                info,
                context -> {
                  ResidentMatrix factors = matrix.read(context);
                  int[] rows =
                      permutation(Arrays.copyOfRange(pivots, pivotsOffset, pivotsOffset + n));
                  ResidentMatrix inverse = inverse(factors, identityLike(factors), rows);
                  if (!Double.isFinite(inverse.normMax())) {
                    throw new IllegalArgumentException("the matrix is singular");
                  }
                  return List.of(matrix.fetch(inverse, null), () -> space.setFirst(length));
                }));
  }

  private static int[] permutation(int[] exchanges) {
    int[] rows = IntStream.range(0, exchanges.length).toArray();
    for (int row = 0; row < rows.length; row++) {
      int other = exchanges[row] - 1;
      if (other < 0 || other >= rows.length) {
        throw new IllegalArgumentException("a pivot is no row");
      }
      int source = rows[other];
      rows[other] = rows[row];
      rows[row] = source;
    }
    return rows;
  }

  private static ResidentMatrix inverse(
      ResidentMatrix factors, ResidentMatrix identity, int[] rows) {
    ResidentMatrix half =
        identity.where(1, factors).solveTriangular(Triangle.LOWER, identity.gatherRows(rows));
    return factors.solveTriangular(Triangle.UPPER, half);
  }

  static Call potrf(String uplo, int n, Object a, int aOffset, int lda, intW info) {
    if (!POTRF.mayTake(n) || info == null) {
      return null;
    }
    Triangle part = Panel.triangle(uplo);
    Panel matrix = new Panel(a, aOffset, lda, n, n);
    UnaryOperator<ResidentMatrix> turn = it -> part == Triangle.LOWER ? it : it.transpose();
    return part == null || !Panel.fit(matrix)
        ? null
        : POTRF.call(
            n,
            Panel.cost(a) * 0.7 * n * n * n,
            writing(
                info,
                context ->
                    List.of(
                        matrix.fetch(
                            turn.apply(turn.apply(matrix.read(context)).cholesky()), part))));
  }

  /** The eigenvalues alone cost so little more than a copy that they are left where they were. */
  static Call syev(
      String job,
      String uplo,
      int n,
      Object a,
      int aOffset,
      int lda,
      Object w,
      int wOffset,
      Object work,
      int workOffset,
      int length,
      intW info) {
    if (!SYEV.mayTake(n) || !Panel.is("V", job) || length < 3L * n - 1 || info == null) {
      return null;
    }
    Triangle part = Panel.triangle(uplo);
    Panel matrix = new Panel(a, aOffset, lda, n, n);
    Panel values = Panel.vector(w, wOffset, n);
    Panel space = Panel.vector(work, workOffset, length);
    return part == null || !Panel.fit(matrix, values, space)
        ? null
        : SYEV.call(
            n,
            Panel.cost(a) * 40 * n * n * n,
            writing(
                info,
                context -> {
                  ResidentMatrix given = matrix.read(context);
                  SymmetricEigen eigen =
                      (part == Triangle.LOWER ? given : given.transpose()).symmetricEigen();
                  return List.of(
                      matrix.fetch(eigen.vectors(), null),
                      values.fetch(eigen.values(), null),
                      () -> space.setFirst(length));
                }));
  }

  static Call gesdd(
      String job,
      int m,
      int n,
      Object a,
      int aOffset,
      int lda,
      Object s,
      int sOffset,
      Object u,
      int uOffset,
      int ldu,
      Object vt,
      int vtOffset,
      int ldvt,
      Object work,
      int workOffset,
      int length,
      int[] indices,
      int indicesOffset,
      intW info) {
    int order = Math.min(m, n);
    if (!GESDD.mayTake(order) || length < order * (3L * order + 7) || info == null) {
      return null;
    }
    boolean isFull = Panel.is("A", job);
    Panel matrix = new Panel(a, aOffset, lda, m, n);
    Panel values = Panel.vector(s, sOffset, order);
    Panel left = new Panel(u, uOffset, ldu, m, isFull ? m : order);
    Panel right = new Panel(vt, vtOffset, ldvt, isFull ? n : order, n);
    Panel space = Panel.vector(work, workOffset, length);
    double longer = Math.max(m, n);
    double cost =
        Panel.cost(a) * order * (20.0 * order * order + 8 * longer * (isFull ? longer : order));
    return !isFull && !Panel.is("S", job)
            || !Panel.fit(
                matrix, values, left, right, space, Panel.vector(indices, indicesOffset, 8 * order))
        ? null
        : GESDD.call(
            order,
            cost,
            writing(
                info,
                context -> {
                  Svd svd = matrix.read(context).svd();
                  return List.of(
                      values.fetch(svd.values(), null),
                      left.fetch(isFull ? completed(svd.u()) : svd.u(), null),
                      right.fetch((isFull ? completed(svd.v()) : svd.v()).transpose(), null),
                      () -> space.setFirst(length));
                }));
  }

  /** Orthonormal columns, and more that make them a square. QR finds those for columns of zeros. */
  private static ResidentMatrix completed(ResidentMatrix basis) {
    long lacking = basis.rows() - basis.columns();
    if (lacking == 0) {
      return basis;
    }
    ResidentMatrix zeros = ComputeContext.shared().zeros(basis.rows(), lacking, basis.precision());
    return ResidentMatrix.concatenateColumns(basis, zeros).qr().q();
  }
}
