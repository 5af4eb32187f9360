package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;

import dev.firesteel.internal.spark.Internals;
import dev.firesteel.spark.LogisticRegression;
import java.lang.reflect.Field;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.api.java.UDF1;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A partition that is lost, and gives other rows when it is read again. */
class ChangedRowsTest extends LocalSession {
  private static final AtomicInteger READINGS = new AtomicInteger();

  /** Stands in for the loss of an executor, which one JVM cannot have. */
  private static void loseRowsBefore(String job) throws ReflectiveOperationException {
    Class<?> type = Class.forName("dev.firesteel.internal.spark.dataset.PartitionCache");
    Field all = type.getDeclaredField("ALL");
    all.setAccessible(true);
    for (Object cache : ((Map<?, ?>) all.get(null)).values()) {
      if (job.endsWith(": solving")) {
        Internals.call(Internals.method(type, "drop", int.class), cache, 0);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"nothing", "a middle value", "an index", "two signs"})
  @OnOneSpark
  void anyChangeToOneRowIsNoticed(String change) {
    READINGS.set(0);
    UDF1<Long, Vector> features =
        id -> {
          int[] indices = IntStream.range(0, 20).map(index -> 2 * index).toArray();
          double[] values = new Random(id).doubles(20).toArray();
          if (id == 1234 && READINGS.getAndIncrement() > 0) {
            values[9] = change.equals("a middle value") ? Math.nextUp(values[9]) : values[9];
            indices[9] += change.equals("an index") ? 1 : 0;
            values[4] *= change.equals("two signs") ? -1 : 1;
            values[8] *= change.equals("two signs") ? -1 : 1;
          }
          return change.equals("an index")
              ? Vectors.sparse(40, indices, values)
              : Vectors.dense(values);
        };
    Dataset<Row> rows =
        spark
            .range(0, 4000, 1, 1)
            .select(
                col("id").mod(2).as("label"),
                udf(features, SQLDataTypes.VectorType()).apply(col("id")).as("features"));
    LogisticRegression estimator = new LogisticRegression().setMaxIter(2);
    Runnable fit =
        () -> BeforeJobs.run(spark, ChangedRowsTest::loseRowsBefore, () -> estimator.fit(rows));
    assertContains(
        Sparks.logOf(() -> Sparks.allowingFallback(spark, fit)),
        change.equals("nothing")
            ? "1 later readings"
            : "to stock Spark, because partition 0 gave other rows");
  }
}
