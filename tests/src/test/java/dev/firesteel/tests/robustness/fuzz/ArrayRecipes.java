package dev.firesteel.tests.robustness.fuzz;

import static dev.firesteel.tests.robustness.fuzz.Recipes.ANY;
import static dev.firesteel.tests.robustness.fuzz.Recipes.of;

import dev.firesteel.Layout;
import dev.firesteel.Transpose;
import java.util.List;

/** Calls on Java arrays. */
final class ArrayRecipes {
  private ArrayRecipes() {}

  static void addTo(Recipes all) {
    all.add(
        "Blas", "multiply", d -> of(ANY, d.m, d.n, d.k, d.values(d.m * d.k), d.values(d.k * d.n)));
    all.add("Blas", "gemm", d -> gemm(d, false));
    all.add("Blas", "gemmStridedBatched", d -> gemm(d, true));
    all.add("Blas", "gemv", ArrayRecipes::gemv);
    all.add("Blas", "syrk", ArrayRecipes::syrk);
    all.add("Blas", "dot|nrm2|asum|iamax", d -> of(ANY, d.n, vector(d, d.n), vector(d, d.n)));
    all.add("Blas", "axpy|scal", d -> of(ANY, d.n, ANY, vector(d, d.n), vector(d, d.n)));
    all.add("LogisticRegressionNative", "predictPoints", d -> of(ANY, d.values(d.m * d.n)));
  }

  private static List<Object> gemm(Draw d, boolean isBatch) {
    Layout layout = d.make(Layout.class);
    Transpose turnsA = d.make(Transpose.class);
    Transpose turnsB = d.make(Transpose.class);
    int count = isBatch ? d.between(0, 3) : 1;
    int parts = isBatch ? 4 : 3;
    List<Object> a = matrices(d, layout, turnsA, d.m, d.k, count).subList(0, parts);
    List<Object> b = matrices(d, layout, turnsB, d.k, d.n, count).subList(0, parts);
    List<Object> c = matrices(d, layout, Transpose.NO, d.m, d.n, count).subList(0, parts);
    return of(ANY, layout, turnsA, turnsB, d.m, d.n, d.k, ANY, a, b, ANY, c, count);
  }

  private static List<Object> gemv(Draw d) {
    Layout layout = d.make(Layout.class);
    Transpose transpose = d.make(Transpose.class);
    List<Object> a = matrices(d, layout, Transpose.NO, d.m, d.n, 1).subList(0, 3);
    List<Object> x = vector(d, transpose == Transpose.YES ? d.m : d.n);
    List<Object> y = vector(d, transpose == Transpose.YES ? d.n : d.m);
    return of(ANY, layout, transpose, d.m, d.n, ANY, a, x, ANY, y);
  }

  private static List<Object> syrk(Draw d) {
    Layout layout = d.make(Layout.class);
    Transpose transpose = d.make(Transpose.class);
    List<Object> a = matrices(d, layout, transpose, d.n, d.k, 1).subList(0, 3);
    List<Object> c = matrices(d, layout, Transpose.NO, d.n, d.n, 1);
    return of(ANY, layout, ANY, transpose, d.n, d.k, ANY, a, ANY, c);
  }

  /** An array that ends with its last element, an offset, a leading dimension and a stride. */
  private static List<Object> matrices(
      Draw d, Layout layout, Transpose transpose, int rows, int columns, int count) {
    boolean linesAreRows = (layout == Layout.ROW_MAJOR) == (transpose == Transpose.NO);
    int lines = linesAreRows ? rows : columns;
    int line = linesAreRows ? columns : rows;
    int offset = d.between(0, 2);
    int leading = Math.max(1, line) + d.between(0, 2);
    int span = lines == 0 ? 0 : (lines - 1) * leading + line;
    int stride = span + d.between(0, 2);
    int length = offset + (count == 0 ? 0 : (count - 1) * stride + span);
    return of(d.values(length), offset, leading, stride);
  }

  private static List<Object> vector(Draw d, int length) {
    int offset = d.between(0, 2);
    int step = d.oneOf(List.of(1, 1, 2, -1, -3));
    return of(d.values(offset + Math.max(0, (length - 1) * Math.abs(step) + 1)), offset, step);
  }
}
