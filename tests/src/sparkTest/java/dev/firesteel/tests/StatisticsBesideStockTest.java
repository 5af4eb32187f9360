package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.Correlation;
import dev.firesteel.spark.Firesteel;
import dev.firesteel.spark.FitReport;
import dev.firesteel.spark.MaxAbsScaler;
import dev.firesteel.spark.MinMaxScaler;
import dev.firesteel.spark.StandardScaler;
import dev.firesteel.tests.ml.Table;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import org.apache.spark.ml.feature.StandardScalerModel;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The scalers, {@code Summarizer} and {@code Correlation}. */
class StatisticsBesideStockTest extends LocalSession {
  private static final String[] METRICS =
      "mean sum variance std count numNonZeros max min normL2 normL1".split(" ");

  private static Dataset<Row> frame(Table table, int partitions) {
    return Sparks.frame(Firesteel.accelerate(spark), table, partitions, row -> row % 3 == 0);
  }

  /** It has a constant column, an empty one, one below zero, and a NaN if that is asked for. */
  private static Table table(long seed, boolean hasNaN) {
    Table table = Table.random(seed, 400, 8, 3, 0.7);
    for (double[] row : table.rows) {
      row[0] = 0.1;
      row[1] = 0;
      row[2] = -1 - Math.abs(row[2]);
    }
    table.rows[7][3] = hasNaN ? Double.NaN : 1;
    return table;
  }

  private static void checkScalers(Dataset<Row> rows, double tolerance) {
    StandardScaler standard = new StandardScaler().setInputCol("features");
    StandardScalerModel expected = stock(standard, rows);
    StandardScalerModel model = standard.fit(rows);
    assertSameVector(expected.mean(), model.mean(), tolerance);
    assertSameVector(expected.std(), model.std(), tolerance);
    assertEquals(expected.explainParams(), model.explainParams());
    assertEquals(rows.count(), FitReport.of(model).orElseThrow().rows());
    MinMaxScaler range = new MinMaxScaler().setInputCol("features");
    assertSameVector(stock(range, rows).originalMin(), range.fit(rows).originalMin(), 0);
    assertSameVector(stock(range, rows).originalMax(), range.fit(rows).originalMax(), 0);
    MaxAbsScaler largest = new MaxAbsScaler().setInputCol("features");
    assertSameVector(stock(largest, rows).maxAbs(), largest.fit(rows).maxAbs(), 0);
  }

  private static void assertSameVector(Vector expected, Vector actual, double tolerance) {
    Results.assertSameRows(
        List.of(RowFactory.create(expected)), List.of(RowFactory.create(actual)), tolerance);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 5})
  void scalersOnSeededRows(int partitions) {
    checkScalers(frame(table(partitions, partitions > 1), partitions), 1e-13);
  }

  @ParameterizedTest
  @ValueSource(strings = {"breast_cancer_const.csv", "digits.libsvm"})
  @OnOneSpark
  void publicData(String file) {
    Dataset<Row> rows = frame(Table.load(file, false), 3).cache();
    checkScalers(rows, 1e-13);
    checkCorrelation(rows, 1e-9);
    rows.unpersist();
  }

  @Test
  @OnOneSpark
  void aLargeOffsetCostsFewDigits() {
    Table table = Table.random(1, 3000, 2, 2, 1).offset(0, 1e8);
    BigDecimal sum = BigDecimal.ZERO;
    BigDecimal squares = BigDecimal.ZERO;
    for (double[] row : table.rows) {
      sum = sum.add(new BigDecimal(row[0]));
      squares = squares.add(new BigDecimal(row[0]).pow(2));
    }
    BigDecimal ofMean = sum.pow(2).divide(BigDecimal.valueOf(3000), new MathContext(60));
    double deviation = Math.sqrt(squares.subtract(ofMean).doubleValue() / 2999);
    Vector found = new StandardScaler().setInputCol("features").fit(frame(table, 4)).std();
    assertEquals(deviation, found.apply(0), 1e-7 * deviation);
  }

  /** Stock's means are NaN unless the infinity is in the last row. */
  @Test
  void anInfiniteMeanDoesNotDependOnTheOrderOfTheRows() {
    double infinity = Double.POSITIVE_INFINITY;
    for (int at : new int[] {0, 4, 11}) {
      Table table = Table.random(1, 12, 3, 2, 1);
      table.rows[at] = new double[] {infinity, -infinity, infinity};
      table.rows[5] = new double[] {infinity, 1, -infinity};
      StandardScalerModel model = new StandardScaler().setInputCol("features").fit(frame(table, 3));
      assertArrayEquals(new double[] {infinity, -infinity, Double.NaN}, model.mean().toArray());
      assertTrue(Arrays.stream(model.std().toArray()).allMatch(Double::isNaN));
    }
  }

  @Test
  void fractionalWeightsOfMixedRowsLeaveAnOffsetAlone() {
    Table table = table(6, false).offset(4, 1.7e12).offset(0, 20240101);
    Random random = new Random(6);
    Arrays.setAll(table.weights, row -> random.nextDouble());
    Column variance = Summarizer.variance(col("features"), col("weight"));
    Vector found = frame(table, 3).select(variance).first().getAs(0);
    assertEquals(0, found.apply(0));
    Vector plain = frame(table.offset(4, -1.7e12), 3).select(variance).first().getAs(0);
    assertEquals(plain.apply(4), found.apply(4), 0.01 * plain.apply(4));
  }

  @Test
  void longResultsAreMergedInATreeWithTheSameBitsEachTime() {
    List<Row> all = new ArrayList<>();
    Random random = new Random(1);
    for (int row = 0; row < 70; row++) {
      int[] columns = random.ints(0, 1 << 18).distinct().limit(20_000).sorted().toArray();
      all.add(
          RowFactory.create(
              0.0, 1.0, Vectors.sparse(1 << 18, columns, random.doubles(20_000).toArray())));
    }
    Dataset<Row> rows = Sparks.frame(spark, all, 70);
    StandardScaler scaler = new StandardScaler().setInputCol("features");
    try (TaskLog tasks = new TaskLog(spark)) {
      Vector deviations = scaler.fit(rows).std();
      assertFalse(tasks.of("summarising, merging").isEmpty());
      assertSameVector(stock(scaler, rows.coalesce(2)).std(), deviations, 1e-13);
      assertEquals(deviations, scaler.fit(rows).std());
    }
  }

  @Test
  void summarizerByGroupsWithAndWithoutWeights() {
    Dataset<Row> rows = frame(table(2, true), 3);
    Column all = Summarizer.metrics(METRICS).summary(col("features"), col("weight"));
    for (Supplier<Dataset<Row>> query :
        List.<Supplier<Dataset<Row>>>of(
            () -> rows.groupBy("label").agg(all, Summarizer.max(col("features"))).orderBy("label"),
            () ->
                rows.select(
                    Summarizer.variance(col("features")), Summarizer.count(col("features"))),
            () -> rows.limit(1).select(all),
            () -> rows.filter("label < 0").select(Summarizer.count(col("features"))))) {
      Dataset<Row> ours = query.get();
      assertContains(ours.queryExecution().optimizedPlan().toString(), "firesteel_metrics");
      Results.assertSameRows(
          Sparks.unbatched(spark, () -> query.get().collectAsList()), ours.collectAsList(), 1e-13);
    }
  }

  @Test
  void badRowsAreRefusedAsStockRefusesThem() {
    Row good = RowFactory.create(0.0, 1.0, Vectors.dense(1, 2));
    Row wider = RowFactory.create(0.0, 1.0, Vectors.dense(1, 2, 3));
    Firesteel.accelerate(spark);
    for (Dataset<Row> rows :
        List.of(
            Sparks.frame(spark, List.of(), 1),
            Sparks.frame(spark, List.of(good, wider), 1),
            Sparks.frame(spark, List.of(good, wider), 2),
            Sparks.frame(spark, List.of(good, RowFactory.create(0.0, 1.0, null)), 1),
            Sparks.frame(spark, List.of(RowFactory.create(0.0, 1.0, Vectors.zeros(0))), 1),
            Sparks.frame(spark, List.of(good), 1).drop("features"))) {
      StandardScaler scaler = new StandardScaler().setInputCol("features");
      assertFailsAlike(() -> stock(scaler, rows), () -> scaler.fit(rows));
      // Its message names two partitions' widths in the order in which their tasks end.
      Dataset<Row> whole = rows.coalesce(1);
      Sparks.allowingFallback(
          spark,
          () ->
              assertFailsAlike(
                  () -> org.apache.spark.ml.stat.Correlation.corr(whole, "features"),
                  () -> Correlation.corr(whole, "features")));
    }
    Dataset<Row> rows = Sparks.frame(spark, List.of(good), 1);
    Runnable negative =
        () -> rows.select(Summarizer.mean(col("features"), functions.lit(-1.0))).first();
    assertFailsAlike(negative, negative);
  }

  private static void checkCorrelation(Dataset<Row> rows, double tolerance) {
    Dataset<Row> expected = org.apache.spark.ml.stat.Correlation.corr(rows, "features");
    Dataset<Row> found = Correlation.corr(rows, "features");
    assertEquals(expected.schema(), found.schema());
    Results.assertNear(
        expected.first().<Matrix>getAs(0).toArray(),
        found.first().<Matrix>getAs(0).toArray(),
        tolerance);
  }

  @Test
  void correlations() {
    Sparks.with(spark, "strict", "true", () -> checkCorrelation(frame(table(4, false), 3), 1e-12));
    Sparks.allowingFallback(spark, () -> checkCorrelation(frame(table(4, true), 3), 1e-12));
    Table wide = table(5, false).map(row -> Arrays.copyOf(row, 600)).offset(599, 1);
    Dataset<Row> sparse = Sparks.frame(spark, wide, 2, row -> true);
    Sparks.with(spark, "strict", "true", () -> checkCorrelation(sparse, 1e-9));
  }
}
