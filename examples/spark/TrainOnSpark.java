import dev.firesteel.spark.LogisticRegression;
import java.io.IOException;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * An ordinary MLlib program. Only its first import differs from the stock one.
 *
 * <p>{@code spark-submit --jars firesteel.jar --class TrainOnSpark app.jar LIBSVM_FILE SAVE_FOLDER}
 */
public final class TrainOnSpark {
  private TrainOnSpark() {}

  public static void main(String[] args) throws IOException {
    SparkSession spark = SparkSession.builder().getOrCreate();
    Dataset<Row> rows = spark.read().format("libsvm").load(args[0]);

    LogisticRegression estimator =
        new LogisticRegression().setLabelCol("label").setMaxIter(200).setRegParam(0.05);
    estimator.write().overwrite().save(args[1]);
    LogisticRegression reopened = LogisticRegression.load(args[1]).copy(ParamMap.empty());

    LogisticRegressionModel model = reopened.fit(rows);
    double[] history = model.summary().objectiveHistory();
    System.out.printf(
        "%d classes, objective %.7f, accuracy %.4f%n",
        model.numClasses(), history[history.length - 1], model.summary().accuracy());
  }
}
