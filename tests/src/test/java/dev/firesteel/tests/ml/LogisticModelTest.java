package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ml.LogisticModel;
import dev.firesteel.tests.support.Floats;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class LogisticModelTest {
  @Test
  void everyKindOfRowIsScoredAsANaiveLoopScoresIt() {
    Table table = Table.random(1, 9000, 33, 2, 0.4);
    for (int sets : new int[] {1, 2, 5}) {
      double[] coefficients = new Random(sets).doubles(sets * 33, -1, 1).toArray();
      double[] intercepts = new Random(-sets).doubles(sets).toArray();
      LogisticModel model = LogisticModel.of(coefficients, intercepts);
      double[] expected =
          Arrays.stream(table.rows)
              .flatMapToDouble(
                  row -> Arrays.stream(Table.probabilities(row, coefficients, intercepts)))
              .toArray();
      assertArrayEquals(expected, model.probabilities(table.rowMajor()), 1e-13);
      assertArrayEquals(expected, model.probabilities(Floats.narrow(table.rowMajor())), 1e-5);
      assertArrayEquals(
          expected,
          model.probabilities(table.pointers(), table.columns(), table.nonZeros()),
          1e-13);
      assertArrayEquals(
          expected,
          model.probabilities(table.pointers(), table.columns(), Floats.narrow(table.nonZeros())),
          1e-5);

      int[] predicted = model.predict(table.rowMajor());
      int classes = model.numClasses();
      for (int row = 0; row < predicted.length; row++) {
        double best =
            Arrays.stream(expected, row * classes, (row + 1) * classes).max().orElseThrow();
        assertEquals(best, expected[row * classes + predicted[row]]);
      }
      assertArrayEquals(
          predicted, model.predict(table.pointers(), table.columns(), table.nonZeros()));
    }
  }

  @Test
  void edgesAndBadInput() {
    LogisticModel model = LogisticModel.of(new double[] {1, -1}, 0);
    assertFalse(model.isMultinomial());
    assertTrue(LogisticModel.of(new double[] {1, -1}, 0, 0).isMultinomial());
    assertArrayEquals(new double[0], model.probabilities(new float[0]));
    assertArrayEquals(
        new double[] {0, 1, Double.NaN, Double.NaN},
        model.probabilities(new double[] {1e300, 0, Double.NaN, 0}));
    assertArrayEquals(new int[] {0}, model.predict(new double[] {1, 1}));
    model.coefficients()[0] = 7;
    assertEquals(1, model.coefficients()[0]);

    assertRefused("row 0 has no class", () -> model.predict(new double[] {Double.NaN, 0}));
    assertRefused("rowMajorRows has length 3", () -> model.probabilities(new double[3]));
    assertRefused("rowMajorRows is null", () -> model.probabilities((double[]) null));
    assertRefused(
        "row 0 has column 2", () -> model.predict(new int[] {0, 1}, new int[] {2}, new double[1]));
    assertRefused(
        "rowPointers has row 0",
        () -> model.predict(new int[] {0, -1, 1}, new int[1], new double[1]));
    assertRefused("coefficients has length 3", () -> LogisticModel.of(new double[3], 0, 0));
    assertRefused("coefficients has a NaN", () -> LogisticModel.of(new double[] {Double.NaN}, 0));
  }
}
