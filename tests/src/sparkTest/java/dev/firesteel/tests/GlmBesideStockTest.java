package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertClose;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.GeneralizedLinearRegression;
import dev.firesteel.tests.ml.GlmCase;
import dev.firesteel.tests.ml.Table;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.junit.jupiter.api.Test;

/** Generalized linear models against stock Spark in the same session. */
class GlmBesideStockTest extends LocalSession {
  private static Dataset<Row> frame(GlmCase data, UnaryOperator<double[]> change) {
    Table table = data.table.map(change);
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < table.rows.length; row++) {
      Vector dense = Vectors.dense(table.rows[row]);
      Vector features = row % 3 == 0 ? dense.toSparse() : dense;
      rows.add(
          RowFactory.create(table.labels[row], table.weights[row], features, data.offsets[row]));
    }
    return spark.createDataFrame(
        new JavaSparkContext(spark.sparkContext()).parallelize(rows, 2),
        Sparks.SCHEMA.add("offset", "double"));
  }

  private static GeneralizedLinearRegression estimator(GlmCase data) {
    var estimator = new GeneralizedLinearRegression().setFamily(data.family).setWeightCol("weight");
    return data.link == null
        ? estimator.setVariancePower(data.variancePower).setLinkPower(data.linkPower)
        : estimator.setLink(data.link.toUpperCase(Locale.ROOT));
  }

  private static Map<String, double[]> facts(GeneralizedLinearRegressionModel model) {
    GeneralizedLinearRegressionTrainingSummary summary = model.summary();
    Map<String, double[]> facts = new LinkedHashMap<>();
    facts.put("iterations", new double[] {summary.numIterations()});
    facts.put("coefficients", model.coefficients().toArray());
    facts.put("intercept", new double[] {model.intercept()});
    facts.put("deviance", new double[] {summary.deviance()});
    facts.put("null deviance", new double[] {summary.nullDeviance()});
    facts.put("dispersion", new double[] {summary.dispersion()});
    facts.put("errors", summary.coefficientStandardErrors());
    facts.put("t", summary.tValues());
    facts.put("p", Arrays.stream(summary.pValues()).map(p -> 1 + p).toArray());
    facts.put(
        "counts",
        new double[] {
          summary.numInstances(),
          summary.rank(),
          summary.degreesOfFreedom(),
          summary.residualDegreeOfFreedomNull()
        });
    try {
      facts.put("aic", new double[] {summary.aic()});
    } catch (UnsupportedOperationException tweedie) {
      facts.put("no aic", new double[0]);
    }
    return facts;
  }

  private static GeneralizedLinearRegressionModel[] assertAsStock(
      GeneralizedLinearRegression estimator, Dataset<Row> rows, Object what) {
    GeneralizedLinearRegressionModel ours = estimator.fit(rows);
    GeneralizedLinearRegressionModel theirs = stock(estimator, rows);
    Map<String, double[]> expected = facts(theirs);
    Map<String, double[]> actual = facts(ours);
    assertEquals(expected.keySet(), actual.keySet());
    expected.forEach(
        (name, values) -> {
          if (!Arrays.equals(values, actual.get(name))) {
            assertClose(values, actual.get(name), 1e-8, what + ": " + name);
          }
        });
    return new GeneralizedLinearRegressionModel[] {ours, theirs};
  }

  /** Offsets, a penalty and the intercept take turns, since stock's fits are slow. */
  @Test
  @OnOneSpark
  void everyFamilyAndLinkAgrees() {
    int turn = 0;
    for (GlmCase data : GlmCase.all()) {
      GeneralizedLinearRegression estimator =
          estimator(data)
              .setOffsetCol(turn % 2 == 0 ? "offset" : "")
              .setRegParam(turn % 4 < 2 ? 0 : 0.02)
              .setFitIntercept(turn % 5 != 4);
      assertAsStock(estimator, frame(data, row -> row), data);
      turn++;
    }
  }

  @Test
  void theModelAndItsWholeSummaryAreStocks() {
    GlmCase data = GlmCase.of("gamma", "log");
    data.table.weights[5] = 0;
    GeneralizedLinearRegression estimator =
        estimator(data).setOffsetCol("offset").setLinkPredictionCol("link").setRegParam(0.1);
    GeneralizedLinearRegressionModel[] both =
        assertAsStock(estimator, frame(data, row -> row), data);
    assertSame(GeneralizedLinearRegressionModel.class, both[0].getClass());
    assertSame(estimator, both[0].parent());
    assertEquals(both[1].explainParams(), both[0].explainParams());
    assertEquals(both[1].summary().solver(), both[0].summary().solver());
    assertEquals(both[1].summary().toString(), both[0].summary().toString());
    for (String kind : List.of("deviance", "pearson", "working", "response")) {
      assertClose(residuals(both[1], kind), residuals(both[0], kind), 1e-8, kind);
    }
  }

  private static double[] residuals(GeneralizedLinearRegressionModel model, String kind) {
    return model.summary().residuals(kind).collectAsList().stream()
        .mapToDouble(row -> row.getDouble(0))
        .toArray();
  }

  @Test
  void theSummarysMeasuresNeedNoFurtherJob() {
    GlmCase data = GlmCase.of("poisson", "log");
    var reads = spark.sparkContext().longAccumulator();
    Dataset<Row> rows =
        frame(data, row -> row)
            .filter(
                (Row row) -> {
                  reads.add(1);
                  return true;
                });
    facts(estimator(data).setOffsetCol("offset").fit(rows));
    assertEquals(data.offsets.length, reads.sum());
  }

  @Test
  @OnOneSpark
  void earlyStopsAndPenalisedLeastSquaresAgree() {
    GlmCase counts = GlmCase.of("poisson", "log");
    for (int maxIter : new int[] {0, 1}) {
      var estimator = estimator(counts).setMaxIter(maxIter).setRegParam(0.3);
      assertAsStock(estimator, frame(counts, row -> row), maxIter);
    }
    GlmCase values = GlmCase.of("gaussian", "identity");
    values.table.weights[0] = 0;
    var estimator = estimator(values).setRegParam(0.3).setOffsetCol("offset");
    assertAsStock(estimator, frame(values, row -> row), values);
    assertAsStock(estimator.setFitIntercept(false), frame(values, row -> row), values);
  }

  @Test
  @OnOneSpark
  void rowsOfNoFeaturesFitAnIntercept() {
    GlmCase data = GlmCase.of("poisson", "log");
    Dataset<Row> rows = frame(data, row -> new double[0]);
    GeneralizedLinearRegression estimator = estimator(data).setOffsetCol("offset");
    assertEquals(0, assertAsStock(estimator, rows, data)[0].numFeatures());
    Sparks.assertFails("0 features", () -> estimator.setFitIntercept(false).fit(rows));
  }

  @Test
  @OnOneSpark
  void constantAndDuplicateFeaturesHaveNoStandardErrors() {
    GlmCase data = GlmCase.of("poisson", "log");
    List<UnaryOperator<double[]>> changes =
        List.of(
            row -> new double[] {row[1], 1, row[2]},
            row -> new double[] {row[1], row[2], 2 * row[1]});
    for (UnaryOperator<double[]> change : changes) {
      Dataset<Row> rows = frame(data, change);
      GeneralizedLinearRegressionModel ours = estimator(data).fit(rows);
      GeneralizedLinearRegressionModel theirs = stock(estimator(data), rows);
      assertClose(theirs.coefficients().toArray(), ours.coefficients().toArray(), 1e-3, "model");
      assertTrue(ours.summary().deviance() <= theirs.summary().deviance() * (1 + 1e-12));
      assertThrows(UnsupportedOperationException.class, ours.summary()::pValues);
    }
  }

  @Test
  @OnOneSpark
  void whatStockRefusesIsRefusedInItsWords() {
    GlmCase data = GlmCase.of("poisson", "log");
    Dataset<Row> wide = frame(data, row -> new double[4097]);
    Sparks.assertFails("number of features <= 4096", () -> estimator(data).fit(wide));
    Dataset<Row> rows = frame(data, row -> row);
    Sparks.assertFails("does not support", () -> estimator(data).setLink("logit").fit(rows));
    Sparks.assertFails("should be positive", () -> estimator(data).setFamily("gamma").fit(rows));
    data.table.labels[3] = -1;
    data.table.weights[3] = 0;
    Sparks.assertFails("non-negative", () -> estimator(data).fit(frame(data, row -> row)));
    data.table.labels[3] = 1;
    data.offsets[3] = Double.NaN;
    Sparks.assertFails(
        "Offsets", () -> estimator(data).setOffsetCol("offset").fit(frame(data, row -> row)));
  }
}
