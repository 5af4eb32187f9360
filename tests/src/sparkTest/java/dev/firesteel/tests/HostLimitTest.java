package dev.firesteel.tests;

import static dev.firesteel.tests.Sparks.coefficients;
import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.spark.KMeans;
import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.spark.PCA;
import dev.firesteel.tests.ml.Table;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.ThrowingConsumer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What a fit does when its rows or its model are beyond {@code hostMemoryLimit}. */
class HostLimitTest extends LocalSession {
  /** Dense candidates for the start would take over 300 MiB. */
  @Test
  @OnOneSpark
  void wideSparseRowsAreClusteredUnderASmallLimit() {
    Random random = new Random(1);
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < 3000; row++) {
      int[] columns = random.ints(20, 0, 1 << 16).distinct().sorted().toArray();
      rows.add(
          RowFactory.create(
              row % 20.0,
              1.0,
              Vectors.sparse(1 << 24, columns, random.doubles(columns.length).toArray())));
    }
    Dataset<Row> widest = spark.createDataFrame(rows, Sparks.SCHEMA);
    UDF1<Vector, Vector> narrow =
        it -> Vectors.sparse(1 << 16, it.toSparse().indices(), it.toSparse().values());
    Column features =
        functions.udf(narrow, SQLDataTypes.VectorType()).apply(widest.col("features"));
    Runnable fits =
        () -> {
          KMeans kmeans = new KMeans().setK(20).setMaxIter(2);
          Sparks.with(
              spark,
              "hostMemoryLimit",
              "192m",
              () -> kmeans.fit(widest.withColumn("features", features)));
          // A dense model of these classes and this width would not fit an array.
          LogisticRegression logistic = new LogisticRegression().setMaxIter(2).setRegParam(0.1);
          assertTrue(logistic.fit(widest).summary().accuracy() > 0.99);
        };
    Sparks.with(spark, "strict", "true", fits);
  }

  private static String logUnder(String limit, Runnable fit) {
    Runnable limited = () -> Sparks.with(spark, "hostMemoryLimit", limit, fit);
    return Sparks.logOf(() -> Sparks.with(spark, "backend", "cpu", limited));
  }

  /** The roomy limit must give chunks of the size that the tight one does. */
  private static void assertSpillingChangesNoBit(
      Function<Dataset<Row>, double[]> estimator, String roomy, String tight) {
    Dataset<Row> rows =
        Sparks.frame(spark, Table.random(2, 3000, 20, 2, 0.7), 4, row -> row % 3 == 0);
    List<double[]> models = new ArrayList<>();
    Runnable fit = () -> models.add(estimator.apply(rows));
    assertContains(logUnder(roomy, fit), "4 on CPUs, 0 later readings", " 0 MiB on disks");
    assertContains(logUnder(tight, fit), "4 on CPUs, 0 later readings", " 1 MiB on disks");
    assertArrayEquals(models.get(0), models.get(1));
    assertEquals(0, openSpillFiles());
  }

  private static long openSpillFiles() {
    return Stream.of(new File("/proc/self/fd").listFiles())
        .filter(
            link -> {
              try {
                return Files.readSymbolicLink(link.toPath())
                    .toString()
                    .matches(".*blockmgr.*/firesteel-.*");
              } catch (IOException closedMeanwhile) {
                return false;
              }
            })
        .count();
  }

  @Test
  void aClassifiersRowsSpillAndGiveTheSameBits() {
    LogisticRegression estimator = new LogisticRegression().setMaxIter(5);
    assertSpillingChangesNoBit(rows -> coefficients(estimator.fit(rows)), "1000k", "520k");
  }

  @ParameterizedTest
  @EnumSource(Sample.class)
  @OnOneSpark
  void soDoThoseOfTheOtherEstimators(Sample sample) {
    // A tree's sample of one column takes 500 KiB, and its sums do not depend on the chunks.
    boolean hasTrees = sample == Sample.FOREST || sample == Sample.BOOSTED;
    assertSpillingChangesNoBit(sample::fit, hasTrees ? "64m" : "1020k", hasTrees ? "640k" : "520k");
  }

  @Test
  void aFitThatFailsLeavesNoSpillFile() {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(2, 6000, 20, 2, 1), 2, row -> false);
    ThrowingConsumer<String> failing =
        job -> {
          if (job.endsWith("solving")) {
            throw new IllegalStateException(openSpillFiles() + " files");
          }
        };
    Runnable fit = () -> BeforeJobs.run(spark, failing, () -> new LogisticRegression().fit(rows));
    assertContains(
        assertThrows(AssertionError.class, () -> logUnder("520k", fit)).getMessage(), "1 files");
    assertEquals(0, openSpillFiles());
  }

  @Test
  @OnOneSpark
  void aModelBeyondTheHostLimitGoesToStock() {
    for (int width : new int[] {5_000, 50_000}) {
      Random random = new Random(width);
      Supplier<Vector> full = () -> Vectors.dense(random.doubles(width).toArray()).toSparse();
      Dataset<Row> rows =
          Sparks.frame(
              spark,
              List.of(
                  RowFactory.create(0.0, 1.0, full.get()), RowFactory.create(1.0, 1.0, full.get())),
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
