package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.support.Plain;
import java.util.Arrays;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class RandomFillTest extends MatrixFixture {
  private static final int COUNT = 200_001;

  private static double share(double[] values, double below) {
    return DoubleStream.of(values).filter(value -> value < below).count() / (double) values.length;
  }

  private static double lagOneCorrelation(double[] values, double mean, double variance) {
    return IntStream.range(1, values.length)
        .mapToDouble(i -> (values[i] - mean) * (values[i - 1] - mean) / variance)
        .average()
        .orElseThrow();
  }

  @Test
  void theValuesFollowTheirDistributions() {
    double[] uniform = zeros(1, COUNT).fillUniform(1, -1, 3).toDoubleArray();
    for (int bound = -1; bound <= 3; bound++) {
      assertEquals(
          (bound + 1) / 4.0, share(uniform, bound), bound % 4 == 3 || bound < 0 ? 0 : 0.005);
    }
    assertEquals(0, lagOneCorrelation(uniform, 1, 16 / 12.0), 0.01);

    double[] normal = zeros(COUNT, 1).fillNormal(1, 10, 2).toDoubleArray();
    double[] shares = {0.00135, 0.02275, 0.15866, 0.5, 0.84134, 0.97725, 0.99865};
    for (int z = -3; z <= 3; z++) {
      double wanted = shares[z + 3];
      assertEquals(wanted, share(normal, 10 + 2 * z), 4 * Math.sqrt(wanted * (1 - wanted) / COUNT));
    }
    assertEquals(0, lagOneCorrelation(normal, 10, 4), 0.01);
  }

  /** These run on each back end, and must hold in every release. */
  @Test
  void aSeedGivesTheSameBitsEverywhere() {
    // Philox4x32-10 of an all-zero key and counter is 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
    double[] first = {
      (0xe169c58d6627e8d5L >>> 11) * 0x1p-53, (0x9b00dbd8bc57ac4cL >>> 11) * 0x1p-53
    };
    assertArrayEquals(first, zeros(1, 2).fillUniform(0, 0, 1).toDoubleArray());
    assertEquals(
        110907218, Arrays.hashCode(zeros(7, 1001).fillUniform(-5, 0.1, 7).toDoubleArray()));
    assertEquals(
        452877930, Arrays.hashCode(zeros(7, 1001).fillNormal(1L << 40, 0.3, 1.7).toDoubleArray()));
  }

  @ParameterizedTest
  @EnumSource
  void aValueDependsOnlyOnItsIndex(Precision precision) {
    double[] all = zeros(1, 132 * 132).fillNormal(7, 0, 1).toDoubleArray();
    for (int trial = 0; trial < 30; trial++) {
      Twin x = twin(precision, side(), side());
      x.matrix.fillNormal(7, 0, 1);
      int width = x.plain.columns;
      Plain.Element value = (row, column) -> all[row * width + column];
      Plain.Element rounded = (row, column) -> (float) value.at(row, column);
      x.assertBecame(
          Plain.of(x.plain.rows, width, precision == Precision.F32 ? rounded : value), 0);
    }
    assertNotEquals(all[0], zeros(1, 1).fillNormal(8, 0, 1).get(0, 0));
  }

  @Test
  void theUpperBoundIsNeverReachedAndBadBoundsAreRefused() {
    ResidentMatrix x = context.zeros(1, 1000, Precision.F32);
    assertEquals(1, x.fillUniform(1, 1, Math.nextUp(1f)).max());
    assertRefused("low is 1.0 and high is 1.0000000001", () -> x.fillUniform(1, 1, 1.0000000001));
    assertRefused("low is 0.0 and high is 1e39", () -> x.fillUniform(1, 0, 1e39));
    assertRefused("mean is NaN", () -> x.fillNormal(1, Double.NaN, 1));
    assertRefused("standardDeviation is -1.0", () -> x.fillNormal(1, 0, -1));
  }
}
