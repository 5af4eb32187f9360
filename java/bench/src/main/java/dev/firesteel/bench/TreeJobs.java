package dev.firesteel.bench;

import dev.firesteel.spark.Pipeline;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.GBTClassifier;
import org.apache.spark.ml.classification.RandomForestClassifier;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;

/**
 * Fits of trees with stock's imports, which {@link WholeJobsBenchmark} runs with the agent and
 * without. Its arguments are those of {@link WholeJobs}. A fit's result is its error on other rows.
 */
final class TreeJobs {
  private TreeJobs() {}

  public static void main(String[] args) throws IOException {
    int[] numbers = Arrays.stream(args).skip(1).mapToInt(Integer::parseInt).toArray();
    boolean isCluster = args[0].equals("trees-cluster");
    BenchSession.run(
        isCluster ? BenchSession.twoExecutors() : "local[" + numbers[0] + "]",
        numbers[0],
        spark -> {
          if (args[0].equals("trees-census")) {
            census(spark, numbers[0], numbers[2]);
          } else {
            tabular(spark, numbers[0], numbers[1], numbers[2], isCluster);
          }
        });
  }

  private static void tabular(
      SparkSession spark, int partitions, int count, int rounds, boolean isCluster) {
    Dataset<Row> rows = cache(spark, 0, count, partitions);
    Dataset<Row> heldOut = cache(spark, count, count + TabularRows.HELD_OUT, partitions);
    Stages stages = new Stages(count, TabularRows.WIDTH, rounds);
    List<Estimator<?>> estimators =
        List.of(
            new RandomForestClassifier().setNumTrees(50).setMaxDepth(10).setSeed(1),
            new GBTClassifier().setMaxIter(50).setMaxDepth(6).setSeed(1));
    for (Estimator<?> estimator : estimators) {
      String name = estimator instanceof GBTClassifier ? "GBT" : "Forest";
      AtomicReference<Transformer> model = new AtomicReference<>();
      stages.time(
          name + (isCluster ? " fit on two executors" : " fit"),
          () -> model.updateAndGet(earlier -> estimator.fit(rows)),
          fitted -> error(fitted, heldOut));
      if (!isCluster) {
        stages.time(name + " transform", () -> WholeJobs.drain(model.get(), rows, "probability"));
      }
    }
  }

  @SuppressWarnings("serial")
  private static Dataset<Row> cache(SparkSession spark, long from, long to, int partitions) {
    JavaRDD<Row> rows =
        spark
            .range(from, to, 1, partitions)
            .javaRDD()
            .map(
                number -> {
                  double[] values = new double[TabularRows.WIDTH];
                  return RowFactory.create(
                      TabularRows.draw(number, values, 0), Vectors.dense(values));
                });
    return SparkRows.cache(spark, rows);
  }

  /** The folder that {@code census} names has the two files of the Adult data set. */
  private static void census(SparkSession spark, int partitions, int rounds) {
    Function<String, Dataset<Row>> read =
        name ->
            spark
                .read()
                .option("comment", "|")
                .option("inferSchema", true)
                .option("ignoreLeadingWhiteSpace", true)
                .csv(Path.of(System.getProperty("census"), name).toString())
                .withColumn("label", functions.col("_c14").startsWith(">").cast("double"))
                .drop("_c14");
    Dataset<Row> given = read.apply("adult.data");
    String[] names = Arrays.copyOf(given.columns(), given.columns().length - 1);
    String[] texts =
        Stream.of(names)
            .filter(it -> given.schema().apply(it).dataType().equals(DataTypes.StringType))
            .toArray(String[]::new);
    UnaryOperator<String> indexed = name -> List.of(texts).contains(name) ? name + "_index" : name;
    PipelineStage[] steps = {
      new StringIndexer()
          .setInputCols(texts)
          .setOutputCols(Stream.of(texts).map(indexed).toArray(String[]::new)),
      new VectorAssembler()
          .setInputCols(Stream.of(names).map(indexed).toArray(String[]::new))
          .setOutputCol("features")
    };
    Transformer features = new Pipeline().setStages(steps).fit(given);
    Dataset<Row> rows =
        features.transform(given).select("label", "features").repartition(partitions).cache();
    Dataset<Row> heldOut = features.transform(read.apply("adult.test"));
    RandomForestClassifier forest =
        new RandomForestClassifier().setNumTrees(100).setMaxDepth(16).setMaxBins(64).setSeed(1);
    new Stages(rows.count(), names.length, rounds)
        .time("Census forest fit", () -> forest.fit(rows), fitted -> error(fitted, heldOut));
  }

  private static double error(Transformer model, Dataset<Row> rows) {
    return model.transform(rows).selectExpr("avg(double(prediction != label))").head().getDouble(0);
  }
}
