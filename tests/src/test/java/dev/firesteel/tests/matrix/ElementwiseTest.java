package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.matrix.Twin.assertHolds;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.firesteel.InPlace;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.support.Plain;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ElementwiseTest extends MatrixFixture {
  private static final List<DoubleBinaryOperator> ARITHMETIC =
      List.of((x, y) -> x + y, (x, y) -> x - y, (x, y) -> x * y, (x, y) -> x / y);
  private static final List<String> WITH_MATRIX =
      List.of("add", "subtract", "multiplyElements", "divide");

  /** By reflection, which is how scripting languages reach these inherited methods. */
  private static Object call(Object receiver, String name, Object... arguments) {
    Class<?>[] types =
        Stream.of(arguments)
            .map(it -> it instanceof Double ? double.class : it.getClass())
            .toArray(Class<?>[]::new);
    return assertDoesNotThrow(
        () -> receiver.getClass().getMethod(name, types).invoke(receiver, arguments));
  }

  private void check(Twin x, Plain expected, String name, Object... arguments) {
    double tolerance = rounding(x.matrix.precision());
    assertHolds(expected, (ResidentMatrix) call(x.matrix, name, arguments), tolerance);
    x.assertBecame(x.plain, 0);
    InPlace inPlace = x.matrix.inPlace();
    assertSame(inPlace, call(inPlace, name, arguments));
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
      check(x, x.plain.with(y.plain, ARITHMETIC.get(which)), WITH_MATRIX.get(which), y.matrix);
    }
    Twin column = twin(precision, 9, 1);
    Twin row = twin(precision, 1, 8);
    assertHolds(column.plain.multiply(row.plain), column.matrix.multiplyElements(row.matrix), 0);
  }

  @ParameterizedTest
  @EnumSource
  void functionsOfOneMatrixMatchJavas(Precision precision) {
    checkFunction(precision, Math::exp, "exp");
    checkFunction(precision, Math::log, "log");
    checkFunction(precision, Math::sqrt, "sqrt");
    checkFunction(precision, x -> 1 / (1 + Math.exp(-x)), "sigmoid");
    checkFunction(precision, Math::tanh, "tanh");
    checkFunction(precision, x -> Math.max(x, 0), "relu");
    checkFunction(precision, x -> x + 2.5, "add", 2.5);
    checkFunction(precision, x -> x - 2.5, "subtract", 2.5);
    checkFunction(precision, x -> x * 2.5, "multiply", 2.5);
    checkFunction(precision, x -> x / 3, "divide", 3.0);
    checkFunction(precision, x -> 1 - x, "subtractFrom", 1.0);
    checkFunction(precision, x -> 3 / x, "divideInto", 3.0);
    checkFunction(precision, Math::abs, "abs");
    checkFunction(precision, x -> Math.min(Math.max(x, -0.5), 1), "clip", -0.5, 1.0);
    checkFunction(precision, x -> x == 0 ? 7 : -3, "where", -3.0, 7.0);
    for (double exponent : new double[] {0, 2, 3, -1, 0.5}) {
      checkFunction(precision, x -> Math.pow(x, exponent), "pow", exponent);
    }
    assertRefused("low is 2.0 and high is 1.0", () -> row(1).clip(2, 1));
  }

  @ParameterizedTest
  @EnumSource
  void comparisonsAndExtremesTakeNaNAsJavaDoes(Precision precision) {
    Map<String, DoubleBinaryOperator> all =
        Map.of(
            "lessThan", (x, y) -> x < y ? 1 : 0,
            "lessOrEqual", (x, y) -> x <= y ? 1 : 0,
            "greaterThan", (x, y) -> x > y ? 1 : 0,
            "greaterOrEqual", (x, y) -> x >= y ? 1 : 0,
            "equalTo", (x, y) -> x == y ? 1 : 0,
            "notEqualTo", (x, y) -> x != y ? 1 : 0,
            "minimum", Math::min,
            "maximum", Math::max,
            "pow", Math::pow);
    new TreeMap<>(all)
        .forEach(
            (name, function) -> {
              Twin x = twin(precision, withNaN(33, 8));
              // Java and C differ on 1 to the power NaN.
              Twin y =
                  twin(precision, name.equals("pow") ? Plain.whole(random, 1, 8) : withNaN(1, 8));
              check(x, x.plain.with(y.plain, function), name, y.matrix);
              x = twin(precision, withNaN(33, 8));
              check(
                  x, x.plain.with(x.plain, (it, same) -> function.applyAsDouble(it, 3)), name, 3.0);
            });
  }

  private Plain withNaN(int rows, int columns) {
    return Plain.of(
        rows, columns, (i, j) -> random.nextInt(8) == 0 ? Double.NaN : random.nextInt(9) - 4);
  }

  @ParameterizedTest
  @EnumSource
  void whereBroadcastsAllThreeAndIgnoresWhatItDoesNotChoose(Precision precision) {
    for (int trial = 0; trial < 8; trial++) {
      Twin mask = twin(precision, withNaN(side(), side()));
      int rows = mask.plain.rows;
      int columns = mask.plain.columns;
      Twin yes = twin(precision, withNaN(trial % 2 == 0 ? rows : 1, columns));
      Twin no = twin(precision, withNaN(rows, trial % 4 < 2 ? columns : 1));
      Plain expected =
          Plain.of(rows, columns, (i, j) -> (mask.plain.get(i, j) == 0 ? no : yes).plain.get(i, j));
      assertHolds(
          mask.plain.with(yes.plain, (x, y) -> x == 0 ? 5 : y),
          mask.matrix.where(yes.matrix, 5),
          0);
      assertHolds(
          mask.plain.with(no.plain, (x, y) -> x == 0 ? y : 5), mask.matrix.where(5, no.matrix), 0);
      check(mask, expected, "where", yes.matrix, no.matrix);
    }
    assertRefused(
        "other is 1 x 3, which does not broadcast with 1 x 2",
        () -> row(1).where(row(1, 2), row(1, 2, 3)));
  }

  private void checkFunction(
      Precision precision, DoubleUnaryOperator function, String name, Object... arguments) {
    double[] odd = {Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, -2000, 2000, 0};
    for (int trial = 0; trial < 3; trial++) {
      Plain values =
          Plain.of(
              side(),
              side(),
              (row, column) ->
                  random.nextInt(9) == 0 ? odd[random.nextInt(6)] : (float) random.nextGaussian());
      Plain expected = values.with(values, (x, same) -> function.applyAsDouble(x));
      check(twin(precision, values), expected, name, arguments);
    }
  }

  @Test
  void aWholeChainIsInPlace() {
    ResidentMatrix x = row(-3, 2);
    x.inPlace().add(1).relu().multiply(2);
    assertArrayEquals(new double[] {0, 6}, x.toDoubleArray());
  }

  @ParameterizedTest
  @EnumSource
  void aLargeMatrixIsSharedAmongThreadsAndBlocks(Precision precision) {
    int[][] shapes = {
      {700, 600}, {3, 100_001}, {100_000, 4}, {515, 257}, {4099, 9}, {99, 4099}, {4099, 131}
    };
    for (int[] shape : shapes) {
      Twin x = twin(precision, shape[0], shape[1]);
      Twin y = twin(precision, shape[0], shape[1]);
      x.matrix.axpy(-2, y.matrix);
      x.assertBecame(x.plain.with(y.plain, (old, other) -> old - 2 * other), 0);
      ResidentMatrix turned = x.matrix.transpose().copy();
      assertHolds(x.plain.transpose(), turned, 0);
      assertHolds(x.plain, turned.transpose().copy(), 0);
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
    for (int width : new int[] {1, 2, 5, 32, 100, 1000, 1024, 5001, 16_384, 16_385, 300_000}) {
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
      check(twin, expected, "softmax");
      assertEquals(1, twin.matrix.rowRange(0, 1).sum(), 100 * rounding(precision));
    }
  }

  @Test
  void manyWideRowsMayStartWithMaskedValues() {
    ResidentMatrix x = context.zeros(600, 20_000, Precision.F32).fillNormal(1, 0, 5);
    x.columnRange(0, 17_000).fill(Double.NEGATIVE_INFINITY);
    x.rowRange(0, 1).fill(Double.NEGATIVE_INFINITY);
    ResidentMatrix expected = x.rowRange(1, 600).columnRange(17_000, 20_000).softmax();
    x.inPlace().softmax();
    assertEquals(Double.NaN, x.get(0, 19_999));
    ResidentMatrix rest = x.rowRange(1, 600);
    assertEquals(0, rest.columnRange(0, 17_000).normMax());
    assertEquals(0, rest.columnRange(17_000, 20_000).subtract(expected).normMax(), 1e-6);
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
