package dev.firesteel.tests;

import java.util.Locale;
import java.util.stream.Stream;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** An MLlib program that knows nothing of Firesteel, and prints what it fits. */
final class StockProgram {
  private StockProgram() {}

  public static void main(String[] args) {
    try (SparkSession spark =
        SparkSession.builder()
            .master(args[0])
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.executor.memory", "700m")
            .getOrCreate()) {
      Stream.of(args).skip(1).forEach(name -> System.out.println(fit(spark, name)));
    }
  }

  static String fit(SparkSession spark, String name) {
    Dataset<Row> numbers =
        spark
            .range(0, 200, 1, 2)
            .selectExpr("sin(id) a", "id % 7 b", "int(sin(id) + cos(3 * id) > 0) label");
    Dataset<Row> rows =
        new VectorAssembler()
            .setInputCols(new String[] {"a", "b"})
            .setOutputCol("features")
            .transform(numbers);
    double result;
    switch (name) {
      case "logistic":
        LogisticRegression logistic = new LogisticRegression().setMaxIter(0);
        LogisticRegressionModel start =
            new LogisticRegressionModel("start", Vectors.dense(1, 2), 3);
        result = logistic.setInitialModel(start).fit(rows).coefficients().apply(1);
        break;
      case "kmeans":
        result = new KMeans().setK(3).setMaxIter(2).fit(rows).summary().trainingCost();
        break;
      case "pca":
        result = new PCA().setInputCol("features").setK(1).fit(rows).explainedVariance().apply(0);
        break;
      default:
        result = new LinearRegression().setLoss(name).setMaxIter(1).fit(rows).summary().r2();
    }
    return String.format(Locale.ROOT, "%s gives %.8f", name, result);
  }
}
