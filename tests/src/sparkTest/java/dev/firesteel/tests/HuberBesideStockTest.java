package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertClose;
import static dev.firesteel.tests.support.Checks.assertContains;
import static org.apache.spark.sql.functions.lit;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.LinearRegression;
import dev.firesteel.tests.ml.Table;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Linear regression with the Huber loss against stock Spark in the same session. */
class HuberBesideStockTest extends LocalSession {
  private static LinearRegression huber() {
    return new LinearRegression().setLoss("huber").setWeightCol("weight");
  }

  /** Every tenth label is far too large. */
  private static Table withOutliers(int seed, int width) {
    Table table = Table.random(seed, 400, width, 2, 0.6).forRegression();
    for (int row = 0; row < table.labels.length; row += 10) {
      table.labels[row] += 30;
    }
    return table;
  }

  private static double objective(Table table, LinearRegressionModel model) {
    double scale = model.scale();
    double epsilon = model.getEpsilon();
    return Sparks.meanLoss(
            table,
            model::predict,
            (margin, label) -> {
              double error = Math.abs(label - margin) / scale;
              return scale
                  / 2
                  * (1 + (error < epsilon ? error * error : epsilon * (2 * error - epsilon)));
            })
        + Sparks.ridge(
            table, model.coefficients(), model.getRegParam(), model.getStandardization());
  }

  private static void assertAgree(
      Table table, LinearRegressionModel theirs, LinearRegressionModel ours) {
    for (LinearRegressionModel model : List.of(theirs, ours)) {
      double[] history = model.summary().objectiveHistory();
      assertEquals(objective(table, model), history[history.length - 1], 1e-10);
    }
    double gain = objective(table, theirs) - objective(table, ours);
    assertTrue(gain > -1e-10, "worse by " + -gain);
    assertClose(theirs.coefficients().toArray(), ours.coefficients().toArray(), 1e-4, "weights");
    assertEquals(theirs.intercept(), ours.intercept(), 1e-4);
    assertEquals(theirs.scale(), ours.scale(), 1e-4);
  }

  @ParameterizedTest
  @CsvSource({
    "1, 0, 0, 1.35, true, true",
    "2, 1, 0.1, 2, false, true",
    "3, 2, 0.1, 1.1, true, false"
  })
  @OnOneSpark
  void aRandomProblemHasStocksAnswer(
      int seed,
      int sparseHalves,
      double regParam,
      double epsilon,
      boolean hasIntercept,
      boolean isStandardized) {
    Table table = withOutliers(seed, 3 * seed);
    Dataset<Row> rows = Sparks.frame(spark, table, 2, row -> row % 2 < sparseHalves);
    LinearRegression estimator =
        huber()
            .setRegParam(regParam)
            .setEpsilon(epsilon)
            .setFitIntercept(hasIntercept)
            .setStandardization(isStandardized)
            .setTol(1e-12);
    assertAgree(table, stock(estimator, rows), estimator.fit(rows));
  }

  @Test
  void theModelIsStocksWithItsSummaryAndIsSavedWithItsScale(@TempDir Path folder)
      throws IOException {
    Table table = withOutliers(4, 3);
    Dataset<Row> rows = Sparks.frame(spark, table, 2, row -> row % 2 == 0);
    LinearRegression estimator = huber().setRegParam(0.01).setTol(1e-12);
    LinearRegressionModel[] fitted = {null};
    String log = Sparks.logOf(() -> fitted[0] = estimator.fit(rows));
    LinearRegressionModel ours = fitted[0];
    LinearRegressionModel theirs = stock(estimator, rows);

    assertContains(log, "fitted 400 rows of 3 features");
    assertSame(LinearRegressionModel.class, ours.getClass());
    assertSame(theirs.summary().getClass(), ours.summary().getClass());
    assertSame(estimator, ours.parent());
    assertEquals(theirs.explainParams(), ours.explainParams());
    assertAgree(table, theirs, ours);
    assertArrayEquals(facts(ours.evaluate(rows)), facts(ours.summary()), 1e-9);
    assertThrows(UnsupportedOperationException.class, ours.summary()::pValues);

    ours.save(folder + "/model");
    assertEquals(ours.scale(), LinearRegressionModel.load(folder + "/model").scale());
  }

  private static double[] facts(LinearRegressionSummary summary) {
    return new double[] {
      summary.meanSquaredError(),
      summary.meanAbsoluteError(),
      summary.explainedVariance(),
      summary.r2(),
      summary.r2adj(),
      summary.numInstances(),
      summary.degreesOfFreedom(),
      summary.devianceResiduals()[1]
    };
  }

  @Test
  @OnOneSpark
  void aConstantLabelIsTreatedAsByStock() {
    Dataset<Row> rows = Sparks.frame(spark, withOutliers(5, 2), 2, row -> false);
    for (int label : new int[] {0, 4}) {
      LinearRegression estimator = huber().setFitIntercept(label != 0);
      Dataset<Row> constant = rows.withColumn("label", lit(label));
      LinearRegressionModel ours = estimator.fit(constant);
      LinearRegressionModel theirs = stock(estimator, constant);
      assertEquals(theirs.coefficients(), ours.coefficients());
      assertEquals(theirs.intercept(), ours.intercept());
      assertEquals(theirs.scale(), ours.scale());
      assertArrayEquals(theirs.summary().objectiveHistory(), ours.summary().objectiveHistory());
    }
  }
}
