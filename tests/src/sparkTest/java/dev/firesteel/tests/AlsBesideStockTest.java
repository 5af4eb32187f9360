package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.ml.AlsModel;
import dev.firesteel.ml.AlsTrainer;
import dev.firesteel.spark.ALS;
import dev.firesteel.spark.CrossValidator;
import dev.firesteel.spark.Firesteel;
import dev.firesteel.spark.RegressionEvaluator;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.recommendation.ALSModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** ALS, its model's queries and the join of neighbours, beside stock Spark. */
class AlsBesideStockTest extends LocalSession {
  private static Dataset<Row> ratings() {
    return RatingFrames.of(spark, 3000, 3);
  }

  /** Stock's solver for nonnegative factors stops short of the optimum, by about a millionth. */
  @ParameterizedTest
  @CsvSource({
    "false, false, 0, 2e-7",
    "false, false, 3, 1e-5",
    "true, false, 3, 1e-5",
    "true, true, 2, 1e-4"
  })
  void theFactorsAreStocks(
      boolean isImplicit, boolean isNonnegative, int maxIter, double tolerance) {
    ALS als =
        RatingFrames.estimator()
            .setImplicitPrefs(isImplicit)
            .setAlpha(3)
            .setNonnegative(isNonnegative)
            .setMaxIter(maxIter);
    ALSModel theirs = stock(als, ratings());
    ALSModel ours = als.fit(ratings());
    assertSame(ALSModel.class, ours.getClass());
    assertEquals(theirs.userFactors().schema(), ours.userFactors().schema());
    assertEquals(theirs.explainParams(), ours.explainParams());
    assertArrayEquals(RatingFrames.numbers(theirs), RatingFrames.numbers(ours), tolerance);
  }

  @Test
  @OnOneSpark
  void hundredsOfUncachedPartitionsGiveTheSameFactors() {
    ALS als = RatingFrames.estimator();
    assertArrayEquals(
        RatingFrames.numbers(stock(als, ratings())),
        RatingFrames.numbers(als.fit(RatingFrames.of(spark, 3000, 400))),
        1e-5);
  }

  @Test
  @OnOneSpark
  void plainJavaGivesTheSameFactors() {
    List<Row> rows = ratings().collectAsList();
    float[] values = new float[rows.size()];
    IntStream.range(0, values.length).forEach(at -> values[at] = (float) rows.get(at).getDouble(2));
    AlsModel plain =
        new AlsTrainer()
            .withSeed(-4)
            .withNumBlocks(7)
            .withMaxIter(2)
            .fit(
                ComputeContext.shared(),
                rows.stream().mapToInt(it -> (int) it.getLong(0)).toArray(),
                rows.stream().mapToInt(it -> it.getInt(1)).toArray(),
                values);
    ALSModel model = new ALS().setSeed(-4).setNumBlocks(7).setMaxIter(2).fit(ratings());
    for (Row row : model.transform(ratings().limit(50)).collectAsList()) {
      assertEquals(
          plain.predict(row.<Number>getAs("user").intValue(), row.getAs("item")),
          row.<Float>getAs("prediction"));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "user = null",
        "user = 2147483648",
        "user = 0.5",
        "item = 'a'",
        "rating = null",
        "rating = double('NaN')"
      })
  @OnOneSpark
  void badRatingsFailAsInStock(String change) {
    String[] parts = change.split(" = ");
    Dataset<Row> rows =
        RatingFrames.of(spark, 20, 1)
            .withColumn(
                parts[0],
                functions.expr(
                    parts[1].equals("'a'")
                        ? parts[1]
                        : "if(item > 0, " + parts[1] + ", " + parts[0] + ")"));
    ALS als = RatingFrames.estimator();
    List<String> stocks = Sparks.describe(Sparks.thrownBy(() -> stock(als, rows)));
    assertEquals(stocks.get(0), Sparks.describe(Sparks.thrownBy(() -> als.fit(rows))).get(0));
  }

  @Test
  @OnOneSpark
  void noRatingsAndSingularSystemsFailAsInStock() {
    Sparks.assertFails(
        "requirement failed: No ratings available", () -> new ALS().fit(ratings().limit(0)));
    Dataset<Row> few = RatingFrames.of(spark, 9, 1);
    ALS unpenalised = RatingFrames.estimator().setRank(20).setRegParam(0);
    Runnable fit = () -> Sparks.assertFails("not positive definite", () -> unpenalised.fit(few));
    assertContains(
        Sparks.logOf(() -> Sparks.allowingFallback(spark, fit)),
        "to stock Spark, because the equations of item");
  }

  private static void assertSameRows(Supplier<Dataset<Row>> query, String gone) {
    Dataset<Row> ours = query.get();
    assertFalse(ours.queryExecution().optimizedPlan().toString().contains(gone));
    List<Row> actual = ours.collectAsList();
    Sparks.unbatched(
        spark,
        () -> {
          Dataset<Row> stocks = query.get();
          assertTrue(stocks.queryExecution().optimizedPlan().toString().contains(gone));
          assertEquals(stocks.schema(), ours.schema());
          // Stock sums a recommendation's rating in floats.
          Function<List<Row>, List<String[]>> cells =
              rows ->
                  rows.stream()
                      .map(Row::toString)
                      .sorted()
                      .map(it -> it.split("[^-\\w.]+"))
                      .collect(Collectors.toList());
          List<String[]> expected = cells.apply(stocks.collectAsList());
          List<String[]> found = cells.apply(actual);
          assertEquals(expected.size(), found.size());
          for (int at = 0; at < expected.size(); at++) {
            assertArrayEquals(
                numbers(expected.get(at)), numbers(found.get(at)), gone.equals("UDF") ? 0 : 1e-5);
          }
          return null;
        });
  }

  private static double[] numbers(String[] cells) {
    return Stream.of(cells)
        .filter(it -> it.matches("-?\\d.*|NaN"))
        .mapToDouble(Double::parseDouble)
        .toArray();
  }

  @Test
  void theModelsQueriesAreOursAndGiveStocksRows() {
    ALSModel model = RatingFrames.estimator().fit(ratings());
    Dataset<Row> pairs =
        RatingFrames.of(spark, 40, 2).withColumn("item", functions.expr("item + int(rating > 3)"));
    assertSameRows(() -> model.recommendForAllUsers(4), "Cross");
    assertSameRows(() -> model.recommendForItemSubset(pairs, 1000), "Cross");
    assertSameRows(() -> model.transform(pairs), "UDF");
    assertSameRows(
        () -> model.copy(ParamMap.empty()).setColdStartStrategy("drop").transform(pairs), "UDF");
    assertFalse(
        model
            .transform(ratings())
            .queryExecution()
            .executedPlan()
            .toString()
            .contains("hashpartitioning"));
  }

  @Test
  @OnOneSpark
  void aSavedModelRecommendsAsWell(@TempDir Path folder) throws IOException {
    String path = folder.resolve("model").toString();
    RatingFrames.estimator().fit(ratings()).save(path);
    ALSModel model = ALSModel.load(path);
    assertSameRows(() -> model.recommendForAllItems(2), "Cross");
    assertSameRows(() -> model.recommendForUserSubset(RatingFrames.of(spark, 5, 1), 3), "Cross");
    assertEquals(0, model.recommendForUserSubset(ratings().limit(0), 3).count());
  }

  @Test
  void aSubsetMayHaveSubqueriesAndObservers() {
    ALSModel model = RatingFrames.estimator().setMaxIter(1).fit(ratings());
    ratings().createOrReplaceTempView("r");
    Dataset<Row> middling =
        spark.sql(
            "select user from r where rating > (select avg(rating) from r) and rating < (select"
                + " max(rating) from r)");
    assertEquals(middling.distinct().count(), model.recommendForUserSubset(middling, 2).count());
    Dataset<Row> observed =
        model.recommendForUserSubset(ratings().observe("seen", functions.expr("count(1)")), 2);
    observed.collectAsList();
    assertEquals(3000, observed.queryExecution().observedMetrics().apply("seen").getLong(0));
  }

  @Test
  @OnOneSpark
  void aTunerReadsItsRatingsOnce() {
    ALS als = RatingFrames.estimator().setMaxIter(1).setColdStartStrategy("drop");
    ParamMap[] grid =
        new ParamGridBuilder().addGrid(als.regParam(), new double[] {0.05, 0.5}).build();
    RegressionEvaluator evaluator = new RegressionEvaluator().setLabelCol("rating");
    CrossValidator tuner =
        new CrossValidator()
            .setEstimator(als)
            .setEvaluator(evaluator)
            .setEstimatorParamMaps(grid)
            .setNumFolds(2);
    LongAccumulator reads = spark.sparkContext().longAccumulator();
    double[] ours = tuner.fit(Sparks.counted(ratings(), reads)).avgMetrics();
    assertEquals(3000, reads.value());
    assertTrue(spark.sharedState().cacheManager().isEmpty());
    var stocks =
        new org.apache.spark.ml.tuning.CrossValidator()
            .setEstimator(stockLike(als))
            .setEvaluator(stockLike((Evaluator) evaluator))
            .setEstimatorParamMaps(grid)
            .setNumFolds(2);
    assertArrayEquals(
        Sparks.unbatched(spark, () -> stocks.fit(ratings()).avgMetrics()), ours, 1e-5);
  }

  @Test
  void aJoinOfNeighborsIsThatOfACrossJoin() {
    Dataset<Row> items =
        spark
            .range(0, 300, 1, 5)
            .selectExpr("(150 - id) * 60000000000000000 id", "array(id % 5, id % 7, id % 2) v");
    Dataset<Row> queries =
        spark
            .range(0, 20, 1, 7)
            .selectExpr("int(id) q", "array(float(id % 3), 0F, float(id) / 4) w");
    List<Row> expected =
        queries
            .crossJoin(items)
            .selectExpr(
                "q",
                "id",
                "sqrt(pow(v[0] - w[0], 2) + pow(v[1] - w[1], 2) + pow(v[2] - w[2], 2)) d")
            .selectExpr("q", "id", "row_number() over (partition by q order by d, id) r", "d")
            .where("r <= 6")
            .orderBy("q", "r")
            .collectAsList();
    assertEquals(
        expected,
        Firesteel.nearestNeighbors(queries, items, 6, "Euclidean")
            .orderBy("query", "rank")
            .collectAsList());
  }

  @Test
  @OnOneSpark
  void aJoinTakesMllibsVectorsAndNamesABadOne() {
    StructType schema =
        new StructType().add("id", "int").add("features", SQLDataTypes.VectorType());
    Function<List<Vector>, Dataset<Row>> frame =
        all ->
            spark.createDataFrame(
                IntStream.range(0, all.size())
                    .mapToObj(at -> RowFactory.create(at, all.get(at)))
                    .collect(Collectors.toList()),
                schema);
    Vector last = Vectors.sparse(3, new int[] {2}, new double[] {2});
    Dataset<Row> items =
        frame.apply(
            List.of(
                Vectors.dense(1, 0, 1),
                last,
                Vectors.dense(0, 0, 3),
                Vectors.zeros(3),
                Vectors.dense(0, 0, -1)));
    assertEquals(
        "[[0,2,1,6.0], [0,1,2,4.0], [0,0,3,2.0], [0,3,4,0.0], [0,4,5,-2.0]]",
        Firesteel.nearestNeighbors(frame.apply(List.of(last)), items, 9, "inner_product")
            .collectAsList()
            .toString());
    Consumer<Dataset<Row>> count =
        queries -> Firesteel.nearestNeighbors(queries, items, 1, "cosine").count();
    Sparks.assertFails(
        "queries have length 2, but the items have 3",
        () -> count.accept(frame.apply(List.of(Vectors.zeros(2)))));
    Sparks.assertFails(
        "id 1 in the queries has a NaN",
        () -> count.accept(frame.apply(List.of(last, Vectors.dense(0, 0, Double.NaN)))));
    Sparks.assertFails(
        "id 0 in the queries is null",
        () -> count.accept(frame.apply(Arrays.asList((Vector) null))));
    Sparks.assertFails(
        "id 1 in the queries has a greatest",
        () -> count.accept(frame.apply(List.of(last, Vectors.dense(0, 0, 1e-200)))));
    Sparks.assertFails("queries has the schema", () -> count.accept(items.select("features")));
  }
}
