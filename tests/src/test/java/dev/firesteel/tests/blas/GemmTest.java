package dev.firesteel.tests.blas;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Precision;
import dev.firesteel.Transpose;
import dev.firesteel.tests.support.Gemm;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class GemmTest {
  private final Blas blas = ComputeContext.shared().blas();

  @Test
  void multiplyIsRowMajor() {
    double[] a = {1, 2, 3, 4, 5, 6};
    double[] b = {7, 8, 9};
    assertArrayEquals(new double[] {50, 122}, blas.multiply(2, 1, 3, a, b));
    assertArrayEquals(
        new float[] {27, 30, 33, 61, 68, 75},
        blas.multiply(2, 3, 2, new float[] {1, 2, 3, 4}, new float[] {7, 8, 9, 10, 11, 12}));
    assertArrayEquals(new double[4], blas.multiply(2, 2, 0, new double[0], new double[0]));
    assertArrayEquals(new double[0], blas.multiply(0, 1, 3, new double[0], b));
  }

  @ParameterizedTest
  @EnumSource
  void sizesZeroToNineInEveryLayoutAndTranspose(Precision precision) {
    Random random = new Random(1);
    for (int sizes = 0; sizes < 1000; sizes++) {
      for (int flags = 0; flags < 8; flags++) {
        Gemm gemm = new Gemm(sizes % 10, sizes / 10 % 10, sizes / 100);
        gemm.layout = Layout.values()[flags & 1];
        gemm.transposeA = Transpose.values()[flags >> 1 & 1];
        gemm.transposeB = Transpose.values()[flags >> 2];
        gemm.beta = random.nextInt(3);
        gemm.fill(random, random.nextInt(3)).verify(blas, precision);
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void randomShapesStridesAndOffsets(Precision precision) {
    Random random = new Random(2);
    for (int trial = 0; trial < 400; trial++) {
      Gemm.upTo(random, 400, 1).verify(blas, precision);
    }
  }

  @ParameterizedTest
  @EnumSource
  void randomBatches(Precision precision) {
    Random random = new Random(3);
    for (int trial = 0; trial < 300; trial++) {
      Gemm gemm =
          Gemm.random(
              random,
              Gemm.size(random, 50),
              Gemm.size(random, 50),
              Gemm.size(random, 50),
              Gemm.size(random, 60) - 1);
      gemm.a.stride *= random.nextInt(4) == 0 ? 0 : 1;
      gemm.b.stride *= random.nextInt(4) == 0 ? 0 : 1;
      gemm.verify(blas, precision);
    }
  }

  /** Each takes another path through the tiles, windows and blocks. */
  @ParameterizedTest
  @CsvSource({
    "1100, 1030, 1070, 1",
    "1100, 1050, 2100, 1",
    "30011, 70, 50, 1",
    "70, 30011, 50, 1",
    "20, 30, 70001, 1",
    "1500, 1500, 2, 1",
    "3, 4, 5, 70000",
    "130, 140, 150, 40",
    "500, 510, 520, 3"
  })
  void largeShapes(int m, int n, int k, int batch) {
    Random random = new Random(m + n);
    for (Precision precision : Precision.values()) {
      Gemm.random(random, m, n, k, batch).verify(blas, precision);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aZeroScalarHidesNaN(Precision precision) {
    for (int size : new int[] {3, 60, 500}) {
      Gemm zeroBeta = Gemm.packed(size, size, size);
      Arrays.fill(zeroBeta.c.array, Double.NaN);
      zeroBeta.verify(blas, precision);

      for (double beta : new double[] {0, 1, 2}) {
        Gemm zeroAlpha = Gemm.packed(size, size, size);
        zeroAlpha.alpha = 0;
        zeroAlpha.beta = beta;
        Arrays.fill(zeroAlpha.a.array, Double.NaN);
        zeroAlpha.c.array[0] = beta == 0 ? Double.NaN : 5;
        zeroAlpha.verify(blas, precision);
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void nanAndInfinityReachOnlyTheirRows(Precision precision) {
    Gemm gemm = Gemm.packed(70, 50, 30);
    gemm.a.array[0] = Double.NaN;
    gemm.a.array[100] = Double.POSITIVE_INFINITY;
    gemm.verify(blas, precision);
  }

  @ParameterizedTest
  @EnumSource
  void interleavedPartsOfOneArray(Precision precision) {
    for (int size : new int[] {4, 600}) {
      Gemm gemm = Gemm.packed(size, size, size);
      double[] whole = new Random(4).ints(3 * size * size, -3, 4).asDoubleStream().toArray();
      int offset = 0;
      for (Gemm.Matrix part : new Gemm.Matrix[] {gemm.a, gemm.c, gemm.b}) {
        part.array = whole;
        part.offset = offset;
        part.ld = 3 * size;
        offset += size;
      }
      gemm.beta = 1;
      gemm.verify(blas, precision);
    }
  }

  @ParameterizedTest
  @EnumSource
  void outputsOfABatchMayLieSideBySide(Precision precision) {
    Gemm gemm = new Gemm(5, 4, 3);
    gemm.batch = 6;
    gemm.fill(new Random(5), 0);
    gemm.c.ld = 24;
    gemm.c.stride = 4;
    gemm.verify(blas, precision);
  }

  /** TF32 keeps 10 bits of each factor, and f32 keeps 23. */
  @ParameterizedTest
  @EnumSource
  void noBitsAreLost(Precision precision) {
    double fine = 1 + (precision == Precision.F32 ? 0x1p-22 : 0x1p-50);
    Gemm gemm = Gemm.packed(512, 512, 512);
    Arrays.fill(gemm.a.array, fine);
    Arrays.setAll(gemm.b.array, i -> i / 512 == i % 512 ? 1 : 0);
    gemm.run(blas, precision);
    assertEquals(0, Arrays.stream(gemm.c.array).filter(value -> value != fine).count());
  }
}
