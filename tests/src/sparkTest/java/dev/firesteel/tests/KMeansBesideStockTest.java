package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertClose;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.firesteel.spark.KMeans;
import dev.firesteel.tests.ml.Table;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** k-means against stock Spark, which from the same seed must find the same clusters. */
class KMeansBesideStockTest extends LocalSession {
  @ParameterizedTest
  @CsvSource({
    "random, euclidean, 7, 2, 3",
    "k-means||, euclidean, 16, 2, 20",
    "k-means||, cosine, 6, 3, 20",
    "random, cosine, 3, 1, 0"
  })
  void theModelAndItsSummaryAreStocks(String mode, String measure, int k, int steps, int maxIter) {
    Table random = Table.random(k, 1500, 8, 2, 0.5).offset(1, 0.5);
    Table table =
        new Table(
            random.rows,
            random.labels,
            Arrays.stream(random.weights).map(weight -> weight + 0.5).toArray());
    Dataset<Row> rows =
        Sparks.frame(spark, table, 3, row -> row % 5 < 2).withColumnRenamed("features", "x");
    KMeans estimator =
        new KMeans()
            .setK(k)
            .setInitMode(mode)
            .setInitSteps(steps)
            .setDistanceMeasure(measure)
            .setMaxIter(maxIter)
            .setTol(0.01)
            .setSeed(-k)
            .setWeightCol("weight")
            .setFeaturesCol("x")
            .setPredictionCol("p")
            .setSolver("block");
    KMeansModel ours = estimator.fit(rows);
    KMeansModel theirs = stock(estimator, rows);

    assertSame(KMeansModel.class, ours.getClass());
    assertSame(estimator, ours.parent());
    assertEquals(theirs.explainParams(), ours.explainParams());
    assertClose(Sample.numbers(theirs), Sample.numbers(ours), 1e-12, "the centres");
    assertEquals(theirs.summary().trainingCost(), ours.summary().trainingCost(), 1e-7);
    assertEquals(theirs.summary().numIter(), ours.summary().numIter());
    assertArrayEquals(theirs.summary().clusterSizes(), ours.summary().clusterSizes());
    assertEquals(
        theirs.summary().cluster().collectAsList(), ours.summary().cluster().collectAsList());
  }

  @Test
  @OnOneSpark
  void rowsWithoutWeightCountOnlyInTheSizes() {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(1, 400, 3, 2, 1), 2, row -> false);
    KMeans estimator = new KMeans().setK(4).setWeightCol("weight").setMaxIter(3);
    KMeansModel ours = estimator.fit(rows);
    assertClose(
        Sample.numbers(stock(estimator, rows.where("weight > 0"))),
        Sample.numbers(ours),
        1e-12,
        "the centres");
    assertEquals(400, Arrays.stream(ours.summary().clusterSizes()).sum());
  }

  @Test
  @OnOneSpark
  void aSentinelInMostRowsDoesNotBlurTheOthers() {
    Dataset<Row> rows =
        spark
            .range(0, 300, 1, 2)
            .selectExpr(
                "array(nvl(if(id % 5 > 1, pow(2, 63), id % 5 * 10 + sin(id)), 0)) as features");
    KMeans estimator = new KMeans().setK(3).setSolver("row");
    assertArrayEquals(
        Sample.numbers(stock(estimator, rows)), Sample.numbers(estimator.fit(rows)), 1e-12);
  }

  @Test
  void arraysOfFewDistinctRowsGiveFewerCentres() {
    Dataset<Row> rows =
        spark
            .range(0, 60, 1, 7)
            .selectExpr(
                "array(float(nvl(id % 3 * 0.37, 0)), float(nvl(1 / (1 + id % 3), 0))) as features");
    for (String mode : List.of("random", "k-means||")) {
      KMeans estimator = new KMeans().setK(30).setInitMode(mode).setSolver("row");
      KMeansModel ours = estimator.fit(rows);
      KMeansModel theirs = stock(estimator, rows);
      assertEquals(3, ours.clusterCenters().length);
      assertClose(Sample.numbers(theirs), Sample.numbers(ours), 1e-12, mode);
      assertArrayEquals(theirs.summary().clusterSizes(), ours.summary().clusterSizes());
    }
  }

  /** Three bursts of events ten seconds apart, and rows that lack the field. */
  @Test
  @OnOneSpark
  void sparseEpochSecondsAreClusteredAsStocksDenseOnes() {
    Table events = Table.random(5, 200, 2, 2, 1).unweighted();
    for (int row = 0; row < 200; row++) {
      events.rows[row][0] = row % 4 == 0 ? 0 : 1.7e9 + row % 4 * 10 + Math.sin(row);
    }
    Dataset<Row> dense = Sparks.frame(spark, events, 2, row -> false);
    KMeans estimator = new KMeans().setK(4).setSeed(1).setSolver("row");
    KMeansModel theirs = stock(estimator, dense);
    KMeansModel ours = estimator.fit(Sparks.frame(spark, events, 2, row -> true));
    assertArrayEquals(Sample.numbers(theirs), Sample.numbers(ours), 1e-5);
    assertEquals(theirs.summary().trainingCost(), ours.summary().trainingCost(), 1e-4);
    assertArrayEquals(theirs.summary().clusterSizes(), ours.summary().clusterSizes());
  }
}
