package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.ComputeContext;
import dev.firesteel.tests.ml.Table;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.Printed;
import dev.firesteel.tests.support.Resources;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleBinaryOperator;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.function.Executable;

/** Sessions, data frames and assertions that the Spark tests share. */
final class Sparks {
  static final StructType SCHEMA =
      new StructType()
          .add("label", "double")
          .add("weight", "double")
          .add("features", SQLDataTypes.VectorType());

  private Sparks() {}

  static SparkSession.Builder on(String master) {
    return SparkSession.builder()
        .master(master)
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", 2);
  }

  /** Real executor processes, which get Firesteel as they would a user's jar. */
  static SparkSession.Builder onCluster(int executors) {
    String jars =
        String.join(
            ",",
            Stream.of(ComputeContext.class, Table.class, Sparks.class)
                .map(type -> Resources.origin(type).toString())
                .toArray(String[]::new));
    String options =
        "-XX:TieredStopAtLevel=1 -Dfiresteel.backend="
            + System.getProperty("firesteel.backend", "auto");
    return on("local-cluster[" + executors + ",2,700]")
        .config("spark.jars", jars)
        .config("spark.executor.memory", "700m")
        .config(
            "spark.executor.extraJavaOptions",
            options + " " + System.getProperty("executor.options", ""));
  }

  /** The options that let Spark into the JDK's modules. */
  static String[] moduleOptions() {
    return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(option -> option.startsWith("--add-opens"))
        .toArray(String[]::new);
  }

  static String classPathWithoutFiresteel() {
    return Arrays.stream(System.getProperty("java.class.path").split(":"))
        .filter(entry -> !entry.matches(".*/firesteel(-tests)?\\.jar"))
        .collect(Collectors.joining(":"));
  }

  static Dataset<Row> frame(
      SparkSession spark, Table table, int partitions, IntPredicate isSparse) {
    return frame(spark, rows(table, isSparse), partitions);
  }

  static List<Row> rows(Table table, IntPredicate isSparse) {
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < table.rows.length; row++) {
      Vector features = Vectors.dense(table.rows[row]);
      rows.add(
          RowFactory.create(
              table.labels[row],
              table.weights[row],
              isSparse.test(row) ? features.toSparse() : features));
    }
    return rows;
  }

  static Dataset<Row> frame(SparkSession spark, List<Row> rows, int partitions) {
    return spark.createDataFrame(
        new JavaSparkContext(spark.sparkContext()).parallelize(rows, partitions), SCHEMA);
  }

  /** Set by set. */
  static double[] coefficients(LogisticRegressionModel model) {
    return model.coefficientMatrix().transpose().toArray();
  }

  static double objective(Table table, LogisticRegressionModel model) {
    return table.objective(
        coefficients(model),
        model.interceptVector().toArray(),
        model.getRegParam(),
        model.getElasticNetParam(),
        model.getStandardization());
  }

  /** The weighted mean of a loss, which takes a row's margin and its label. */
  static double meanLoss(Table table, ToDoubleFunction<Vector> margin, DoubleBinaryOperator loss) {
    double sum = 0;
    for (int row = 0; row < table.rows.length; row++) {
      double value = margin.applyAsDouble(Vectors.dense(table.rows[row]));
      sum += table.weights[row] * loss.applyAsDouble(value, table.labels[row]);
    }
    return sum / Arrays.stream(table.weights).sum();
  }

  /** The L2 penalty on a model's coefficients. */
  static double ridge(Table table, Vector coefficients, double regParam, boolean isStandardized) {
    double[] deviations = table.deviations();
    double squares = 0;
    for (int at = 0; at < deviations.length; at++) {
      squares += Math.pow(coefficients.apply(at) * (isStandardized ? deviations[at] : 1), 2);
    }
    return regParam / 2 * squares;
  }

  static String logOf(Runnable work) {
    return Printed.toErr(work::run);
  }

  /** Runs work with one of Firesteel's settings set in the session. */
  static void with(SparkSession spark, String name, String value, Runnable work) {
    spark.conf().set("spark.firesteel." + name, value);
    try {
      work.run();
    } finally {
      spark.conf().unset("spark.firesteel." + name);
    }
  }

  /** The suite may run with the gpu back end, which forbids a fallback. */
  static void allowingFallback(SparkSession spark, Runnable work) {
    with(spark, "backend", "auto", work);
  }

  /** Runs queries with stock's own transforms and {@code Summarizer}. */
  static <T> T unbatched(SparkSession spark, Supplier<T> work) {
    spark.conf().set("spark.sql.optimizer.excludedRules", "FiresteelBatch");
    try {
      return work.get();
    } finally {
      spark.conf().unset("spark.sql.optimizer.excludedRules");
    }
  }

  /** The same rows, which are counted each time that they are read. */
  @SuppressWarnings("serial")
  static Dataset<Row> counted(Dataset<Row> rows, LongAccumulator count) {
    JavaRDD<Row> all =
        rows.javaRDD()
            .map(
                row -> {
                  count.add(1);
                  return row;
                });
    return rows.sparkSession().createDataFrame(all, rows.schema());
  }

  static Throwable thrownBy(Runnable work) {
    try {
      work.run();
      return null;
    } catch (Exception | AssertionError thrown) {
      return thrown;
    }
  }

  /** Each cause's type and message, without the numbers of tasks and columns, or stack traces. */
  static List<String> describe(Throwable thrown) {
    List<String> causes = new ArrayList<>();
    for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
      String text = cause.toString().lines().findFirst().orElseThrow();
      causes.add(text.replaceAll("(?i)(task|stage|TID|#) ?[\\d.]+", "$1"));
    }
    return causes;
  }

  static void assertFails(String cause, Executable fit) {
    Checks.assertContains(assertThrows(Exception.class, fit).getMessage(), cause);
  }
}
