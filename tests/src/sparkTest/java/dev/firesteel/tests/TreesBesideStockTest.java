package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.DecisionTreeClassifier;
import dev.firesteel.spark.DecisionTreeRegressor;
import dev.firesteel.spark.GBTClassifier;
import dev.firesteel.spark.GBTRegressor;
import dev.firesteel.spark.RandomForestClassifier;
import dev.firesteel.spark.RandomForestRegressor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.tree.TreeEnsembleModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Trees are stock's, split for split, and a seed gives stock's draws. */
class TreesBesideStockTest extends LocalSession {
  /** Where the sums are exact, so is every number. */
  private static final double EXACT = 0;

  private static final double ROUNDED = 1e-9;

  private static Dataset<Row> rows;

  @BeforeAll
  static void makeRows() {
    rows = TreeRows.of(spark, 3000, 12, 3);
  }

  private static <M extends Model<M>> M assertAsStock(
      Estimator<M> ours, Dataset<Row> input, double tolerance, int leastNodes) {
    M model = ours.fit(input);
    M expected = stock(ours, input);
    int nodes = TreeRows.assertSameTrees(expected, model, tolerance);
    assertTrue(nodes >= leastNodes, nodes + " nodes");
    assertEquals(expected.explainParams(), model.explainParams());
    return model;
  }

  @ParameterizedTest
  @CsvSource({
    "gini, label, ''",
    "entropy, many, ''",
    "gini, many, dyadic",
    "entropy, label, dyadic"
  })
  void aClassifierToAnyDepth(String impurity, String label, String weight) {
    assertAsStock(
        new DecisionTreeClassifier()
            .setImpurity(impurity)
            .setLabelCol(label)
            .setWeightCol(weight)
            .setMaxDepth(impurity.equals("gini") ? 30 : 4),
        rows,
        EXACT,
        15);
  }

  @ParameterizedTest
  @CsvSource({"whole, '', 12, 1", "whole, dyadic, 6, 1", "real, weight, 5, 30"})
  void aRegressor(String label, String weight, int depth, int least) {
    assertAsStock(
        new DecisionTreeRegressor()
            .setLabelCol(label)
            .setWeightCol(weight)
            .setMaxDepth(depth)
            .setMinInstancesPerNode(least),
        rows,
        label.equals("whole") ? EXACT : ROUNDED,
        30);
  }

  @Test
  void theMinimumsStopSplits() {
    DecisionTreeClassifier tree =
        new DecisionTreeClassifier().setMaxDepth(8).setWeightCol("dyadic");
    if (tree.hasParam("pruneTree")) {
      assertAsStock(tree.setPruneTree(false), rows, EXACT, 9);
    }
    assertAsStock(tree.setMinInstancesPerNode(40), rows, EXACT, 9);
    assertAsStock(tree.setMinWeightFractionPerNode(0.06), rows, EXACT, 5);
    assertAsStock(tree.setMinInfoGain(0.02), rows, EXACT, 3);
    assertAsStock(tree.setMaxDepth(0), rows, EXACT, 1);
    assertAsStock(tree.setMaxDepth(2).setMinInfoGain(1), rows, EXACT, 1);
  }

  /** Spark samples by gaps or row by row, and more than 256 bins take two bytes each. */
  @ParameterizedTest
  @ValueSource(ints = {12, 130, 300})
  @OnOneSpark
  void thresholdsComeFromStocksSample(int maxBins) {
    Dataset<Row> many = TreeRows.of(spark, 30_000, 9, 4);
    assertAsStock(
        new DecisionTreeClassifier().setMaxBins(maxBins).setWeightCol("dyadic").setSeed(maxBins),
        many,
        EXACT,
        25);
  }

  /** Scala's maps order up to four trees in one way, and more in another. */
  @ParameterizedTest
  @CsvSource({"1, 256", "3, 256", "4, 256", "5, 256", "70, 256", "40, 1"})
  void aSeedGivesStocksForest(int trees, int maxMemoryInMb) {
    RandomForestClassifier forest =
        new RandomForestClassifier()
            .setLabelCol("many")
            .setNumTrees(trees)
            .setMaxDepth(maxMemoryInMb == 1 ? 6 : 4)
            .setFeatureSubsetStrategy("sqrt");
    assertAsStock(forest.setMaxMemoryInMB(maxMemoryInMb).setSeed(-trees), rows, EXACT, 9 * trees);
  }

  @ParameterizedTest
  @CsvSource({
    "auto, true, 0.5",
    "log2, false, 0.3",
    "all, true, 1",
    "0.7, false, 1",
    "1, true, 0.002"
  })
  void forestsOfEveryKindOfDraw(String strategy, boolean bootstrap, double rate) {
    RandomForestRegressor forest =
        new RandomForestRegressor()
            .setLabelCol("whole")
            .setWeightCol("dyadic")
            .setNumTrees(6)
            .setMaxDepth(4);
    assertAsStock(
        forest.setFeatureSubsetStrategy(strategy).setBootstrap(bootstrap).setSubsamplingRate(rate),
        rows,
        EXACT,
        6);
  }

  @ParameterizedTest
  @CsvSource({"all, 1, ''", "0.5, 0.6, weight"})
  void aBoostedClassifier(String strategy, double rate, String weight) {
    GBTClassifier boosted =
        new GBTClassifier()
            .setMaxIter(6)
            .setMaxDepth(3)
            .setMinInstancesPerNode(25)
            .setStepSize(0.3);
    assertAsStock(
        boosted.setFeatureSubsetStrategy(strategy).setSubsamplingRate(rate).setWeightCol(weight),
        rows,
        ROUNDED,
        60);
  }

  @ParameterizedTest
  @ValueSource(strings = {"squared", "absolute"})
  void aBoostedRegressorStopsWhereStocksValidationDoes(String loss) {
    GBTRegressor boosted =
        new GBTRegressor()
            .setLossType(loss)
            .setLabelCol("real")
            .setMaxIter(30)
            .setMaxDepth(3)
            .setMinInstancesPerNode(25);
    boosted
        .setStepSize(0.4)
        .setSubsamplingRate(0.8)
        .setValidationIndicatorCol("held")
        .set(boosted.validationTol(), 0.03);
    Dataset<Row> some = rows.withColumn("held", functions.expr("if(weight < 0.1, null, held)"));
    GBTRegressionModel model = assertAsStock(boosted, some, ROUNDED, 20);
    assertTrue(model.getNumTrees() > 1 && model.getNumTrees() < 20, model.toString());
  }

  @Test
  @OnOneSpark
  void wideSparseRows() {
    Dataset<Row> wide = TreeRows.of(spark, 2000, 900, 2);
    assertAsStock(
        new DecisionTreeRegressor().setLabelCol("whole").setWeightCol("dyadic").setMaxDepth(7),
        wide,
        EXACT,
        60);
    assertAsStock(new RandomForestClassifier().setNumTrees(8).setMaxDepth(7), wide, EXACT, 60);
  }

  @Test
  void aForestHasStocksSummaryImportancesAndText(@TempDir Path folder) throws IOException {
    RandomForestClassifier forest =
        new RandomForestClassifier().setNumTrees(5).setWeightCol("dyadic");
    RandomForestClassificationModel model = forest.fit(rows);
    RandomForestClassificationModel expected = stock(forest, rows);
    assertEquals(expected.toDebugString(), model.toDebugString());
    assertEquals(expected.featureImportances(), model.featureImportances());
    assertEquals(expected.summary().accuracy(), model.summary().accuracy(), 1e-12);
    assertEquals(
        expected.binarySummary().areaUnderROC(), model.binarySummary().areaUnderROC(), 1e-3);
    assertEquals(0, model.summary().totalIterations());
    model.save(folder.resolve("saved").toString());
    TreeRows.assertSameTrees(
        expected, RandomForestClassificationModel.load(folder.resolve("saved").toString()), EXACT);
    forest.setLabelCol("many");
    assertArrayEquals(
        stock(forest, rows).summary().recallByLabel(),
        forest.fit(rows).summary().recallByLabel(),
        1e-12);
  }

  static Stream<Estimator<?>> allSix() {
    return Stream.of(
        new DecisionTreeClassifier()
            .setLabelCol("many")
            .setThresholds(new double[] {0.1, 0.4, 0.3, 0.2}),
        new DecisionTreeRegressor().setVarianceCol("variance"),
        new RandomForestClassifier().setLabelCol("many").setMaxDepth(9),
        new RandomForestRegressor(),
        new GBTClassifier().setMaxIter(5),
        new GBTRegressor().setMaxIter(5));
  }

  @ParameterizedTest
  @MethodSource("allSix")
  void transformsAreStocks(Estimator<?> estimator) {
    estimator.set("leafCol", "leaves");
    Model<?> model = estimator.fit(rows);
    List<Row> odd = new ArrayList<>(rows.select("label", "weight", "features").collectAsList());
    for (double value : new double[] {Double.NaN, Double.POSITIVE_INFINITY, -0.0, 0.5, 40}) {
      odd.add(
          RowFactory.create(
              0.0,
              1.0,
              Vectors.dense(
                  DoubleStream.generate(() -> value).limit(12 + odd.size() % 2).toArray())));
    }
    Dataset<Row> input = Sparks.frame(spark, odd, 2);
    // With fewer columns, the others are computed in other ways.
    for (String unwanted : List.of("leafCol", "rawPredictionCol", "probabilityCol")) {
      Supplier<Dataset<Row>> scored =
          () -> model.transform(input).drop("features", "label", "weight");
      List<Row> expected = Sparks.unbatched(spark, () -> scored.get().collectAsList());
      List<Row> actual = scored.get().collectAsList();
      for (int row = 0; row < expected.size(); row++) {
        assertArrayEquals(numbers(expected.get(row)), numbers(actual.get(row)), "row " + row);
      }
      assertEquals(
          model instanceof TreeEnsembleModel,
          scored.get().queryExecution().executedPlan().toString().contains("TreePrediction"));
      if (model.hasParam(unwanted)) {
        model.set(unwanted, "");
      }
    }
    Dataset<Row> narrow =
        Sparks.frame(
            spark, Collections.nCopies(300, RowFactory.create(0.0, 1.0, Vectors.dense(1))), 1);
    Throwable stocks =
        Sparks.unbatched(spark, () -> Sparks.thrownBy(() -> model.transform(narrow).collect()));
    Throwable ours = Sparks.thrownBy(() -> model.transform(narrow).collect());
    assertEquals(
        last(Sparks.describe(stocks)).split(":")[0], last(Sparks.describe(ours)).split(":")[0]);
  }

  @Test
  void aQueryThatRunsAgainHasTheLatestThresholds() {
    var model = new RandomForestClassifier().setNumTrees(5).fit(rows);
    Dataset<Row> scored =
        model.transform(rows.repartition(2).localCheckpoint()).select("prediction");
    assertTrue(scored.collectAsList().contains(RowFactory.create(1.0)));
    model.setThresholds(new double[] {1e-9, 1});
    assertEquals(Set.of(RowFactory.create(0.0)), Set.copyOf(scored.collectAsList()));
  }

  private static String last(List<String> causes) {
    return causes.get(causes.size() - 1);
  }

  private static double[] numbers(Row row) {
    return IntStream.range(0, row.size())
        .mapToObj(row::get)
        .flatMapToDouble(
            it ->
                it instanceof Vector
                    ? Arrays.stream(((Vector) it).toArray())
                    : DoubleStream.of((Double) it))
        .toArray();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "nan",
        "category",
        "bins",
        "fraction",
        "negative",
        "huge",
        "thresholds",
        "empty",
        "three"
      })
  void badInputGetsStocksException(String flaw) {
    Estimator<?> ours =
        flaw.equals("three")
            ? new GBTClassifier().setLabelCol("many")
            : new RandomForestClassifier().setMaxBins(flaw.equals("bins") ? 11 : 32);
    if (flaw.equals("thresholds")) {
      ours.set("thresholds", new double[] {0.2, 0.3, 0.5});
    }
    List<Row> all =
        new ArrayList<>(
            rows.select("label", "features").limit(flaw.equals("empty") ? 0 : 50).collectAsList());
    double[] features = new double[12];
    features[0] = flaw.equals("category") ? 3 : 0;
    features[6] = flaw.equals("nan") ? Double.NaN : 0;
    if (!all.isEmpty()) {
      all.add(
          RowFactory.create(
              Map.of("fraction", 0.5, "negative", -1.0, "huge", 100.0).getOrDefault(flaw, 0.0),
              Vectors.dense(features)));
    }
    Dataset<Row> input =
        flaw.equals("three")
            ? rows.coalesce(1)
            : spark.createDataFrame(all, rows.select("label", "features").schema()).coalesce(1);
    assertFailsAlike(() -> stockLike(ours).fit(input), () -> ours.fit(input));
  }

  @Test
  @OnOneSpark
  void tuningReadsTheRowsOnceAndFindsStocksMetrics() {
    RandomForestClassifier forest = new RandomForestClassifier().setNumTrees(5);
    ParamMap[] grid =
        new org.apache.spark.ml.tuning.ParamGridBuilder()
            .addGrid(forest.maxDepth(), new int[] {2, 4})
            .build();
    var tuner =
        new dev.firesteel.spark.CrossValidator()
            .setEstimator(forest)
            .setEstimatorParamMaps(grid)
            .setNumFolds(2)
            .setSeed(3)
            .setEvaluator(new dev.firesteel.spark.MulticlassClassificationEvaluator());
    LongAccumulator read = spark.sparkContext().longAccumulator();
    var tuned = tuner.fit(Sparks.counted(rows, read));
    assertEquals(rows.count(), read.value());
    var expected = stock(tuner.copy(ParamMap.empty()).setEstimator(stockLike(forest)), rows);
    assertArrayEquals(expected.avgMetrics(), tuned.avgMetrics(), 1e-12);
    TreeRows.assertSameTrees(expected.bestModel(), tuned.bestModel(), EXACT);
  }
}
