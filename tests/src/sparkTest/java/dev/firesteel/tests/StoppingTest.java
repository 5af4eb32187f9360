package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.LinearRegression;
import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.tests.ml.Table;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Wherever a regression stops, its objective is no worse than stock's. */
class StoppingTest extends LocalSession {
  /** Correlated features of unequal scales, on which no solver is done in a step or two. */
  private static Dataset<Row> rows(boolean isLogistic) {
    Table random = Table.random(1, 300, 4, 2, 1);
    Table table =
        (isLogistic ? random : random.forRegression())
            .map(
                x ->
                    new double[] {
                      x[0], 5 * x[0] + x[1] + 3, x[1] + x[2] / 4, 20 * x[3] + 9 * x[0]
                    });
    return Sparks.frame(spark, table, 1, row -> false);
  }

  private static Estimator<?> estimator(
      boolean isLogistic, double l1Share, int maxIter, double tol) {
    return isLogistic
        ? new LogisticRegression()
            .setRegParam(0.003)
            .setElasticNetParam(l1Share)
            .setMaxIter(maxIter)
            .setTol(tol)
        : new LinearRegression()
            .setSolver("l-bfgs")
            .setRegParam(0.003)
            .setElasticNetParam(l1Share)
            .setMaxIter(maxIter)
            .setTol(tol);
  }

  private static double[] history(Object model) {
    return model instanceof LogisticRegressionModel
        ? ((LogisticRegressionModel) model).summary().objectiveHistory()
        : ((LinearRegressionModel) model).summary().objectiveHistory();
  }

  private static double last(Object model) {
    double[] history = history(model);
    return history[history.length - 1];
  }

  private static Executable isNotBehind(String where, double ours, double stocks, double slack) {
    return () -> assertTrue(ours <= stocks + slack, where + ": " + ours + " against " + stocks);
  }

  @ParameterizedTest
  @CsvSource({"true, 0", "true, 0.5", "false, 0", "false, 0.5"})
  @OnOneSpark
  void atMaxIter(boolean isLogistic, double l1Share) {
    Dataset<Row> rows = rows(isLogistic);
    double[] stocks = history(stock(estimator(isLogistic, l1Share, 10, 1e-6), rows));
    List<Executable> checks = new ArrayList<>();
    for (int maxIter : new int[] {1, 2, 5, 10}) {
      double ours = last(estimator(isLogistic, l1Share, maxIter, 1e-6).fit(rows));
      double theirs = stocks[Math.min(maxIter, stocks.length - 1)];
      checks.add(isNotBehind("maxIter " + maxIter, ours, theirs, 1e-6));
    }
    assertAll(checks);
  }

  /** Only logistic regression takes an initial model. */
  @ParameterizedTest
  @CsvSource({
    "true, 0, false",
    "true, 0.5, false",
    "true, 0, true",
    "true, 0.5, true",
    "false, 0, false",
    "false, 0.5, false"
  })
  @OnOneSpark
  void atTol(boolean isLogistic, double l1Share, boolean startsFarOff) {
    Dataset<Row> rows = rows(isLogistic);
    List<Executable> checks = new ArrayList<>();
    for (double tol : new double[] {1e-2, 1e-4, 1e-6}) {
      Estimator<?> ours = estimator(isLogistic, l1Share, 100, tol);
      Estimator<?> theirs = stockLike(ours);
      if (startsFarOff) {
        var start = new LogisticRegressionModel("far", Vectors.dense(30, -20, 10, 5), -50);
        for (Estimator<?> each : List.of(ours, theirs)) {
          ((org.apache.spark.ml.classification.LogisticRegression) each).setInitialModel(start);
        }
      }
      checks.add(isNotBehind("tol " + tol, last(ours.fit(rows)), last(theirs.fit(rows)), 1e-12));
    }
    assertAll(checks);
  }
}
