package dev.firesteel.tests;

import static dev.firesteel.tests.Sparks.coefficients;
import static dev.firesteel.tests.support.Checks.assertContains;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.spark.PCA;
import dev.firesteel.tests.ml.Table;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.api.java.UDF1;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a fit does when its rows or its model are beyond {@code hostMemoryLimit}. */
class HostLimitTest extends LocalSession {
  private static final AtomicInteger READINGS = new AtomicInteger();

  private static String logUnder(String limit, Runnable fit) {
    Runnable limited = () -> Sparks.with(spark, "hostMemoryLimit", limit, fit);
    return Sparks.logOf(() -> Sparks.with(spark, "backend", "cpu", limited));
  }

  /** The roomy limit must give chunks of the size that the tight one does. */
  private static void assertRecomputingChangesNoBit(
      Function<Dataset<Row>, double[]> estimator, String roomy, String recomputed) {
    Dataset<Row> rows =
        Sparks.frame(spark, Table.random(2, 3000, 20, 2, 0.7), 4, row -> row % 3 == 0).cache();
    List<double[]> models = new ArrayList<>();
    Runnable fit = () -> models.add(estimator.apply(rows));
    assertContains(logUnder(roomy, fit), "4 on CPUs, 0 recomputed");
    String log = logUnder("520k", fit);
    assertTrue(log.matches("(?s).* " + recomputed + " recomputed.*"), log);
    assertContains(log, "has rows beyond spark.firesteel.hostMemoryLimit");
    assertArrayEquals(models.get(0), models.get(1));
  }

  @Test
  @OnOneSpark
  void aClassifiersRowsAreRecomputedAndGiveTheSameBits() {
    LogisticRegression estimator = new LogisticRegression().setMaxIter(5);
    assertRecomputingChangesNoBit(rows -> coefficients(estimator.fit(rows)), "1000k", "[123]");
  }

  @ParameterizedTest
  @EnumSource(Sample.class)
  @OnOneSpark
  void soAreThoseOfTheOtherEstimators(Sample sample) {
    assertRecomputingChangesNoBit(sample::fit, "1020k", "[1-4]");
  }

  @Test
  @OnOneSpark
  void rowsThatChangeWhenRecomputedGoToStock() {
    Dataset<Row> rows =
        Sparks.frame(spark, Table.random(3, 4000, 20, 2, 1), 2, row -> false)
            .filter((FilterFunction<Row>) row -> Math.random() < 0.9);
    Runnable fit = () -> new LogisticRegression().setMaxIter(2).fit(rows);
    assertContains(logUnder("200k", fit), "to stock Spark, because partition", "gave other rows");
  }

  @ParameterizedTest
  @ValueSource(strings = {"nothing", "a middle value", "an index", "two signs"})
  @OnOneSpark
  void anyChangeToOneRowIsNoticed(String change) {
    READINGS.set(0);
    UDF1<Long, Vector> features =
        id -> {
          int[] indices = IntStream.range(0, 20).map(index -> 2 * index).toArray();
          double[] values = new Random(id).doubles(20).toArray();
          if (id == 1234 && READINGS.getAndIncrement() > 0) {
            values[9] = change.equals("a middle value") ? Math.nextUp(values[9]) : values[9];
            indices[9] += change.equals("an index") ? 1 : 0;
            values[4] *= change.equals("two signs") ? -1 : 1;
            values[8] *= change.equals("two signs") ? -1 : 1;
          }
          return change.equals("an index")
              ? Vectors.sparse(40, indices, values)
              : Vectors.dense(values);
        };
    Dataset<Row> rows =
        spark
            .range(0, 4000, 1, 1)
            .select(
                col("id").mod(2).as("label"),
                udf(features, SQLDataTypes.VectorType()).apply(col("id")).as("features"));
    String log = logUnder("300k", () -> new LogisticRegression().setMaxIter(2).fit(rows));
    assertContains(log, change.equals("nothing") ? "1 recomputed" : "gave other rows");
  }

  @Test
  @OnOneSpark
  void aModelBeyondTheHostLimitGoesToStock() {
    for (int width : new int[] {5_000, 50_000}) {
      Dataset<Row> rows =
          Sparks.frame(
              spark,
              List.of(
                  RowFactory.create(
                      0.0, 1.0, Vectors.sparse(width, new int[] {7}, new double[] {1})),
                  RowFactory.create(
                      1.0, 1.0, Vectors.sparse(width, new int[] {9}, new double[] {1}))),
              2);
      LogisticRegression estimator = new LogisticRegression().setMaxIter(2);
      Runnable fit =
          () ->
              assertArrayEquals(
                  coefficients(stock(estimator, rows)), coefficients(estimator.fit(rows)));
      assertContains(
          logUnder("1m", fit), "to stock Spark, because", "hostMemoryLimit is 1048576 bytes");
    }
  }

  @Test
  @OnOneSpark
  void aCovarianceBeyondTheHostLimitGoesToStock() {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(1, 50, 150, 2, 0.1), 1, row -> true);
    PCA estimator = new PCA().setInputCol("features").setK(2);
    Runnable fit = () -> assertEquals(stock(estimator, rows).pc(), estimator.fit(rows).pc());
    assertContains(logUnder("1m", fit), "to stock Spark, because", "150 x 150");
  }

  @Test
  void aConfinedExecutorTakesHalfItsOverheadByDefault() {
    SparkConf conf = SparkEnv.get().conf();
    conf.set("spark.master", "yarn")
        .set("spark.executor.id", "3")
        .set("spark.executor.memoryOverhead", "1g");
    try (ComputeContext context = ComputeContext.builder().backend(Backend.CPU).build()) {
      assertContains(context.describe(), "Host memory limit: 512 MiB");
    } finally {
      conf.set("spark.master", "local[2]")
          .set("spark.executor.id", "driver")
          .remove("spark.executor.memoryOverhead");
    }
  }
}
