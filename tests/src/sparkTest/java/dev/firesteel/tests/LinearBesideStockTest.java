package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertClose;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.LinearRegression;
import dev.firesteel.tests.ml.Case;
import dev.firesteel.tests.ml.Table;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.DoubleStream;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Linear regression against exact answers, and against stock Spark in the same session. */
class LinearBesideStockTest extends LocalSession {
  @Test
  void reachesTheExactOptima() throws IOException {
    for (Case problem : Case.load("linear")) {
      LinearRegressionModel model =
          new LinearRegression()
              .setRegParam(problem.regParam)
              .setElasticNetParam(problem.elasticNetParam)
              .setFitIntercept(problem.fitIntercept)
              .setStandardization(problem.standardization)
              .setSolver(problem.text("solver", null))
              .setWeightCol("weight")
              .setTol(Case.TOL)
              .setMaxIter(Case.MAX_ITER)
              .fit(Sparks.frame(spark, problem.table, 3, row -> row % 4 == 0));
      problem.assertRegression(
          model.coefficients().toArray(), model.intercept(), model.summary().objectiveHistory());
    }
  }

  @ParameterizedTest
  @CsvSource({
    "normal, 0, 0, true, weight, p",
    "normal, 0.1, 0, false, '', ''",
    "l-bfgs, 0.1, 0.5, true, weight, p"
  })
  void theModelAndItsWholeSummaryAreStocks(
      String solver,
      double regParam,
      double l1Share,
      boolean hasIntercept,
      String weight,
      String prediction) {
    Dataset<Row> rows =
        Sparks.frame(spark, Table.random(1, 300, 5, 2, 0.6).forRegression(), 2, row -> row % 2 == 0)
            .select(
                functions.col("label").cast("float").as("y"),
                functions.col("weight"),
                functions.col("features").as("x"));
    LinearRegression estimator =
        new LinearRegression()
            .setSolver(solver)
            .setRegParam(regParam)
            .setElasticNetParam(l1Share)
            .setFitIntercept(hasIntercept)
            .setWeightCol(weight)
            .setLabelCol("y")
            .setFeaturesCol("x")
            .setPredictionCol(prediction)
            .setTol(1e-12);
    LinearRegressionModel ours = estimator.fit(rows);
    LinearRegressionModel theirs = stock(estimator, rows);
    assertSame(LinearRegressionModel.class, ours.getClass());
    assertSame(LinearRegressionTrainingSummary.class, ours.summary().getClass());
    assertSame(estimator, ours.parent());
    assertEquals(theirs.explainParams(), ours.explainParams());

    boolean isDirect = solver.equals("normal");
    List<double[]> expected = facts(theirs, isDirect);
    List<double[]> actual = facts(ours, isDirect);
    for (int at = 0; at < expected.size(); at++) {
      assertClose(expected.get(at), actual.get(at), isDirect ? 1e-9 : 1e-6, "fact " + at);
    }
    assertEquals(
        300,
        ours.summary()
            .predictions()
            .select(
                ours.summary().predictionCol(),
                ours.summary().labelCol(),
                ours.summary().featuresCol())
            .count());
    assertEquals(ours.summary().objectiveHistory().length - 1, ours.summary().totalIterations());
    if (!isDirect) {
      assertThrows(UnsupportedOperationException.class, ours.summary()::pValues);
    }
  }

  private static List<double[]> facts(LinearRegressionModel model, boolean isDirect) {
    LinearRegressionTrainingSummary summary = model.summary();
    List<double[]> facts =
        new ArrayList<>(List.of(model.coefficients().toArray(), summary.devianceResiduals()));
    DoubleStream.of(
            model.intercept(),
            model.scale(),
            summary.meanSquaredError(),
            summary.rootMeanSquaredError(),
            summary.meanAbsoluteError(),
            summary.explainedVariance(),
            summary.r2(),
            summary.r2adj(),
            summary.numInstances(),
            summary.degreesOfFreedom(),
            summary.objectiveHistory()[0])
        .forEach(fact -> facts.add(new double[] {fact}));
    if (isDirect) {
      facts.addAll(
          List.of(
              summary.coefficientStandardErrors(),
              summary.tValues(),
              Arrays.stream(summary.pValues()).map(p -> 1 + p).toArray()));
    }
    return facts;
  }

  @Test
  @OnOneSpark
  void wideSparseRowsAreSolvedAtLeastAsWellAsByStock() {
    Dataset<Row> rows =
        Sparks.frame(spark, Table.random(2, 400, 5000, 2, 0.01).forRegression(), 2, row -> true)
            .cache();
    for (double l1Share : new double[] {0, 0.7}) {
      LinearRegression estimator =
          new LinearRegression()
              .setWeightCol("weight")
              .setRegParam(0.3)
              .setElasticNetParam(l1Share)
              .setMaxIter(25);
      double[] ours = estimator.fit(rows).summary().objectiveHistory();
      double[] theirs = stock(estimator, rows).summary().objectiveHistory();
      assertEquals(theirs[0], ours[0], 1e-12);
      assertTrue(
          ours[ours.length - 1] <= theirs[theirs.length - 1] + 1e-9,
          Arrays.toString(ours) + Arrays.toString(theirs));
    }
  }

  /** Two years of days whose weights decay weekly, and a flag that is off only in faint rows. */
  @ParameterizedTest
  @ValueSource(strings = {"normal", "l-bfgs"})
  @OnOneSpark
  void sparseRowsWithDecayingWeightsPredictAsStocksDenseOnes(String solver) {
    Table days = new Table(new double[730][], new double[730], new double[730]);
    for (int day = 0; day < 730; day++) {
      double flag = day < 300 ? 1 : 0;
      days.rows[day] = new double[] {Math.sin(day * day), flag};
      days.labels[day] = 1 + 2 * days.rows[day][0] + 3 * flag + Math.cos(7 * day) / 10;
      days.weights[day] = Math.exp(-day / 7.0);
    }
    LinearRegression estimator = new LinearRegression().setWeightCol("weight").setTol(1e-12);
    LinearRegressionModel theirs = stock(estimator, Sparks.frame(spark, days, 2, row -> false));
    LinearRegressionModel ours =
        estimator.setSolver(solver).fit(Sparks.frame(spark, days, 2, row -> true));
    for (double x : new double[] {-1, 1}) {
      assertEquals(theirs.predict(Vectors.dense(x, 1)), ours.predict(Vectors.dense(x, 1)), 1e-6);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"normal", "l-bfgs"})
  @OnOneSpark
  void aConstantColumnWithoutAnInterceptIsTreatedAsByStock(String solver) {
    Table table = Table.random(4, 60, 1, 2, 1).forRegression().map(row -> new double[] {1, row[0]});
    Dataset<Row> rows = Sparks.frame(spark, table, 2, row -> false);
    LinearRegression estimator =
        new LinearRegression().setSolver(solver).setFitIntercept(false).setTol(1e-12);
    assertArrayEquals(
        Sample.numbers(stock(estimator, rows)), Sample.numbers(estimator.fit(rows)), 1e-6);
  }

  @Test
  @OnOneSpark
  void aConstantLabelAndRepeatedFeaturesAreTreatedAsByStock() {
    Table table =
        Table.random(3, 100, 2, 2, 1)
            .forRegression()
            .map(row -> new double[] {row[0], row[1], row[0], 0});
    Dataset<Row> rows = Sparks.frame(spark, table, 2, row -> false);
    LinearRegression estimator = new LinearRegression().setTol(1e-12);
    for (Dataset<Row> data : List.of(rows, rows.withColumn("label", functions.lit(4)))) {
      LinearRegressionModel ours = estimator.fit(data);
      LinearRegressionModel theirs = stock(estimator, data);
      assertArrayEquals(theirs.coefficients().toArray(), ours.coefficients().toArray(), 1e-6);
      assertEquals(theirs.intercept(), ours.intercept(), 1e-6);
      assertEquals(theirs.summary().r2(), ours.summary().r2(), 1e-9);
    }
    double[] errors = estimator.fit(rows).summary().coefficientStandardErrors();
    assertTrue(
        errors[0] > 1000 && errors[1] < 10 && errors[3] == Double.POSITIVE_INFINITY,
        Arrays.toString(errors));
    assertArrayEquals(
        new double[] {1, 1},
        Arrays.copyOfRange(estimator.fit(rows).summary().pValues(), 2, 4),
        1e-3);
  }
}
