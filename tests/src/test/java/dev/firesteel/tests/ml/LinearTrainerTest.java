package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertClose;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import org.junit.jupiter.api.Test;

/** Least squares against exact optima, and against the conditions that any optimum meets. */
class LinearTrainerTest {
  /** Beyond this, L-BFGS takes a pass for each iteration. */
  private static final int WIDE = 513;

  private static final LinearTrainer TIGHT =
      new LinearTrainer().withTol(Case.TOL).withMaxIter(Case.MAX_ITER);

  private static LinearModel fit(LinearTrainer trainer, Table table) {
    try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
      return trainer.fit(set);
    }
  }

  @OnBothBackEnds
  void reachesTheExactOptima(Backend backend) throws IOException {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (Case problem : Case.load("linear")) {
        LinearTrainer trainer =
            TIGHT
                .withRegParam(problem.regParam)
                .withElasticNetParam(problem.elasticNetParam)
                .withFitIntercept(problem.fitIntercept)
                .withStandardization(problem.standardization)
                .withSolver(problem.text("solver", null));
        for (int width : new int[] {problem.table.width(), WIDE}) {
          problem
              .table
              .map(row -> Arrays.copyOf(row, width))
              .forEachKind(
                  context,
                  set -> {
                    LinearModel model = trainer.fit(set);
                    problem.assertRegression(
                        model.coefficients(), model.intercept(), model.objectiveHistory());
                  });
        }
      }
    }
  }

  @OnBothBackEnds
  void theErrorsAreOrthogonalToEveryFeature(Backend backend) {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int width : new int[] {1, 2, 31, 64, 65, 130, WIDE}) {
        Table table =
            Table.random(width, backend == Backend.GPU ? 9000 : 1500, width, 2, 0.3)
                .forRegression();
        for (String solver : List.of("normal", "l-bfgs")) {
          boolean hasIntercept = width % 2 == 1;
          LinearTrainer trainer = TIGHT.withSolver(solver).withFitIntercept(hasIntercept);
          table.forEachKind(context, set -> assertOptimal(table, trainer.fit(set), hasIntercept));
        }
      }
    }
  }

  private static void assertOptimal(Table table, LinearModel model, boolean hasIntercept) {
    double[] coefficients = model.coefficients();
    double[] slopes = new double[table.width() + 1];
    for (int row = 0; row < table.rows.length; row++) {
      double error =
          Naive.dot(table.rows[row], coefficients) + model.intercept() - table.labels[row];
      for (int column = 0; column <= table.width(); column++) {
        double value = column < table.width() ? table.rows[row][column] : hasIntercept ? 1 : 0;
        slopes[column] += table.weights[row] * error * value / table.rows.length;
      }
    }
    assertArrayEquals(new double[slopes.length], slopes, 1e-5, model.toString());
    assertTrue(hasIntercept || model.intercept() == 0);
  }

  @OnBothBackEnds
  void offsetsInAFeatureAndInTheLabelsCostNoPrecision(Backend backend) {
    Table plain = Table.random(1, 3000, 6, 2, 0.5).forRegression();
    Table far =
        new Table(
            plain.offset(2, 1e8).rows,
            Arrays.stream(plain.labels).map(y -> y - 1e7).toArray(),
            plain.weights);
    try (ComputeContext context = Checks.on(backend).build()) {
      double[] expected = fit(TIGHT, plain).coefficients();
      far.forEachKind(
          context, set -> assertClose(expected, TIGHT.fit(set).coefficients(), 1e-7, set));
    }
  }

  @OnBothBackEnds
  void repeatedFeaturesShareACoefficientAndAConstantOneHasNone(Backend backend) {
    Table table = Table.random(2, 500, 2, 2, 1).forRegression();
    LinearModel plain = fit(TIGHT, table);
    double[] two = plain.coefficients();
    try (ComputeContext context = Checks.on(backend).build()) {
      table
          .map(row -> new double[] {row[0], 0.1, row[1], row[0]})
          .forEachKind(
              context,
              set -> {
                LinearModel model = TIGHT.fit(set);
                assertArrayEquals(
                    new double[] {two[0] / 2, 0, two[1], two[0] / 2}, model.coefficients(), 1e-7);
                assertEquals(0, model.coefficients()[1]);
                assertEquals(plain.intercept(), model.intercept(), 1e-7);
              });
    }
  }

  @OnBothBackEnds
  void aFeatureThatAlmostRepeatsAnotherStillCounts(Backend backend) {
    Table table = Table.random(3, 500, 2, 2, 1).forRegression();
    double slope = fit(TIGHT, table).coefficients()[1];
    double[] deviations = table.deviations();
    double share = 2e-7 * deviations[0] / deviations[1];
    try (ComputeContext context = Checks.on(backend).build();
        TrainingSet set =
            table
                .map(row -> new double[] {row[0], row[0] + share * row[1]})
                .toSet(context, false)) {
      assertEquals(slope, TIGHT.fit(set).coefficients()[1] * share, 0.1 * Math.abs(slope));
    }
  }

  @Test
  void aConstantLabelNeedsOnlyAnIntercept() {
    Table table =
        new Table(
            new double[][] {{1}, {2}, {4}}, new double[] {0.7, 0.7, 0.7}, new double[] {1, 3, 0.3});
    for (String solver : List.of("normal", "l-bfgs")) {
      LinearTrainer trainer = TIGHT.withSolver(solver);
      assertEquals(LinearModel.of(new double[1], 0.7), fit(trainer.withRegParam(1), table));
      assertEquals(
          0.7 * 8.2 / 17.8, fit(trainer.withFitIntercept(false), table).coefficients()[0], 1e-9);
      assertRefused(
          "every label is 0.7", () -> fit(trainer.withFitIntercept(false).withRegParam(1), table));
    }
  }

  @Test
  void aFitWithoutPassesIsStillHeardAndCancelled() {
    Table table = Table.load("wine_alcohol.csv", false);
    List<Double> heard = new ArrayList<>();
    LinearTrainer lasso =
        TIGHT
            .withRegParam(0.01)
            .withElasticNetParam(1)
            .withProgressListener((at, value) -> heard.add(value));
    assertArrayEquals(
        fit(lasso, table).objectiveHistory(), heard.stream().mapToDouble(value -> value).toArray());
    assertEquals(0.5, heard.get(0), 1e-15);
    heard.clear();
    assertThrows(
        CancellationException.class,
        () -> fit(lasso.withCancellation(() -> heard.size() > 2), table));
    assertEquals(3, heard.size());
  }

  @Test
  void predictsFromEveryKindOfRow() {
    LinearModel model = LinearModel.of(new double[] {2, -1}, 0.5);
    double[] expected = {-0.5, -3.5};
    int[] pointers = {0, 2, 3};
    int[] columns = {1, 0, 1};
    assertArrayEquals(expected, model.predict(new double[] {1, 3, 0, 4}));
    assertArrayEquals(expected, model.predict(new float[] {1, 3, 0, 4}));
    assertArrayEquals(expected, model.predict(pointers, columns, new double[] {3, 1, 4}));
    assertArrayEquals(expected, model.predict(pointers, columns, new float[] {3, 1, 4}));
    assertRefused("rowMajorRows has length 3", () -> model.predict(new double[3]));
  }

  @Test
  void badInputIsRefused() {
    assertRefused("solver is \"qr\"", () -> TIGHT.withSolver("qr"));
    assertRefused("solver is null", () -> TIGHT.withSolver(null));
    assertRefused("regParam is -1.0", () -> TIGHT.withRegParam(-1));
    assertRefused("set is null", () -> TIGHT.fit(null));
    assertRefused("intercept is NaN", () -> LinearModel.of(new double[1], Double.NaN));
    double[] two = {1, 1};
    double[][] rows = {{1}, {2}};
    assertRefused(
        "all 2 rows have weight 0", () -> fit(TIGHT, new Table(rows, two, new double[2])));
    assertRefused(
        "the labels are too large",
        () -> fit(TIGHT, new Table(rows, new double[] {0, 1e200}, two)));
    assertRefused(
        "feature 0 is too large",
        () -> fit(TIGHT, new Table(new double[][] {{0}, {1e200}}, new double[] {0, 1}, two)));
    assertRefused(
        "the normal solver takes up to 4096",
        () -> fit(TIGHT.withSolver("normal"), new Table(new double[2][4097], two, two)));
    try (TrainingSet set =
        TrainingSet.builder(ComputeContext.shared(), 1).add(two, two).add(two).build()) {
      assertRefused("2 rows were added without labels", () -> TIGHT.fit(set));
    }
  }
}
