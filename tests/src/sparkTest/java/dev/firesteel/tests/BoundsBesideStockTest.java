package dev.firesteel.tests;

import static dev.firesteel.tests.Sparks.coefficients;
import static dev.firesteel.tests.support.Checks.assertClose;
import static dev.firesteel.tests.support.Checks.assertContains;
import static org.apache.spark.sql.functions.lit;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.tests.ml.Table;
import java.util.Arrays;
import java.util.Random;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Logistic regression with bounds against stock Spark in the same session. */
class BoundsBesideStockTest extends LocalSession {
  private static final int WIDTH = 5;

  /** A third are infinite. The others lie on this side of 0.1, so some exclude the usual start. */
  private static double[] bounds(Random random, int count, int side) {
    return random
        .doubles(count)
        .map(draw -> 0.1 + side * (draw < 2.0 / 3 ? draw / 2 : Double.POSITIVE_INFINITY))
        .toArray();
  }

  private static void assertAtMost(double[] smaller, double[] larger) {
    for (int at = 0; at < smaller.length; at++) {
      assertTrue(smaller[at] <= larger[at], Arrays.toString(smaller) + Arrays.toString(larger));
    }
  }

  /** The bounds' names are l and u for the coefficients, and L and U for the intercepts. */
  private static void assertAgreesWithStock(
      int seed, int classes, String names, LogisticRegression estimator) {
    Random random = new Random(seed * 7919L);
    int sets = classes == 2 ? 1 : classes;
    Table table = Table.random(seed, 400, WIDTH, classes, 0.7);
    Dataset<Row> rows = Sparks.frame(spark, table, 2, row -> row % 2 < seed % 3);
    // One matrix is stored by columns, and the other is sparse and stored by rows.
    Matrix lower = new DenseMatrix(sets, WIDTH, bounds(random, sets * WIDTH, -1));
    Matrix upper = new DenseMatrix(sets, WIDTH, bounds(random, sets * WIDTH, 1)).toSparseRowMajor();
    double[] lowest = bounds(random, sets, -1);
    double[] highest = bounds(random, sets, 1);
    if (names.contains("l")) {
      estimator.setLowerBoundsOnCoefficients(lower);
    }
    if (names.contains("u")) {
      estimator.setUpperBoundsOnCoefficients(upper);
    }
    if (names.contains("L")) {
      estimator.setLowerBoundsOnIntercepts(Vectors.dense(lowest));
    }
    if (names.contains("U")) {
      estimator.setUpperBoundsOnIntercepts(Vectors.dense(highest));
    }
    estimator.setWeightCol("weight").setRegParam(0.02).setTol(1e-10).setMaxIter(100);
    LogisticRegressionModel[] fitted = {null};
    assertContains(Sparks.logOf(() -> fitted[0] = estimator.fit(rows)), "fitted 400 rows");
    LogisticRegressionModel ours = fitted[0];
    LogisticRegressionModel theirs = stock(estimator, rows);

    assertEquals(theirs.explainParams(), ours.explainParams());
    assertEquals(
        theirs.summary().objectiveHistory()[0], ours.summary().objectiveHistory()[0], 1e-12);
    double gain = Sparks.objective(table, theirs) - Sparks.objective(table, ours);
    assertTrue(gain > -1e-10, "worse by " + -gain);
    assertClose(coefficients(theirs), coefficients(ours), 1e-3, "coefficients");

    double[] values = ours.coefficientMatrix().toArray();
    double[] intercepts = ours.interceptVector().toArray();
    // Several intercepts can shift together, so their bounds may leave many answers.
    if (sets == 1 || names.matches("[lu]+")) {
      assertArrayEquals(theirs.interceptVector().toArray(), intercepts, 1e-3);
    }
    assertAtMost(names.contains("l") ? lower.toArray() : values, values);
    assertAtMost(values, names.contains("u") ? upper.toArray() : values);
    assertAtMost(names.contains("L") ? lowest : intercepts, intercepts);
    assertAtMost(intercepts, names.contains("U") ? highest : intercepts);
  }

  @Test
  void allFourBoundsHoldAtStocksAnswer() {
    assertAgreesWithStock(1, 3, "luLU", new LogisticRegression());
  }

  @ParameterizedTest
  @CsvSource({
    "2, 2, luLU, true, true",
    "3, 2, l, false, true",
    "4, 2, U, true, false",
    "5, 3, u, true, false",
    "6, 4, lL, true, true"
  })
  @OnOneSpark
  void soDoSomeOfThem(
      int seed, int classes, String names, boolean hasIntercept, boolean isStandardized) {
    assertAgreesWithStock(
        seed,
        classes,
        names,
        new LogisticRegression().setFitIntercept(hasIntercept).setStandardization(isStandardized));
  }

  @Test
  @OnOneSpark
  void interceptsThatCanShiftTogetherRestOnTheirBound() {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(9, 200, 3, 3, 1), 2, row -> false);
    LogisticRegression estimator = new LogisticRegression().setRegParam(0.1).setTol(1e-12);
    double[] free = estimator.fit(rows).interceptVector().toArray();
    double shift = 1 - Arrays.stream(free).min().orElseThrow();
    estimator.setLowerBoundsOnIntercepts(Vectors.dense(1, 1, 1));
    assertArrayEquals(
        Arrays.stream(free).map(intercept -> intercept + shift).toArray(),
        estimator.fit(rows).interceptVector().toArray(),
        1e-5);
  }

  @Test
  @OnOneSpark
  void anInitialModelIsMovedInsideTheBounds() {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(7, 50, 2, 2, 1), 2, row -> false);
    LogisticRegression estimator =
        new LogisticRegression()
            .setUpperBoundsOnCoefficients(new DenseMatrix(1, 2, new double[] {1, 1}))
            .setLowerBoundsOnIntercepts(Vectors.dense(0.5))
            .setInitialModel(new LogisticRegressionModel("start", Vectors.dense(3, -2), 0))
            .setMaxIter(0);
    LogisticRegressionModel model = estimator.fit(rows);
    assertArrayEquals(new double[] {1, -2}, coefficients(model), 1e-14);
    assertEquals(0.5, model.intercept(), 1e-14);
  }

  @Test
  @OnOneSpark
  void oneClassIsTrainedUpToTheInterceptsBound() {
    Dataset<Row> rows =
        Sparks.frame(spark, Table.random(8, 50, 2, 2, 1), 2, row -> false)
            .withColumn("label", lit(1));
    LogisticRegression estimator =
        new LogisticRegression()
            .setRegParam(0.1)
            .setTol(1e-12)
            .setUpperBoundsOnIntercepts(Vectors.dense(2));
    LogisticRegressionModel ours = estimator.fit(rows);
    assertEquals(2, ours.intercept());
    assertArrayEquals(coefficients(stock(estimator, rows)), coefficients(ours), 1e-5);
  }
}
