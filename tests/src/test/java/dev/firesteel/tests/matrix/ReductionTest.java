package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.matrix.Twin.assertHolds;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Axis;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.support.Plain;
import java.util.Arrays;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ReductionTest extends MatrixFixture {
  private static int argmax(double[] values) {
    int best = 0;
    for (int i = 1; i < values.length; i++) {
      best = Double.compare(values[i], values[best]) > 0 ? i : best;
    }
    return best;
  }

  private static Plain along(Axis axis, Plain x, ToDoubleFunction<double[]> reduction) {
    if (axis == Axis.EACH_COLUMN) {
      return along(Axis.EACH_ROW, x.transpose(), reduction).transpose();
    }
    return axis == Axis.ALL
        ? Plain.of(1, 1, (row, column) -> reduction.applyAsDouble(x.toArray()))
        : Plain.of(
            x.rows,
            1,
            (row, column) -> reduction.applyAsDouble(x.rowRange(row, row + 1).toArray()));
  }

  private void check(Precision precision, Plain values) {
    Twin twin = twin(precision, values);
    ResidentMatrix x = twin.matrix;
    for (Axis axis : Axis.values()) {
      assertHolds(along(axis, values, all -> DoubleStream.of(all).sum()), x.sum(axis), 0);
      assertHolds(
          along(axis, values, all -> DoubleStream.of(all).sum() / all.length),
          x.mean(axis),
          rounding(precision));
      assertHolds(
          along(axis, values, all -> DoubleStream.of(all).min().orElseThrow()), x.min(axis), 0);
      assertHolds(
          along(axis, values, all -> DoubleStream.of(all).max().orElseThrow()), x.max(axis), 0);
      double[] indices = along(axis, values, ReductionTest::argmax).toArray();
      assertArrayEquals(
          DoubleStream.of(indices).mapToLong(i -> (long) i).toArray(), x.argmax(axis));
    }
    double[] all = values.toArray();
    assertEquals(DoubleStream.of(all).sum(), x.sum(), 0);
    assertEquals(DoubleStream.of(all).sum() / all.length, x.mean(), 0);
    assertEquals(DoubleStream.of(all).min().orElseThrow(), x.min(), 0);
    assertEquals(DoubleStream.of(all).max().orElseThrow(), x.max(), 0);
    assertEquals(argmax(all), x.argmax());
    assertEquals(DoubleStream.of(all).filter(value -> value != 0).count(), x.countNonZeros());
    assertEquals(DoubleStream.of(all).map(Math::abs).sum(), x.normL1(), 0);
    assertEquals(DoubleStream.of(all).map(Math::abs).max().orElseThrow(), x.normMax(), 0);
    double squares = DoubleStream.of(all).map(value -> value * value).sum();
    assertEquals(Math.sqrt(squares), x.normL2(), 0);
    assertEquals(squares, x.dot(twin(precision, values).matrix), 0);
  }

  @ParameterizedTest
  @EnumSource
  void everyLayoutMatchesALoopAndTiesGoToTheFirst(Precision precision) {
    for (int trial = 0; trial < 60; trial++) {
      Plain x = Plain.whole(random, side(), side());
      if (trial % 4 == 0) {
        x.set(random.nextInt(x.rows), random.nextInt(x.columns), Double.NaN);
        x.set(random.nextInt(x.rows), random.nextInt(x.columns), Double.NaN);
      }
      check(precision, x);
    }
    check(precision, Plain.of(40, 9, (row, column) -> Double.NEGATIVE_INFINITY));
  }

  @ParameterizedTest
  @EnumSource
  void longReductionsAreSharedOut(Precision precision) {
    int[][] shapes = {
      {1, 300_000}, {3, 100_001}, {60_000, 4}, {30_001, 10}, {700, 600}, {9000, 300}
    };
    for (int[] shape : shapes) {
      check(precision, Plain.of(shape[0], shape[1], (row, column) -> random.nextInt(2001) - 1000));
    }
  }

  @Test
  void sumsOfFloatsAreTakenInDoublePrecision() {
    float[] values = new float[1001];
    Arrays.fill(values, 1);
    values[0] = 1 << 25;
    assertEquals((1 << 25) + 1000, context.matrix(1, 1001, values).sum());
  }

  @Test
  void theEuclideanNormSurvivesHugeAndTinyValues() {
    for (double scale : new double[] {1e300, 1e-300, 0x1p-1070, 0}) {
      assertEquals(5 * scale, row(3 * scale, -4 * scale).normL2(), 1e-15 * scale);
    }
    assertEquals(Double.POSITIVE_INFINITY, row(1, Double.NEGATIVE_INFINITY).normL2());
  }

  @Test
  void dotTakesARowWithAColumnButNoOtherLength() {
    assertEquals(11, row(1, 2).dot(context.matrix(2, 1, new double[] {3, 4})));
    assertRefused("other is 1 x 4, but must have the shape", () -> zeros(1, 3).dot(zeros(1, 4)));
    assertRefused("other is 3 x 2", () -> zeros(2, 3).dot(zeros(3, 2)));
    assertRefused("axis is null", () -> zeros(2, 3).sum(null));
  }
}
