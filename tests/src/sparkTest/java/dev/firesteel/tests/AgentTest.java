package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** An unchanged program, in a JVM that has the jar only as its agent. */
class AgentTest extends LocalSession {
  private static String runWithAgent(String firstOnClassPath, String... arguments) {
    return new ChildJvm()
        .backend("auto")
        .options(Sparks.moduleOptions())
        .options(
            "-XX:TieredStopAtLevel=1",
            "-javaagent:" + ChildJvm.JAR,
            "-Dspark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1 "
                + System.getProperty("executor.options", ""))
        .options(
            "-cp",
            firstOnClassPath + ":" + Sparks.classPathWithoutFiresteel(),
            StockProgram.class.getName())
        .options(arguments)
        .run();
  }

  @Test
  void everyEstimatorIsReplacedAndTheExecutorsGetTheJar(@TempDir Path empty) {
    String[] arguments = {
      "local-cluster[1,2,700]",
      "scoring",
      "pipeline",
      "correlation",
      "logistic",
      "kmeans",
      "pca",
      "squaredError",
      "huber",
      "bounded",
      "svm",
      "poisson",
      "forest",
      "spark.firesteel.backend=cpu",
      "spark.firesteel.hostMemoryLimit=1m",
      "wide"
    };
    String output = runWithAgent(empty.toString(), arguments);
    Stream.of(arguments)
        .skip(1)
        .filter(argument -> !argument.contains("="))
        .forEach(name -> assertContains(output, StockProgram.fit(spark, name)));
    assertContains(
        output,
        "agent replaced org.apache.spark.ml.classification.LogisticRegression.train",
        "agent replaced org.apache.spark.ml.regression.LinearRegression.train",
        "agent replaced org.apache.spark.ml.clustering.KMeans.fit",
        "agent replaced org.apache.spark.ml.feature.PCA.fit",
        "agent replaced org.apache.spark.ml.classification.LinearSVC.train",
        "agent replaced org.apache.spark.ml.regression.GeneralizedLinearRegression.train",
        "FiresteelBatch NearestCentre",
        "reading kept rows",
        "to stock Spark, because",
        "hostMemoryLimit is 1048576 bytes");
    assertEquals(
        12, output.lines().filter(line -> line.contains("fitted 200 rows")).count(), output);
  }

  private static void checkMatrices(String master) {
    String output =
        new ChildJvm()
            .options(Sparks.moduleOptions())
            .options("-XX:TieredStopAtLevel=1", "-javaagent:" + ChildJvm.JAR)
            .options(
                "-cp",
                System.getProperty("java.class.path"),
                MatricesProgram.class.getName(),
                master)
            .run();
    assertContains(output, "all matrices are right", "multiplies blocks", "multiplies rows");
    assertEquals(
        2, output.lines().filter(line -> line.contains("Firesteel leaves")).count(), output);
  }

  @Test
  void distributedMatricesAreRight() {
    checkMatrices("local[2]");
  }

  @Test
  @OnOneSpark
  void distributedMatricesAreRightOnExecutorsThatHaveNoAgent() {
    checkMatrices("local-cluster[2,1,700]");
  }

  @Test
  @OnOneSpark
  void anUnknownSparkIsLeftAlone(@TempDir Path folder) throws IOException {
    String file = "spark-version-info.properties";
    Files.writeString(
        folder.resolve(file),
        new String(Resources.bytes(file), StandardCharsets.UTF_8)
            .replaceFirst("version=.*", "version=9.0.0"));
    String output =
        runWithAgent(folder.toString(), "local[2]", "pca", "spark.firesteel.backend=gpu", "kmeans");
    assertContains(
        output, "because the agent does not know Spark 9.0.0", StockProgram.fit(spark, "pca"));
    assertContains(
        output, "kmeans throws: the back end is gpu, but only stock Spark can do this fit");
    assertFalse(output.contains("fitted"), output);
  }

  @Test
  @OnOneSpark
  void aSparkWithoutMllibRunsItsQueries() {
    String classPath = Sparks.classPathWithoutFiresteel().replaceAll("[^:]*/spark-mllib[^:/]*", "");
    ChildJvm child =
        new ChildJvm()
            .options(Sparks.moduleOptions())
            .options("-XX:TieredStopAtLevel=1", "-javaagent:" + ChildJvm.JAR)
            .options("-cp", classPath, SqlProgram.class.getName());
    assertContains(child.run(), "the sum is 999000");
  }

  @Test
  void withoutSparkItDoesNothing() {
    assertContains(new ChildJvm().options("-javaagent:" + ChildJvm.JAR).info(), "Back end");
  }
}
