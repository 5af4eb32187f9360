package dev.firesteel.tests;

import static dev.firesteel.tests.Checks.assertRefused;
import static dev.firesteel.tests.Twin.assertHolds;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.firesteel.Elementwise;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ElementwiseTest extends MatrixFixture {
  private static final List<DoubleBinaryOperator> ARITHMETIC =
      List.of((x, y) -> x + y, (x, y) -> x - y, (x, y) -> x * y, (x, y) -> x / y);
  private static final List<BiFunction<Elementwise, ResidentMatrix, ResidentMatrix>> WITH_MATRIX =
      List.of(
          Elementwise::add,
          Elementwise::subtract,
          Elementwise::multiplyElements,
          Elementwise::divide);

  private void check(Twin x, Function<Elementwise, ResidentMatrix> call, Plain expected) {
    double tolerance = rounding(x.matrix.precision());
    assertHolds(expected, call.apply(x.matrix), tolerance);
    x.assertBecame(x.plain, 0);
    assertSame(x.matrix, call.apply(x.matrix.inPlace()));
    x.assertBecame(expected, tolerance);
  }

  @ParameterizedTest
  @EnumSource
  void arithmeticBroadcastsInEveryLayout(Precision precision) {
    for (int trial = 0; trial < 160; trial++) {
      int which = trial % 4;
      Twin x = twin(precision, side(), side());
      Twin y =
          twin(
              precision,
              random.nextInt(3) == 0 ? 1 : x.plain.rows,
              random.nextInt(3) == 0 ? 1 : x.plain.columns);
      if (which == 1) {
        assertHolds(y.plain.with(x.plain, ARITHMETIC.get(1)), y.matrix.subtract(x.matrix), 0);
      }
      check(
          x,
          it -> WITH_MATRIX.get(which).apply(it, y.matrix),
          x.plain.with(y.plain, ARITHMETIC.get(which)));
    }
    Twin column = twin(precision, 9, 1);
    Twin row = twin(precision, 1, 8);
    assertHolds(column.plain.multiply(row.plain), column.matrix.multiplyElements(row.matrix), 0);
  }

  @ParameterizedTest
  @EnumSource
  void functionsOfOneMatrixMatchJavas(Precision precision) {
    List<Map.Entry<Function<Elementwise, ResidentMatrix>, DoubleUnaryOperator>> functions =
        List.of(
            Map.entry(Elementwise::exp, Math::exp),
            Map.entry(Elementwise::log, Math::log),
            Map.entry(Elementwise::sqrt, Math::sqrt),
            Map.entry(Elementwise::sigmoid, x -> 1 / (1 + Math.exp(-x))),
            Map.entry(Elementwise::tanh, Math::tanh),
            Map.entry(Elementwise::relu, x -> Math.max(x, 0)),
            Map.entry(x -> x.add(2.5), x -> x + 2.5),
            Map.entry(x -> x.subtract(2.5), x -> x - 2.5),
            Map.entry(x -> x.multiply(2.5), x -> x * 2.5),
            Map.entry(x -> x.divide(3), x -> x / 3),
            Map.entry(x -> x.subtractFrom(1), x -> 1 - x),
            Map.entry(x -> x.divideInto(3), x -> 3 / x));
    double[] odd = {Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, -2000, 2000, 0};
    for (var function : functions) {
      for (int trial = 0; trial < 3; trial++) {
        Plain values =
            Plain.of(
                side(),
                side(),
                (row, column) ->
                    random.nextInt(9) == 0
                        ? odd[random.nextInt(6)]
                        : (float) random.nextGaussian());
        check(
            twin(precision, values),
            function.getKey(),
            values.with(values, (x, same) -> function.getValue().applyAsDouble(x)));
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void aLargeMatrixIsSharedAmongThreadsAndBlocks(Precision precision) {
    for (int[] shape : new int[][] {{700, 600}, {3, 100_001}, {100_000, 4}, {515, 257}}) {
      Twin x = twin(precision, shape[0], shape[1]);
      Twin y = twin(precision, shape[0], shape[1]);
      x.matrix.axpy(-2, y.matrix);
      x.assertBecame(x.plain.with(y.plain, (old, other) -> old - 2 * other), 0);
      assertHolds(x.plain.transpose(), x.matrix.transpose().copy(), 0);
    }
  }

  @Test
  void anInputThatOverlapsTheOutputCountsAsItWas() {
    Twin x = twin(Precision.F64, 70, 70);
    x.matrix.inPlace().add(x.matrix.transpose());
    x.assertBecame(x.plain.with(x.plain.transpose(), ARITHMETIC.get(0)), 0);
    x.matrix.inPlace().subtract(x.matrix.rowRange(0, 1));
    x.assertBecame(x.plain.with(x.plain.rowRange(0, 1), ARITHMETIC.get(1)), 0);
    x.matrix.rowRange(1, 70).assign(x.matrix.rowRange(0, 69));
    x.plain.rowRange(1, 70).assign(x.plain.rowRange(0, 69));
    x.matrix.axpy(3, x.matrix);
    x.assertBecame(x.plain.with(x.plain, (old, same) -> 4 * old), 0);
  }

  @ParameterizedTest
  @EnumSource
  void softmaxIsStableAtEveryWidth(Precision precision) {
    for (int width : new int[] {1, 2, 5, 32, 100, 1000, 1024, 5001, 16_384, 16_385}) {
      Plain x =
          Plain.of(
              width < 2000 ? 37 : 3, width, (row, column) -> 1000 * (row - 2) + random.nextInt(8));
      x.set(1, width / 2, width > 1 ? Double.NEGATIVE_INFINITY : -1000);
      x.set(2, 0, Double.NaN);
      Plain terms =
          Plain.of(x.rows, width, (row, column) -> Math.exp(x.get(row, column) - 1000 * (row - 2)));
      Plain expected =
          terms.with(terms.multiply(Plain.of(width, 1, (row, column) -> 1)), ARITHMETIC.get(3));
      Twin twin = twin(precision, x);
      check(twin, Elementwise::softmax, expected);
      assertEquals(1, twin.matrix.rowRange(0, 1).sum(), 100 * rounding(precision));
    }
  }

  @Test
  void shapesThatDoNotBroadcastAreRefused() {
    ResidentMatrix x = zeros(2, 3);
    assertRefused("other is 3 x 2, which does not broadcast with 2 x 3", () -> x.add(zeros(3, 2)));
    assertRefused(
        "other is 2 x 3, which does not broadcast to 1 x 3", () -> zeros(1, 3).axpy(1, x));
    assertRefused("other is null", () -> x.divide(null));
    assertArrayEquals(new double[] {1}, row(1).axpy(0, row(Double.NaN)).toDoubleArray());
  }
}
