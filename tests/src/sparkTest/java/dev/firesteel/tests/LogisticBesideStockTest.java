package dev.firesteel.tests;

import static dev.firesteel.tests.Sparks.coefficients;
import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.tests.ml.LogisticCase;
import dev.firesteel.tests.ml.Table;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Logistic regression against exact answers, and against stock Spark in the same session. */
class LogisticBesideStockTest extends LocalSession {
  private static Dataset<Row> frame(double... labels) {
    List<Row> rows = new ArrayList<>();
    for (double label : labels) {
      rows.add(RowFactory.create(label, 1.0, Vectors.dense(rows.size(), rows.size() % 2)));
    }
    return Sparks.frame(spark, rows, 2);
  }

  private static LogisticRegression estimator(LogisticCase problem) {
    return new LogisticRegression()
        .setRegParam(problem.regParam)
        .setElasticNetParam(problem.elasticNetParam)
        .setFitIntercept(problem.fitIntercept)
        .setStandardization(problem.standardization)
        .setFamily(problem.family)
        .setWeightCol("weight")
        .setTol(LogisticCase.TOL)
        .setMaxIter(LogisticCase.MAX_ITER);
  }

  @ParameterizedTest
  @MethodSource("dev.firesteel.tests.ml.LogisticCase#unbounded")
  @OnOneSpark
  void reachesTheOptimum(LogisticCase problem) {
    LogisticRegressionModel model =
        estimator(problem).fit(Sparks.frame(spark, problem.table, 3, row -> problem.isSparse));
    problem.assertSolvedBy(
        coefficients(model), model.interceptVector().toArray(), model.summary().objectiveHistory());
  }

  @Test
  void reachesTheOptimumWithinBounds() throws IOException {
    LogisticCase problem =
        LogisticCase.all().filter(one -> one.lowerBounds.length > 0).findAny().orElseThrow();
    LogisticRegression bounded =
        estimator(problem)
            .setLowerBoundsOnCoefficients(new DenseMatrix(3, 13, problem.lowerBounds, true));
    Dataset<Row> rows = Sparks.frame(spark, problem.table, 3, row -> row % 2 == 0);
    LogisticRegressionModel[] fitted = {null};
    assertContains(Sparks.logOf(() -> fitted[0] = bounded.fit(rows)), "fitted 178 rows");
    LogisticRegressionModel model = fitted[0];
    // The case's intercepts are centred, which a bounded fit's are not.
    double[] intercepts = model.interceptVector().toArray();
    double mean = Arrays.stream(intercepts).average().orElseThrow();
    problem.assertSolvedBy(
        coefficients(model),
        Arrays.stream(intercepts).map(intercept -> intercept - mean).toArray(),
        model.summary().objectiveHistory());
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})
  @OnOneSpark
  void aRandomProblemIsSolvedAtLeastAsWellAsByStock(int seed) {
    Random random = new Random(seed * 7919L);
    int classes = seed % 2 == 0 ? 2 : 3 + random.nextInt(3);
    Table table =
        Table.random(seed, 600, 2 + random.nextInt(20), classes, 0.2 + 0.8 * random.nextDouble());
    int sparseShare = random.nextInt(3);
    Dataset<Row> rows = Sparks.frame(spark, table, 2, row -> row % 2 < sparseShare);
    LogisticRegression estimator =
        new LogisticRegression()
            .setWeightCol("weight")
            .setRegParam(Math.pow(10, -1 - 2 * random.nextDouble()))
            .setElasticNetParam(seed % 3 / 2.0)
            .setFitIntercept(random.nextInt(4) > 0)
            .setStandardization(random.nextInt(3) > 0)
            .setMaxIter(40);
    LogisticRegressionModel ours = estimator.fit(rows);
    LogisticRegressionModel theirs = stock(estimator, rows);

    double[] history = theirs.summary().objectiveHistory();
    assertEquals(history[0], ours.summary().objectiveHistory()[0], 1e-12);
    assertEquals(
        history[history.length - 1],
        Sparks.objective(table, theirs),
        1e-12,
        "the objective is stock's");
    double gain = history[history.length - 1] - Sparks.objective(table, ours);
    assertTrue(gain > -1e-10, "worse by " + -gain);
    // Where stock converged. An L1 optimum's coefficients need not be unique, but its scores are.
    for (int row = 0; row < 600 && history.length <= 40; row++) {
      Vector features = Vectors.dense(table.rows[row]);
      assertArrayEquals(
          theirs.predictProbability(features).toArray(),
          ours.predictProbability(features).toArray(),
          1e-3);
    }
  }

  @Test
  void theModelIsStocksWithItsSummaryAndParameters() {
    Dataset<Row> rows =
        Sparks.frame(spark, Table.load("breast_cancer.csv", false), 2, row -> false)
            .select(
                functions.col("label").cast("int").as("y"),
                functions.lit(2).as("w"),
                functions.col("features").as("x"));
    LogisticRegression estimator =
        new LogisticRegression()
            .setLabelCol("y")
            .setWeightCol("w")
            .setFeaturesCol("x")
            .setPredictionCol("p")
            .setThreshold(0.9)
            .setRegParam(0.1);
    LogisticRegressionModel[] ours = {null};
    String log = Sparks.logOf(() -> ours[0] = estimator.fit(rows));
    LogisticRegressionModel theirs = stock(estimator, rows);

    assertSame(LogisticRegressionModel.class, ours[0].getClass());
    assertSame(estimator, ours[0].parent());
    assertEquals(theirs.explainParams(), ours[0].explainParams());
    assertArrayEquals(theirs.coefficients().toArray(), ours[0].coefficients().toArray(), 1e-3);
    assertEquals(
        theirs.binarySummary().areaUnderROC(), ours[0].binarySummary().areaUnderROC(), 1e-4);
    assertEquals(theirs.summary().accuracy(), ours[0].summary().accuracy());
    assertEquals(1, log.lines().count(), log);
    assertContains(
        log,
        "fitted 569 rows of 30 features",
        "s reading",
        "s solving",
        "on GPUs",
        "solved in one JVM");
  }

  @Test
  void oneClassAndStatedClassesAreTreatedAsByStock() {
    Dataset<Row> stated =
        frame(0, 1, 1, 0, 1)
            .withMetadata("label", NominalAttribute.defaultAttr().withNumValues(4).toMetadata());
    LogisticRegression estimator = new LogisticRegression().setRegParam(0.1).setMaxIter(0);
    for (Dataset<Row> rows :
        List.of(frame(1, 1, 1), frame(0, 0, 0), frame(2, 2), frame(1), stated)) {
      LogisticRegressionModel ours = estimator.fit(rows);
      LogisticRegressionModel theirs = stock(estimator, rows);
      assertEquals(theirs.numClasses(), ours.numClasses());
      assertEquals(theirs.coefficientMatrix(), ours.coefficientMatrix());
      assertArrayEquals(
          theirs.interceptVector().toArray(), ours.interceptVector().toArray(), 1e-15);
      assertArrayEquals(
          theirs.summary().objectiveHistory(), ours.summary().objectiveHistory(), 1e-14);
    }
    assertEquals(Double.POSITIVE_INFINITY, estimator.fit(frame(1, 1)).intercept());
  }

  @Test
  @OnOneSpark
  void emptyPartitionsAndRowsWithoutWeightChangeNothing() {
    Table table = Table.random(1, 30, 3, 2, 1).unweighted();
    LogisticRegression estimator =
        new LogisticRegression().setRegParam(0.1).setWeightCol("weight").setTol(0);
    Dataset<Row> weightless =
        Sparks.frame(spark, List.of(RowFactory.create(2e6, 0.0, Vectors.dense(1e9, 0, 0))), 1);
    LogisticRegressionModel scattered =
        estimator.fit(weightless.union(Sparks.frame(spark, table, 50, row -> false)));
    assertEquals(2, scattered.numClasses());
    assertArrayEquals(
        coefficients(estimator.fit(Sparks.frame(spark, table, 1, row -> false))),
        coefficients(scattered),
        1e-9);
  }

  @Test
  void anInitialModelIsUsedIfItSuits() {
    Dataset<Row> rows = Sparks.frame(spark, Table.load("wine.csv", false), 2, row -> false);
    LogisticRegression estimator = new LogisticRegression().setRegParam(0.01).setMaxIter(3);
    LogisticRegressionModel early = stock(estimator, rows);
    double[] history = early.summary().objectiveHistory();
    assertEquals(
        history[3],
        estimator.setInitialModel(early).fit(rows).summary().objectiveHistory()[0],
        1e-12);
    assertContains(Sparks.logOf(() -> estimator.fit(frame(0, 1, 0))), "ignores its initial model");
  }

  @Test
  void floatStorageIsASetting() {
    Dataset<Row> rows = Sparks.frame(spark, Table.load("iris.csv", false), 2, row -> false);
    LogisticRegression estimator = new LogisticRegression().setRegParam(0.01);
    double[] exact = coefficients(estimator.fit(rows));
    Sparks.with(
        spark,
        "storage",
        "f32",
        () -> {
          double[] rounded = coefficients(estimator.fit(rows));
          assertArrayEquals(exact, rounded, 1e-5);
          assertTrue(exact[0] != rounded[0]);
        });
    Sparks.with(
        spark,
        "storage",
        "f16",
        () -> Sparks.assertFails("storage is \"f16\"", () -> estimator.fit(rows)));
  }
}
