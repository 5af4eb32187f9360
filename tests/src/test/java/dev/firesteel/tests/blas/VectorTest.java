package dev.firesteel.tests.blas;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Precision;
import dev.firesteel.Transpose;
import dev.firesteel.tests.support.Floats;
import dev.firesteel.tests.support.Gemm;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class VectorTest {
  private final Blas blas = ComputeContext.shared().blas();
  private final Random random = new Random(6);

  /** Small whole numbers at a random offset and increment, with NaN between them. */
  private final class Vector {
    final int offset = random.nextInt(4);
    final int inc = new int[] {1, 1, 3, -1, -2}[random.nextInt(5)];
    final int length;
    final double[] array;

    Vector(int length) {
      this.length = length;
      array = new double[offset + (length - 1) * Math.abs(inc) + 1];
      Arrays.fill(array, Double.NaN);
      for (int i = 0; i < length; i++) {
        array[index(i)] = random.nextInt(7) - 3;
      }
    }

    int index(int i) {
      return offset + (inc > 0 ? i : i - (length - 1)) * inc;
    }
  }

  @ParameterizedTest
  @EnumSource
  void gemvEqualsALoop(Precision precision) {
    for (int trial = 0; trial < 400; trial++) {
      verifyGemv(precision, Gemm.size(random, 700), Gemm.size(random, 700));
    }
    for (int trial = 0; trial < 3; trial++) {
      verifyGemv(precision, 2100, 1900);
      verifyGemv(precision, 400_001, 7);
      verifyGemv(precision, 7, 400_001);
    }
  }

  private void verifyGemv(Precision precision, int rows, int cols) {
    Gemm g = Gemm.random(random, rows, 1, cols, 1);
    Vector x = new Vector(cols);
    Vector y = new Vector(rows);
    double[] expected = y.array.clone();
    for (int row = 0; row < rows; row++) {
      double sum = 0;
      for (int col = 0; col < cols; col++) {
        sum += g.a.array[g.a.index(0, row, col)] * x.array[x.index(col)];
      }
      expected[y.index(row)] = g.alpha * sum + g.beta * y.array[y.index(row)];
    }
    if (g.beta == 0) {
      Arrays.fill(y.array, Double.NaN);
    }

    int m = g.transposeA == Transpose.NO ? rows : cols;
    int n = g.transposeA == Transpose.NO ? cols : rows;
    if (precision == Precision.F64) {
      blas.gemv(
          g.layout,
          g.transposeA,
          m,
          n,
          g.alpha,
          g.a.array,
          g.a.offset,
          g.a.ld,
          x.array,
          x.offset,
          x.inc,
          g.beta,
          y.array,
          y.offset,
          y.inc);
    } else {
      Floats.asFloats(
          floats ->
              blas.gemv(
                  g.layout,
                  g.transposeA,
                  m,
                  n,
                  (float) g.alpha,
                  floats.apply(g.a.array),
                  g.a.offset,
                  g.a.ld,
                  floats.apply(x.array),
                  x.offset,
                  x.inc,
                  (float) g.beta,
                  floats.apply(y.array),
                  y.offset,
                  y.inc));
    }
    assertArrayEquals(expected, y.array, 0, () -> g + ", increments " + x.inc + " " + y.inc);
  }

  @Test
  void gemvWithNoColumnsLeavesYAlone() {
    double[] y = {1, 2};
    blas.gemv(
        Layout.ROW_MAJOR,
        Transpose.NO,
        2,
        0,
        1,
        new double[0],
        0,
        1,
        new double[0],
        0,
        1,
        0,
        y,
        0,
        1);
    assertArrayEquals(new double[] {1, 2}, y);
  }

  @Test
  void gemvWithZeroAlphaOnlyScales() {
    double[] nans = {Double.NaN, Double.NaN};
    double[] y = {1, 9, 2};
    blas.gemv(Layout.ROW_MAJOR, Transpose.NO, 2, 1, 0, nans, 0, 1, nans, 0, 1, 3, y, 0, -2);
    assertArrayEquals(new double[] {3, 9, 6}, y);
  }

  @Test
  void dotEqualsALoop() {
    for (int trial = 0; trial < 304; trial++) {
      int n = trial < 300 ? Gemm.size(random, 50_000) : 1_100_001;
      Vector x = new Vector(n);
      Vector y = new Vector(n);
      double expected = 0;
      for (int i = 0; i < n; i++) {
        expected += x.array[x.index(i)] * y.array[y.index(i)];
      }
      assertEquals(expected, blas.dot(n, x.array, x.offset, x.inc, y.array, y.offset, y.inc), 0);
      assertEquals(
          expected,
          blas.dot(
              n, Floats.narrow(x.array), x.offset, x.inc, Floats.narrow(y.array), y.offset, y.inc),
          0);
    }
  }

  @Test
  void dotOfNothingAndOfAVectorWithItself() {
    double[] x = {1, 2, 3};
    assertEquals(0.0, blas.dot(0, x, 3, 1, x, 0, 1));
    assertEquals(14, blas.dot(3, x, 0, 1, x, 0, 1));
    assertEquals(10, blas.dot(3, x, 0, 1, x, 0, -1));
    assertEquals(6, blas.dot(1, x, 1, Integer.MIN_VALUE, x, 2, Integer.MAX_VALUE));
  }
}
