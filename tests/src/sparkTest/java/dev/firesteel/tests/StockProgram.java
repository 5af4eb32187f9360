package dev.firesteel.tests;

import java.util.Arrays;
import java.util.Locale;
import java.util.stream.Stream;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.RandomForestClassifier;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PolynomialExpansion;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.stat.Correlation;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * An MLlib program that knows nothing of Firesteel. After the master, each argument is a fit to
 * print, or a setting as {@code name=value}.
 */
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
      Stream.of(args).skip(1).forEach(argument -> obey(spark, argument));
    }
  }

  private static void obey(SparkSession spark, String argument) {
    String[] setting = argument.split("=");
    if (setting.length == 2) {
      spark.conf().set(setting[0], setting[1]);
      return;
    }
    try {
      System.out.println(fit(spark, argument));
    } catch (IllegalStateException e) {
      System.out.println(argument + " throws: " + e.getMessage());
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
      case "bounded":
        LogisticRegression bounded =
            new LogisticRegression().setLowerBoundsOnIntercepts(Vectors.dense(2)).setMaxIter(1);
        result = bounded.fit(rows).summary().objectiveHistory()[0];
        break;
      case "svm":
        result = new LinearSVC().setMaxIter(1).fit(rows).summary().objectiveHistory()[0];
        break;
      case "forest":
        result =
            new RandomForestClassifier().setNumTrees(5).fit(rows).featureImportances().apply(0);
        break;
      case "poisson":
        GeneralizedLinearRegression glm = new GeneralizedLinearRegression().setFamily("poisson");
        result = glm.fit(rows).intercept();
        break;
      case "scoring":
        Vector[] centres = new Vector[32];
        Arrays.setAll(
            centres, at -> new org.apache.spark.mllib.linalg.DenseVector(new double[] {0, at}));
        KMeansModel model =
            new KMeansModel("made", new org.apache.spark.mllib.clustering.KMeansModel(centres));
        Dataset<Row> many = spark.createDataFrame(rows.javaRDD(), rows.schema());
        Dataset<Row> sum = model.transform(many).selectExpr("sum(prediction)");
        result = sum.first().getLong(0);
        System.out.println(sum.queryExecution().executedPlan());
        break;
      case "pipeline":
        PipelineStage[] stages = {
          new StandardScaler().setInputCol("features").setOutputCol("scaled"),
          new LinearRegression().setFeaturesCol("scaled")
        };
        Transformer last = new Pipeline().setStages(stages).fit(rows).stages()[1];
        result = ((LinearRegressionModel) last).coefficients().apply(0);
        break;
      case "correlation":
        result = Correlation.corr(rows, "features").first().<Matrix>getAs(0).apply(0, 1);
        break;
      case "huber":
        result = new LinearRegression().setLoss(name).setMaxIter(1).fit(rows).numFeatures();
        break;
      case "wide":
        PolynomialExpansion powers = new PolynomialExpansion().setInputCol("features");
        Dataset<Row> wide = powers.setOutputCol("wide").setDegree(20).transform(rows);
        result = new PCA().setInputCol("wide").setK(1).fit(wide).explainedVariance().apply(0);
        break;
      default:
        result = new LinearRegression().setLoss(name).setMaxIter(1).fit(rows).summary().r2();
    }
    return String.format(Locale.ROOT, "%s gives %.8f", name, result);
  }
}
