package dev.firesteel.bench;

import java.io.IOException;
import java.util.Arrays;
import java.util.SplittableRandom;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.ClusteringEvaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * A program with stock's imports, which {@link WholeJobsBenchmark} runs with the agent and without.
 * It prints each stage's name, rows, seconds and result. Its arguments are the job, the cores, the
 * rows, and how often to repeat each stage.
 */
final class WholeJobs {
  private static final int WIDTH = 256;

  private final Dataset<Row> rows;
  private final int rowCount;
  private final Stages stages;

  @SuppressWarnings("serial")
  private WholeJobs(SparkSession spark, int partitions, int count, int rounds) {
    StructType schema =
        new StructType().add("label", "double").add("features", SQLDataTypes.VectorType());
    JavaRDD<Row> all = spark.range(0, count, 1, partitions).javaRDD().map(WholeJobs::row);
    rows = spark.createDataFrame(all, schema).cache();
    rows.count();
    rowCount = count;
    stages = new Stages(count, WIDTH, rounds);
  }

  public static void main(String[] args) throws IOException {
    int[] numbers = Arrays.stream(args).skip(1).mapToInt(Integer::parseInt).toArray();
    BenchSession.run(
        "local[" + numbers[0] + "]",
        numbers[0],
        spark -> {
          WholeJobs jobs = new WholeJobs(spark, numbers[0], numbers[1], numbers[2]);
          if (args[0].equals("tuning")) {
            jobs.tune();
          } else if (args[0].equals("svd")) {
            jobs.decompose();
          } else {
            jobs.score();
          }
        });
  }

  /** Each value is 0.9 of the one before it plus noise, and the label is a logistic model's. */
  static Row row(long number) {
    SplittableRandom random = new SplittableRandom(7919 * number + 1);
    double[] values = new double[WIDTH];
    double margin = 0;
    for (int at = 0; at < WIDTH; at++) {
      double noise = 2 * (random.nextDouble() + random.nextDouble() + random.nextDouble() - 1.5);
      values[at] = 0.9 * values[Math.max(at - 1, 0)] + 0.44 * noise;
      margin += values[at] * (at * at % 17 - 8) * 0.02;
    }
    double label = random.nextDouble() < 1 / (1 + Math.exp(-margin)) ? 1 : 0;
    return RowFactory.create(label, Vectors.dense(values));
  }

  private void tune() {
    LogisticRegression logistic = new LogisticRegression();
    ParamGridBuilder grid =
        new ParamGridBuilder()
            .addGrid(logistic.regParam(), new double[] {1e-1, 1e-2, 1e-3, 1e-4})
            .addGrid(logistic.elasticNetParam(), new double[] {0, 0.5});
    CrossValidator tuner =
        new CrossValidator()
            .setEstimator(logistic)
            .setEstimatorParamMaps(grid.build())
            .setEvaluator(new BinaryClassificationEvaluator())
            .setParallelism(4)
            .setSeed(1);
    stages.time(
        "CrossValidator, 3 folds, 8 settings",
        () -> Arrays.stream(tuner.fit(rows).avgMetrics()).max().orElseThrow());
  }

  @SuppressWarnings("serial")
  private void decompose() {
    RowMatrix matrix =
        new RowMatrix(
            rows.javaRDD()
                .map(row -> org.apache.spark.mllib.linalg.Vectors.fromML(row.getAs(1)))
                .rdd());
    stages.time("RowMatrix.computeSVD(32)", () -> matrix.computeSVD(32, false, 1e-9).s().apply(31));
  }

  private void score() {
    LogisticRegression logistic = new LogisticRegression().setRegParam(1e-4);
    stages.time(
        "Logistic fit, transform and areaUnderROC",
        () -> new BinaryClassificationEvaluator().evaluate(logistic.fit(rows).transform(rows)));
    Transformer classifier = logistic.fit(rows);
    // The fit is not timed, and stock's would take minutes from its default start.
    KMeansModel clusters =
        new KMeans().setK(100).setInitMode("random").setMaxIter(2).setSeed(1).fit(rows);
    Transformer components = new PCA().setK(32).setInputCol("features").setOutputCol("p").fit(rows);
    StandardScaler scaler = new StandardScaler().setInputCol("features").setOutputCol("s");
    double seconds =
        stages.time(
                "Logistic transform", () -> drain(classifier, rows, "probability", "prediction"))
            + stages.time(
                "Logistic transform and areaUnderROC",
                () -> new BinaryClassificationEvaluator().evaluate(classifier.transform(rows)))
            + stages.time(
                "Logistic transform and f1",
                () -> new MulticlassClassificationEvaluator().evaluate(classifier.transform(rows)))
            + stages.time("k-means transform, k = 100", () -> drain(clusters, rows, "prediction"))
            + stages.time(
                "k-means transform and silhouette",
                () -> new ClusteringEvaluator().evaluate(clusters.transform(rows)))
            + stages.time("StandardScaler fit", () -> scaler.fit(rows).std().apply(WIDTH - 1))
            + stages.time("PCA transform, k = 32", () -> drain(components, rows, "p"));
    stages.print("The seven stages above", seconds, Double.NaN);
    PipelineStage[] steps = {
      scaler.setWithMean(true),
      new PCA().setK(32).setInputCol("s").setOutputCol("p"),
      new KMeans().setK(20).setSeed(1).setFeaturesCol("p")
    };
    stages.time(
        "Pipeline of scaler, PCA and k-means",
        () -> {
          Transformer last = new Pipeline().setStages(steps).fit(rows).stages()[2];
          return ((KMeansModel) last).summary().trainingCost() / rowCount;
        });
  }

  /** Computes some columns, and has no result. */
  static double drain(Transformer model, Dataset<Row> input, String... columns) {
    model.transform(input).selectExpr(columns).write().format("noop").mode("overwrite").save();
    return Double.NaN;
  }
}
