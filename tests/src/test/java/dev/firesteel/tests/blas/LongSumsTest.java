package dev.firesteel.tests.blas;

import static dev.firesteel.Layout.COLUMN_MAJOR;
import static dev.firesteel.Layout.ROW_MAJOR;
import static dev.firesteel.Precision.F32;
import static dev.firesteel.Transpose.NO;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Axis;
import dev.firesteel.Backend;
import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Long sums of floats. Equal terms are the hardest, since their roundings all lean one way. */
class LongSumsTest {
  private static final int TERMS = 1 << 20;
  private static final double TENTH = 0.1f;

  /** One chain of that many additions is 1% off. */
  private static final double SHARE = 2e-5;

  /** NVIDIA's libraries choose the order of a product's sums on a GPU. */
  private static double productShare(Backend backend) {
    return backend == Backend.CPU ? SHARE : 2e-4;
  }

  @OnBothBackEnds
  void vectorsWithAnyStride(Backend backend) {
    float[] tenths = filled(3 * TERMS, 0.1f);
    float[] ones = filled(TERMS, 1);
    try (ComputeContext context = Checks.on(backend).build()) {
      Blas blas = context.blas();
      for (int step : new int[] {1, 3, -2}) {
        double sum = TERMS * TENTH;
        double dot = blas.dot(TERMS, tenths, 0, step, ones, 0, 1);
        assertEquals(1, dot / sum, productShare(backend), "dot by " + step);
        assertEquals(1, blas.asum(TERMS, tenths, 0, Math.abs(step)) / sum, SHARE);
        assertEquals(1, blas.nrm2(TERMS, tenths, 0, Math.abs(step)) / (1024 * TENTH), SHARE);
      }
    }
  }

  @OnBothBackEnds
  void thinProductsInEitherLayout(Backend backend) {
    float[] tenths = filled(3 * TERMS, 0.1f);
    float[] ones = filled(3 * TERMS, 1);
    try (ComputeContext context = Checks.on(backend).build()) {
      for (Layout layout : new Layout[] {ROW_MAJOR, COLUMN_MAJOR}) {
        for (int[] shape : new int[][] {{3, 1}, {1, 3}, {2, 3}}) {
          int m = shape[0];
          int n = shape[1];
          int[] leading = layout == ROW_MAJOR ? new int[] {TERMS, n, n} : new int[] {m, TERMS, m};
          float[] c = filled(m * n, 1000);
          context
              .blas()
              .gemm(
                  layout,
                  NO,
                  NO,
                  m,
                  n,
                  TERMS,
                  2,
                  tenths,
                  0,
                  leading[0],
                  ones,
                  0,
                  leading[1],
                  3,
                  c,
                  0,
                  leading[2]);
          assertAll(2 * TERMS * TENTH + 3000, c, productShare(backend), layout + " " + m + "x" + n);
        }
      }
    }
  }

  @OnBothBackEnds
  void residentMatrices(Backend backend) {
    try (ComputeContext context = Checks.on(backend).build()) {
      ResidentMatrix tall = context.zeros(TERMS, 3, F32).fill(0.1f);
      ResidentMatrix ones = context.zeros(TERMS, 1, F32).fill(1);
      double sum = TERMS * TENTH;
      double share = productShare(backend);
      assertAll(sum, tall.transpose().multiply(ones).toFloatArray(), share, "product");
      assertAll(sum * TENTH, tall.gram().toFloatArray(), share, "gram");
      assertAll(TENTH, tall.mean(Axis.EACH_COLUMN).toFloatArray(), SHARE, "means");
      assertEquals(1, tall.columnRange(1, 2).dot(ones) / sum, SHARE);
      assertAll(1.0 / TERMS, ones.transpose().softmax().toFloatArray(), SHARE, "softmax");
    }
  }

  @OnBothBackEnds
  void sparseProductsAlongRowsAndColumns(Backend backend) {
    int[] each = IntStream.range(0, TERMS).toArray();
    int[] second = IntStream.range(0, TERMS).map(i -> 1).toArray();
    float[] tenths = filled(TERMS, 0.1f);
    try (ComputeContext context = Checks.on(backend).build()) {
      ResidentSparseMatrix[] factors = {
        context.sparseMatrixFromTriplets(2, TERMS, second, each, tenths),
        context.sparseMatrixFromTriplets(TERMS, 2, each, second, tenths).transpose()
      };
      for (int which = 0; which < factors.length; which++) {
        for (int width : new int[] {1, 3}) {
          ResidentMatrix ones = context.zeros(TERMS, width, F32).fill(1);
          ResidentMatrix c =
              context.zeros(2, width, F32).fill(1000).gemm(2, factors[which], ones, 3);
          String what = "factor " + which + ", width " + width;
          assertAll(3000, c.rowRange(0, 1).toFloatArray(), 0, what);
          float[] sums = c.rowRange(1, 2).toFloatArray();
          assertAll(2 * TERMS * TENTH + 3000, sums, productShare(backend), what);
        }
      }
    }
  }

  /** Small whole numbers add exactly, so each part must be counted once, and beta applied once. */
  @Test
  void aPackedProductWhoseSumsGoOutInParts() {
    int side = 96;
    int terms = 70_001;
    Random random = new Random(1);
    float[] a = new float[side * terms];
    IntStream.range(0, a.length).forEach(i -> a[i] = random.nextInt(5) - 2);
    float[] expected = new float[side * side];
    for (int row = 0; row < side; row++) {
      double sum = IntStream.range(row * terms, (row + 1) * terms).mapToDouble(i -> a[i]).sum();
      Arrays.fill(expected, row * side, (row + 1) * side, (float) sum + 3);
    }
    float[] c = filled(side * side, 1);
    try (ComputeContext context = Checks.on(Backend.CPU).hostMemoryLimit(8 << 20).build()) {
      float[] ones = filled(a.length, 1);
      context
          .blas()
          .gemm(ROW_MAJOR, NO, NO, side, side, terms, 1, a, 0, terms, ones, 0, side, 3, c, 0, side);
    }
    assertArrayEquals(expected, c);
  }

  private static float[] filled(int length, float value) {
    float[] values = new float[length];
    Arrays.fill(values, value);
    return values;
  }

  private static void assertAll(double expected, float[] values, double share, String what) {
    for (float value : values) {
      assertEquals(expected, value, share * expected, what);
    }
  }
}
