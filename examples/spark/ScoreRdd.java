import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.mllib.classification.LogisticRegressionNative;
import org.apache.spark.sql.SparkSession;

/**
 * Scores an RDD on its executors, a batch of rows to each native call.
 *
 * <p>{@code spark-submit --jars firesteel.jar --class ScoreRdd app.jar}
 */
public final class ScoreRdd {
  private static final int BATCH_ROWS = 4096;

  private ScoreRdd() {}

  public static void main(String[] args) {
    JavaSparkContext spark =
        new JavaSparkContext(SparkSession.builder().getOrCreate().sparkContext());
    JavaRDD<double[]> rows = spark.parallelize(List.of(new double[] {4, 3}, new double[] {0, 1}));
    System.out.println(score(rows, new double[] {0.5, -1}, 1).collect()); // [0.5, 0.5]
  }

  /** Returns each row's probability, in the rows' order. */
  public static JavaRDD<Double> score(JavaRDD<double[]> rows, double[] weights, double intercept) {
    return rows.mapPartitions(
            partition -> {
              // The scorer is made on the executor, which loads the native library from the jar.
              LogisticRegressionNative scorer = new LogisticRegressionNative();
              return Stream.generate(() -> nextBatch(partition))
                  .takeWhile(batch -> batch.length > 0)
                  .map(batch -> scorer.predictPoints(batch, weights, intercept))
                  .iterator();
            })
        .flatMap(probabilities -> DoubleStream.of(probabilities).iterator());
  }

  private static double[] nextBatch(Iterator<double[]> rows) {
    List<double[]> batch = new ArrayList<>();
    while (batch.size() < BATCH_ROWS && rows.hasNext()) {
      batch.add(rows.next());
    }
    return batch.stream().flatMapToDouble(Arrays::stream).toArray();
  }
}
