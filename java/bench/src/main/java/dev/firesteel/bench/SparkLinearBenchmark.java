package dev.firesteel.bench;

import java.io.IOException;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.function.DoubleBinaryOperator;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.linalg.BLAS;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Whole fits of a linear SVM, a Poisson GLM and Huber regression, beside stock Spark on the same
 * cached rows. Each model's objective is measured here, by a loop over the rows.
 */
final class SparkLinearBenchmark {
  private static final int ROWS = 2 << 20;
  private static final int WIDTH = 256;
  private static final double SVM_PENALTY = 1e-3;

  private final int count;
  private final SparkComparison comparison;

  private SparkLinearBenchmark(SparkSession spark, int fullCount, int partitions) {
    count = Math.max(fullCount / Benchmarks.SHRINK, 1024);
    comparison =
        new SparkComparison(
            String.format(Locale.ROOT, "%,d x %d", count, WIDTH),
            cache(spark, count, partitions),
            cache(spark, 4096, 2));
  }

  static void onGpu() throws IOException {
    SparkComparison.run(16, spark -> new SparkLinearBenchmark(spark, ROWS, 16).all(35, 30, 20));
  }

  static void onCpu() throws IOException {
    SparkComparison.run(2, spark -> new SparkLinearBenchmark(spark, ROWS / 16, 2).all(4, 4, 4));
  }

  private void all(double svmTarget, double poissonTarget, double huberTarget) {
    comparison.compare(
        "LinearSVC",
        svmTarget,
        new dev.firesteel.spark.LinearSVC().setRegParam(SVM_PENALTY)::fit,
        new LinearSVC().setRegParam(SVM_PENALTY)::fit,
        this::hingeObjective);
    comparison.compare(
        "Poisson GLM",
        poissonTarget,
        new dev.firesteel.spark.GeneralizedLinearRegression().setFamily("poisson")::fit,
        new GeneralizedLinearRegression().setFamily("poisson")::fit,
        this::poissonObjective);
    comparison.compare(
        "Huber",
        huberTarget,
        new dev.firesteel.spark.LinearRegression().setLoss("huber")::fit,
        new LinearRegression().setLoss("huber")::fit,
        this::huberObjective);
  }

  private static Dataset<Row> cache(SparkSession spark, int count, int partitions) {
    Dataset<Row> rows =
        spark
            .createDataFrame(
                spark.range(0, count, 1, partitions).javaRDD().map(SparkLinearBenchmark::row),
                new StructType().add("label", "double").add("features", SQLDataTypes.VectorType()))
            .cache();
    rows.count();
    return rows;
  }

  /**
   * Each value is 0.9 of the one before it, plus noise. The label is drawn from a logistic model.
   */
  private static Row row(long id) {
    SplittableRandom random = new SplittableRandom(id * 7919 + 1);
    double[] values = new double[WIDTH];
    double margin = 0;
    for (int at = 0; at < WIDTH; at++) {
      double noise = (random.nextDouble() + random.nextDouble() + random.nextDouble() - 1.5) * 2;
      values[at] = (at == 0 ? 0 : 0.9 * values[at - 1]) + 0.44 * noise;
      margin += values[at] * (at * at % 17 - 8) * 0.02;
    }
    double label = random.nextDouble() < 1 / (1 + Math.exp(-margin)) ? 1 : 0;
    return RowFactory.create(label, Vectors.dense(values));
  }

  private Stream<Row> rows() {
    return LongStream.range(0, count).parallel().mapToObj(SparkLinearBenchmark::row);
  }

  /** The loss takes a row's margin and its label. */
  private double meanLoss(Vector coefficients, double intercept, DoubleBinaryOperator loss) {
    return rows()
        .mapToDouble(
            row ->
                loss.applyAsDouble(
                    BLAS.dot(row.getAs(1), coefficients) + intercept, row.getDouble(0)))
        .average()
        .orElseThrow();
  }

  private double hingeObjective(LinearSVCModel model) {
    double[] variances = variances();
    double squares = 0;
    for (int at = 0; at < WIDTH; at++) {
      squares += variances[at] * Math.pow(model.coefficients().apply(at), 2);
    }
    return SVM_PENALTY / 2 * squares
        + meanLoss(
            model.coefficients(),
            model.intercept(),
            (margin, label) -> Math.max(0, 1 - (2 * label - 1) * margin));
  }

  /** The mean negative log-likelihood. A label of 0 or 1 has a factorial of 1. */
  private double poissonObjective(GeneralizedLinearRegressionModel model) {
    return meanLoss(
        model.coefficients(),
        model.intercept(),
        (margin, label) -> Math.exp(margin) - label * margin);
  }

  private double huberObjective(LinearRegressionModel model) {
    double scale = model.scale();
    double epsilon = model.getEpsilon();
    return meanLoss(
        model.coefficients(),
        model.intercept(),
        (margin, label) -> {
          double error = Math.abs(label - margin) / scale;
          double clipped = Math.min(error, epsilon);
          return scale / 2 * (1 + clipped * (2 * error - clipped));
        });
  }

  /** Each feature's unbiased variance. The means are near 0, so plain sums lose no digits. */
  private double[] variances() {
    double[][] sums =
        rows()
            .collect(
                () -> new double[WIDTH][2],
                (total, row) -> {
                  double[] values = row.<Vector>getAs(1).toArray();
                  for (int at = 0; at < WIDTH; at++) {
                    total[at][0] += values[at];
                    total[at][1] += values[at] * values[at];
                  }
                },
                (total, other) -> {
                  for (int at = 0; at < WIDTH; at++) {
                    total[at][0] += other[at][0];
                    total[at][1] += other[at][1];
                  }
                });
    return Stream.of(sums)
        .mapToDouble(sum -> (sum[1] - sum[0] * sum[0] / count) / (count - 1))
        .toArray();
  }
}
