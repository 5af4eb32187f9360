package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.tests.ml.Table;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Printed;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.tools.ToolProvider;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.OneVsRest;
import org.apache.spark.ml.classification.OneVsRestModel;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The estimator inside whole programs: compiled, tuned, saved and opened. */
class WorkflowTest extends LocalSession {
  private static final Class<?> STOCK = org.apache.spark.ml.classification.LogisticRegression.class;

  @Test
  void aStockProgramNeedsOnlyItsImportChanged(@TempDir Path folder) throws Exception {
    String ours = new String(Resources.bytes("TrainOnSpark.java"), StandardCharsets.UTF_8);
    String theirs =
        ours.replace("import " + LogisticRegression.class.getName(), "import " + STOCK.getName());
    Path data = Resources.copy("data/digits.libsvm", folder.resolve("digits.libsvm"));
    String expected = compileAndRun(theirs, folder.resolve("stock"), data);
    assertContains(expected, "10 classes, objective 0.");
    String log =
        Sparks.logOf(
            () -> assertEquals(expected, compileAndRun(ours, folder.resolve("ours"), data)));
    assertContains(log, "fitted 1797 rows");
  }

  /** Compiles against the Spark that is running, which is what a user of that Spark would do. */
  private static String compileAndRun(String source, Path folder, Path data) {
    try (URLClassLoader loader =
        new URLClassLoader(new URL[] {Files.createDirectory(folder).toUri().toURL()}) {
          @Override
          public Class<?> loadClass(String name) throws ClassNotFoundException {
            return name.equals("TrainOnSpark") ? findClass(name) : super.loadClass(name);
          }
        }) {
      Path file = Files.writeString(folder.resolve("TrainOnSpark.java"), source);
      assertEquals(
          0,
          ToolProvider.getSystemJavaCompiler()
              .run(null, null, null, "-proc:none", "-nowarn", file.toString()));
      String[] arguments = {data.toString(), folder.resolve("saved").toString()};
      var main = loader.loadClass("TrainOnSpark").getMethod("main", String[].class);
      return Printed.toOut(() -> main.invoke(null, (Object) arguments));
    } catch (IOException | ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  @Test
  @OnOneSpark
  void tunedAndCombinedModelsMatchStockAndOpenWithoutOurJar(@TempDir Path folder)
      throws IOException {
    Dataset<Row> rows = Sparks.frame(spark, Table.load("iris.csv", false), 2, row -> false).cache();
    LogisticRegression estimator = new LogisticRegression().setRegParam(0.3);
    var stock = new org.apache.spark.ml.classification.LogisticRegression().setRegParam(0.3);

    CrossValidatorModel[] tuned = {null};
    String log = Sparks.logOf(() -> tuned[0] = tune(estimator, rows));
    assertEquals(
        5,
        log.lines().filter(line -> line.contains("fitted")).count(),
        "two folds of two settings, and the best");
    assertArrayEquals(tune(stock, rows).avgMetrics(), tuned[0].avgMetrics(), 1e-5);
    OneVsRestModel combined = new OneVsRest().setClassifier(estimator).setParallelism(3).fit(rows);
    assertEquals(
        predictions(new OneVsRest().setClassifier(stock).fit(rows).transform(rows)),
        predictions(combined.transform(rows)));

    tuned[0].save(folder + "/tuned");
    combined.save(folder + "/combined");
    estimator.fit(rows).save(folder + "/model");
    String output =
        new ChildJvm()
            .options(Sparks.moduleOptions())
            .options(
                "-XX:TieredStopAtLevel=1",
                "-cp",
                Sparks.classPathWithoutFiresteel(),
                WithoutOurJar.class.getName(),
                folder.toString())
            .run();
    assertContains(
        output,
        "tuned "
            + ((LogisticRegressionModel) ((PipelineModel) tuned[0].bestModel()).stages()[0])
                .interceptVector(),
        "combined " + ((LogisticRegressionModel) combined.models()[2]).coefficients(),
        "model " + estimator.fit(rows).interceptVector(),
        "no Firesteel");
    assertThrows(Exception.class, () -> LogisticRegression.load(folder + "/model"));
  }

  private static CrossValidatorModel tune(
      org.apache.spark.ml.classification.LogisticRegression estimator, Dataset<Row> rows) {
    return new CrossValidator()
        .setEstimator(new Pipeline().setStages(new PipelineStage[] {estimator}))
        .setEstimatorParamMaps(
            new ParamGridBuilder().addGrid(estimator.regParam(), new double[] {1, 0.1}).build())
        .setEvaluator(new MulticlassClassificationEvaluator().setMetricName("logLoss"))
        .setNumFolds(2)
        .setParallelism(2)
        .setSeed(1)
        .fit(rows);
  }

  private static Object predictions(Dataset<Row> scored) {
    return scored.select("prediction").collectAsList();
  }

  /** Opens the saved models in a JVM that has only Spark. */
  static final class WithoutOurJar {
    private WithoutOurJar() {}

    public static void main(String[] args) {
      try (SparkSession session =
          SparkSession.builder().master("local").config("spark.ui.enabled", false).getOrCreate()) {
        PipelineModel best =
            (PipelineModel)
                CrossValidatorModel.read().session(session).load(args[0] + "/tuned").bestModel();
        System.out.println(
            "tuned " + ((LogisticRegressionModel) best.stages()[0]).interceptVector());
        OneVsRestModel combined = OneVsRestModel.load(args[0] + "/combined");
        System.out.println(
            "combined " + ((LogisticRegressionModel) combined.models()[2]).coefficients());
        System.out.println(
            "model " + LogisticRegressionModel.load(args[0] + "/model").interceptVector());
      }
      if (WithoutOurJar.class.getResource("/dev/firesteel/spark/LogisticRegression.class")
          == null) {
        System.out.println("no Firesteel");
      }
    }
  }
}
