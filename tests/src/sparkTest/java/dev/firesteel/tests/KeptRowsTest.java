package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.resident;
import static org.apache.spark.sql.functions.expr;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.spark.ClusteringEvaluator;
import dev.firesteel.spark.Firesteel;
import dev.firesteel.spark.FitReport;
import dev.firesteel.spark.GeneralizedLinearRegression;
import dev.firesteel.spark.KMeans;
import dev.firesteel.spark.KeptRows;
import dev.firesteel.spark.LinearRegression;
import dev.firesteel.spark.LinearSVC;
import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.spark.MaxAbsScaler;
import dev.firesteel.spark.MinMaxScaler;
import dev.firesteel.spark.MulticlassClassificationEvaluator;
import dev.firesteel.spark.PCA;
import dev.firesteel.spark.Pipeline;
import dev.firesteel.spark.StandardScaler;
import dev.firesteel.tests.ml.Table;
import dev.firesteel.tests.support.Checks;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.Classifier;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.OneVsRest;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.MinMaxScalerModel;
import org.apache.spark.ml.feature.StandardScalerModel;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Pipelines, {@code OneVsRest} and the program's own scopes, which read their rows once. */
class KeptRowsTest extends LocalSession {
  private static final int ROWS = 1500;
  private static final Table TABLE = Table.random(2, ROWS, 8, 4, 0.7);

  private Dataset<Row> plain;
  private Dataset<Row> rows;
  private LongAccumulator read;

  @BeforeEach
  void count() {
    use(Sparks.frame(spark, TABLE, 3, row -> row % 3 == 0));
  }

  private void use(Dataset<Row> source) {
    plain = source;
    read = spark.sparkContext().longAccumulator();
    rows = Sparks.counted(source, read);
  }

  private void assertReadings(int expected) {
    assertEquals((long) expected * ROWS, read.value());
  }

  private static StandardScaler scaler() {
    return new StandardScaler().setInputCol("features").setOutputCol("scaled");
  }

  /** Stock's loop fits the same stages, each of which then reads its own rows. */
  private void checkPipeline(int readings, PipelineStage... stages) {
    read.reset();
    PipelineModel model = new Pipeline().setStages(stages).fit(rows);
    assertReadings(readings);
    assertEquals(0, resident(ComputeContext.shared()));
    PipelineModel expected = new org.apache.spark.ml.Pipeline().setStages(stages).fit(plain);
    assertArrayEquals(Sample.numbers(expected), Sample.numbers(model));
  }

  @Test
  void aPipelineReadsOnceAndGivesTheBitsOfItsStagesAlone() {
    PCA pca = new PCA().setK(3).setInputCol("scaled").setOutputCol("scores");
    KMeans clusters = new KMeans().setK(5).setFeaturesCol("scores");
    checkPipeline(1, scaler().setWithMean(true), pca, clusters);
    LogisticRegression weighted =
        new LogisticRegression().setFeaturesCol("scaled").setWeightCol("weight");
    checkPipeline(1, scaler(), weighted);
    checkPipeline(1, new MinMaxScaler().setInputCol("features").setOutputCol("scaled"), weighted);
    checkPipeline(
        1,
        new PCA().setK(3).setInputCol("features").setOutputCol("scores"),
        new MaxAbsScaler().setInputCol("scores").setOutputCol("scaled"),
        new GeneralizedLinearRegression().setFeaturesCol("scaled").setOffsetCol("weight"));
  }

  @Test
  @OnOneSpark
  void aPipelineMakesNoSecondCopyOfCachedRows() {
    PipelineStage[] stages = {scaler(), new KMeans().setK(5).setFeaturesCol("scaled")};
    PipelineModel expected = new Pipeline().setStages(stages).fit(plain);
    assertTrue(FitReport.of(stages[1]).orElseThrow().usedKeptRows());
    try {
      PipelineModel model = new Pipeline().setStages(stages).fit(rows.cache());
      assertReadings(1);
      assertFalse(FitReport.of(stages[1]).orElseThrow().usedKeptRows());
      assertArrayEquals(Sample.numbers(expected), Sample.numbers(model));
    } finally {
      rows.unpersist();
    }
  }

  @Test
  @OnOneSpark
  void stocksStagesMayComeFirst() {
    VectorAssembler assembler =
        new VectorAssembler().setInputCols(new String[] {"features", "weight"}).setOutputCol("all");
    StringIndexer indexer = new StringIndexer().setInputCol("label").setOutputCol("class");
    PipelineStage[] stages = {
      indexer,
      assembler,
      scaler().setInputCol("all"),
      new LogisticRegression().setFeaturesCol("scaled").setLabelCol("class")
    };
    PipelineModel model = new Pipeline().setStages(stages).fit(rows);
    assertTrue(FitReport.of(stages[3]).orElseThrow().usedKeptRows());
    PipelineModel expected = new org.apache.spark.ml.Pipeline().setStages(stages).fit(plain);
    assertArrayEquals(Sample.numbers(expected), Sample.numbers(model));
  }

  @Test
  @OnOneSpark
  void aPipelineThatFailsFreesItsRowsAndOneWithNaNStillWorks() {
    Table odd = Table.random(2, ROWS, 8, 4, 0.7);
    odd.rows[9][1] = Double.NaN;
    use(Sparks.frame(spark, odd, 2, row -> false));
    MinMaxScaler range = new MinMaxScaler().setInputCol("features").setOutputCol("range");
    PipelineModel model = new Pipeline().setStages(new PipelineStage[] {range, scaler()}).fit(rows);
    assertEquals(
        stock(range, plain).originalMax(), ((MinMaxScalerModel) model.stages()[0]).originalMax());
    count();
    PCA tooMany = new PCA().setK(9).setInputCol("scaled");
    Pipeline failing = new Pipeline().setStages(new PipelineStage[] {scaler(), tooMany});
    assertThrows(IllegalArgumentException.class, () -> failing.fit(rows));
    assertNull(spark.sparkContext().getLocalProperty("firesteel.calls"));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void oneVsRestLoadsOnce(int parallelism) {
    // Class 2 has no rows.
    use(plain.withColumn("label", expr("int(if(label = 2, 4, label))")));
    for (Classifier<?, ?, ?> classifier :
        List.<Classifier<?, ?, ?>>of(
            new LogisticRegression().setRegParam(0.01), new LinearSVC().setMaxIter(8))) {
      OneVsRest each =
          new OneVsRest()
              .setClassifier(classifier)
              .setWeightCol("weight")
              .setParallelism(parallelism);
      try (TaskLog tasks = new TaskLog(spark)) {
        Dataset<Row> some =
            classifier instanceof LinearSVC ? rows.filter("label != 4 and label != 3") : rows;
        var models = each.fit(some).models();
        assertEquals(3, tasks.of("reading rows").size());
        assertEquals(0, resident(ComputeContext.shared()));
        for (int label = 0; label < models.length; label++) {
          Dataset<Row> binary = some.withColumn("label", expr("double(label = " + label + ")"));
          Estimator<?> alone = ((Estimator<?>) classifier).copy(ParamMap.empty());
          alone.set(alone.getParam("weightCol"), "weight");
          Results.assertNear(
              Sample.numbers(alone.fit(binary)), Sample.numbers(models[label]), 1e-6);
        }
      }
    }
  }

  @Test
  @OnOneSpark
  void oneVsRestTakesLabelsThatNameNoClassAndFollowsAScaler() {
    LogisticRegression classifier = new LogisticRegression().setRegParam(0.1).setTol(1e-9);
    Dataset<Row> odd = plain.withColumn("label", expr("if(label = 1, -0.5, label)"));
    Results.assertNear(
        Sample.numbers(new OneVsRest().setClassifier(stockLike(classifier)).fit(odd)),
        Sample.numbers(new OneVsRest().setClassifier(classifier).fit(odd)),
        1e-4);
    // It reads the labels itself, to count the classes.
    checkPipeline(2, scaler(), new OneVsRest().setClassifier(classifier).setFeaturesCol("scaled"));
  }

  /** Several kinds of fits and metrics. */
  private static List<double[]> explore(Dataset<Row> data) {
    List<double[]> found = new ArrayList<>();
    LogisticRegressionModel logistic = new LogisticRegression().setMaxIter(9).fit(data);
    KMeansModel clusters = new KMeans().setK(4).fit(data);
    StandardScalerModel scaler = scaler().fit(data);
    Dataset<Row> scaled = scaler.transform(data);
    for (Object model :
        List.of(
            logistic,
            clusters,
            new LogisticRegression().setRegParam(0.1).fit(data),
            new LinearSVC()
                .setMaxIter(2)
                .fit(
                    data.withColumn("label", expr("case when label - 1 = 1d then 1d else 0d end"))),
            new LinearRegression().setWeightCol("weight").setSolver("l-bfgs").fit(data),
            new LinearRegression()
                .setSolver("l-bfgs")
                .fit(data.withColumn("label", expr("exp(label)"))),
            new KMeans().setK(3).setFeaturesCol("scaled").fit(scaled))) {
      found.add(Sample.numbers(model));
    }
    found.add(scaler.std().toArray());
    Dataset<Row> binary = data.withColumn("label", expr("label % 2"));
    found.add(new double[] {new LinearSVC().setMaxIter(3).fit(binary).summary().areaUnderROC()});
    found.add(
        new double[] {
          new MulticlassClassificationEvaluator()
              .setMetricName("logLoss")
              .setWeightCol("weight")
              .evaluate(logistic.transform(data)),
          logistic.summary().accuracy(),
          new ClusteringEvaluator().evaluate(clusters.transform(data))
        });
    return found;
  }

  @ParameterizedTest
  @ValueSource(ints = {8, 3000})
  void aScopeReadsOnceForAllItsFitsAndMetrics(int width) {
    // Wide rows are renumbered by the first fit, and must still be read back as they were.
    Table spread =
        TABLE.map(
            row -> {
              double[] wide = new double[width];
              IntStream.range(0, 8).forEach(at -> wide[at * (width / 8)] = row[at]);
              return wide;
            });
    use(Sparks.frame(spark, spread, 3, row -> width > 8 || row % 3 == 0));
    List<double[]> expected = explore(plain);
    KeptRows kept = Firesteel.keep(rows);
    try (kept) {
      List<double[]> found = CompletableFuture.supplyAsync(() -> explore(rows)).join();
      assertReadings(1);
      IntStream.range(0, found.size())
          .forEach(at -> Results.assertNear(expected.get(at), found.get(at), 1e-13));
      assertTrue(resident(ComputeContext.shared()) > 0);
    }
    kept.close();
    new KMeans().fit(rows);
    assertReadings(2);
  }

  @Test
  void nothingElseIsReused(@TempDir Path folder) {
    String path = folder.resolve("rows").toString();
    plain.write().parquet(path);
    LinearRegression linear = new LinearRegression();
    Dataset<Row> files = spark.read().parquet(path);
    KeptRows kept = Firesteel.keep(files);
    try (kept) {
      double intercept = linear.fit(files).intercept();
      assertFalse(FitReport.of(linear).orElseThrow().usedKeptRows());
      linear.fit(files.filter("label > 0"));
      assertFalse(FitReport.of(linear).orElseThrow().usedKeptRows());

      // A fit that is refused costs the others nothing.
      assertThrows(
          Exception.class, () -> linear.fit(files.withColumn("label", expr("sqrt(-label)"))));
      plain.withColumn("label", expr("label + 10")).write().mode("overwrite").parquet(path);
      assertEquals(intercept, linear.fit(files).intercept());
      assertTrue(FitReport.of(linear).orElseThrow().usedKeptRows());
      assertEquals(intercept + 10, linear.fit(spark.read().parquet(path)).intercept(), 1e-9);

      UDF1<Double, Double> shift = label -> label + Integer.getInteger("test.shift");
      Column label = functions.udf(shift, DataTypes.DoubleType).apply(files.col("label"));
      Dataset<Row> shifted = files.withColumn("label", label);
      for (int by : new int[] {1, 2}) {
        double found =
            Checks.withProperty("test.shift", "" + by, () -> linear.fit(shifted).intercept());
        assertEquals(intercept + by, found, 1e-9);
      }
    }
  }

  @Test
  void thresholdsAndSubqueriesAreLookedAtInEachFit() {
    spark.range(9).selectExpr("double(id) k", "2.0d * id v").createOrReplaceTempView("lookup");
    Dataset<Row> lookedUp =
        plain.withColumn("y", expr("(select max(v) from lookup where k = label)"));
    LogisticRegressionModel model =
        new LogisticRegression().fit(plain.withColumn("label", expr("label % 2")));
    Dataset<Row> scored = model.transform(plain).withColumnRenamed("prediction", "y");
    LinearRegression linear = new LinearRegression().setLabelCol("y");
    double expected = linear.fit(lookedUp).intercept();
    KeptRows kept = Firesteel.keep(plain);
    try (kept) {
      assertEquals(expected, linear.fit(lookedUp).intercept());
      assertNotEquals(0, linear.fit(scored).intercept());
      model.setThreshold(1);
      assertEquals(0, linear.fit(scored).intercept());
    }
  }

  @Test
  @OnOneSpark
  void otherSettingsHaveTheirOwnRowsAndFloatsAreNotReadBack() {
    Dataset<Row> offset = Sparks.frame(spark, TABLE.offset(0, 0.1), 2, row -> false);
    Vector exact = scaler().fit(offset).mean();
    KeptRows kept = Firesteel.keep(offset);
    try (kept) {
      Sparks.with(
          spark,
          "storage",
          "f32",
          () -> {
            new KMeans().fit(offset);
            assertEquals(exact, scaler().fit(offset).mean());
          });
      KMeans clusters = new KMeans();
      clusters.fit(offset);
      assertFalse(FitReport.of(clusters).orElseThrow().usedKeptRows());
    }
  }
}
