package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertClose;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.firesteel.spark.PCA;
import dev.firesteel.tests.ml.Case;
import dev.firesteel.tests.ml.Naive;
import dev.firesteel.tests.ml.Table;
import java.io.IOException;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;

/** PCA against known answers, and against stock Spark in the same session. */
class PcaBesideStockTest extends LocalSession {
  private static PCA estimator(int k) {
    return new PCA().setInputCol("features").setOutputCol("scores").setK(k);
  }

  @Test
  void findsTheKnownComponentsEvenUnderAnOffset() throws IOException {
    for (Case problem : Case.load("pca")) {
      Table table = problem.isSparse ? problem.table.offset(42, 1e8) : problem.table;
      PCAModel model =
          estimator((int) problem.numbers("k")[0])
              .fit(Sparks.frame(spark, table, 3, row -> row % 3 > 0));
      problem.assertComponents(model.pc().toArray(), model.explainedVariance().toArray());
    }
  }

  @Test
  void theModelIsStocks() {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(1, 300, 6, 2, 0.7), 2, row -> false);
    PCA estimator = estimator(6);
    PCAModel ours = estimator.fit(rows);
    PCAModel theirs = stock(estimator, rows);
    assertSame(PCAModel.class, ours.getClass());
    assertSame(estimator, ours.parent());
    assertEquals(theirs.explainParams(), ours.explainParams());
    assertEquals(theirs.transform(rows).schema(), ours.transform(rows).schema());
    assertClose(
        theirs.pc().toArray(),
        Naive.signedLike(theirs.pc().toArray(), ours.pc().toArray(), 6),
        1e-9,
        "pc");
    assertClose(
        theirs.explainedVariance().toArray(), ours.explainedVariance().toArray(), 1e-12, "shares");

    Sparks.assertFails("already exists", () -> estimator(1).setOutputCol("label").fit(rows));
  }
}
