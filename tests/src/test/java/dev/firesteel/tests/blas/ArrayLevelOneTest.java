package dev.firesteel.tests.blas;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Transpose;
import dev.firesteel.Triangle;
import dev.firesteel.tests.support.Floats;
import dev.firesteel.tests.support.Plain;
import java.util.Random;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Level 1 and syrk on arrays. */
class ArrayLevelOneTest {
  private final Random random = new Random(1);
  private final Blas blas = ComputeContext.shared().blas();

  private double[] whole(int length) {
    return random.ints(length, -1000, 1001).asDoubleStream().toArray();
  }

  private static int place(int n, int offset, int increment, int i) {
    return offset + (increment < 0 ? i + 1 - n : i) * increment;
  }

  @Test
  void vectorsOfAnyIncrementMatchALoop() {
    for (int n : new int[] {0, 1, 2, 9, 1000, 1025, 300_001}) {
      for (int[] steps : new int[][] {{1, 1}, {-1, 2}, {3, -2}}) {
        double[] x = whole(3 * n + 2);
        double[] y = whole(2 * n + 1);
        double[] vector =
            IntStream.range(0, n).mapToDouble(i -> x[place(n, 2, steps[0], i)]).toArray();
        float[] xs = Floats.narrow(x);
        float[] ys = Floats.narrow(y);

        double magnitudes = DoubleStream.of(vector).map(Math::abs).sum();
        assertEquals(magnitudes, blas.asum(n, x, 2, steps[0]));
        assertEquals((float) magnitudes, blas.asum(n, xs, 2, steps[0]));
        double norm = Math.sqrt(DoubleStream.of(vector).map(value -> value * value).sum());
        assertEquals(norm, blas.nrm2(n, x, 2, steps[0]));
        assertEquals((float) norm, blas.nrm2(n, xs, 2, steps[0]));
        int greatest =
            IntStream.range(0, n)
                .reduce((i, j) -> Math.abs(vector[j]) > Math.abs(vector[i]) ? j : i)
                .orElse(-1);
        assertEquals(greatest, blas.iamax(n, x, 2, steps[0]));
        assertEquals(greatest, blas.iamax(n, xs, 2, steps[0]));

        double[] expected = y.clone();
        for (int i = 0; i < n; i++) {
          int at = place(n, 1, steps[1], i);
          expected[at] = 2 * (y[at] + 3 * vector[i]);
        }
        blas.axpy(n, 3, x, 2, steps[0], y, 1, steps[1]);
        blas.scal(n, 2, y, 1, steps[1]);
        assertArrayEquals(expected, y, 0);
        blas.axpy(n, 3, xs, 2, steps[0], ys, 1, steps[1]);
        blas.scal(n, 2, ys, 1, steps[1]);
        assertArrayEquals(Floats.narrow(expected), ys, 0);
      }
    }
  }

  @Test
  void oddValuesAndBadArguments() {
    assertEquals(5e300, blas.nrm2(2, new double[] {3e300, 4e300}, 0, 1), 1e285);
    assertEquals(1, blas.iamax(3, new double[] {9, Double.NaN, Double.NaN}, 0, 1));
    double[] x = {1, 2, 3, Double.NaN};
    blas.axpy(1, 0, x, 3, 1, x, 0, 1);
    blas.axpy(2, 1, x, 0, 1, x, 0, 1);
    assertRefused(
        "the output y and the input x are one array", () -> blas.axpy(2, 1, x, 0, 1, x, 1, 1));
    assertRefused("x has length 4", () -> blas.scal(5, 1, x, 0, 1));
    assertRefused("incx is 0", () -> blas.nrm2(1, x, 0, 0));
    assertRefused("n is -1", () -> blas.asum(-1, x, 0, 1));
    assertRefused("y is null", () -> blas.axpy(1, 1, x, 0, 1, null, 0, 1));
    assertRefused(
        "c has length 3",
        () ->
            blas.syrk(
                Layout.ROW_MAJOR,
                Triangle.LOWER,
                Transpose.NO,
                2,
                2,
                1,
                x,
                0,
                2,
                0,
                new double[3],
                0,
                2));
    assertArrayEquals(new double[] {2, 4, 3, Double.NaN}, x);
  }

  @Test
  void syrkWritesOneTriangleInEveryLayoutAndInTiles() {
    try (ComputeContext small = ComputeContext.builder().deviceMemoryLimit(1 << 16).build()) {
      for (int trial = 0; trial < 96; trial++) {
        int n = trial < 2 ? 1100 : random.nextInt(60);
        int k = trial < 2 ? 5 : random.nextInt(60);
        checkSyrk(trial % 3 == 2 ? small.blas() : blas, n, k, trial);
      }
    }
  }

  private void checkSyrk(Blas on, int n, int k, int flags) {
    Triangle triangle = Triangle.values()[flags & 1];
    Layout layout = Layout.values()[flags >> 1 & 1];
    Transpose transpose = Transpose.values()[flags >> 2 & 1];
    boolean byRows = (layout == Layout.ROW_MAJOR) == (transpose == Transpose.NO);
    int lda = (byRows ? k : n) + 1;
    double[] a = random.ints(lda * Math.max(n, k) + 2, -4, 5).asDoubleStream().toArray();
    Plain left = Plain.of(n, k, (i, j) -> a[2 + (byRows ? i * lda + j : j * lda + i)]);
    Plain sums = left.multiply(left.transpose());
    double beta = random.nextInt(3);
    double[] c = whole(n * (n + 2) + 1);
    double[] expected = c.clone();
    for (int i = 0; i < n; i++) {
      for (int j = triangle == Triangle.LOWER ? 0 : i;
          j < (triangle == Triangle.LOWER ? i + 1 : n);
          j++) {
        int at = 1 + (layout == Layout.ROW_MAJOR ? i * (n + 2) + j : j * (n + 2) + i);
        expected[at] = 2 * sums.get(i, j) + beta * c[at];
        c[at] = beta == 0 ? Double.NaN : c[at];
      }
    }
    float[] floats = Floats.narrow(c);
    on.syrk(layout, triangle, transpose, n, k, 2, a, 2, lda, beta, c, 1, n + 2);
    assertArrayEquals(expected, c, 0);
    on.syrk(
        layout,
        triangle,
        transpose,
        n,
        k,
        2,
        Floats.narrow(a),
        2,
        lda,
        (float) beta,
        floats,
        1,
        n + 2);
    assertArrayEquals(Floats.narrow(expected), floats, 0);
  }
}
