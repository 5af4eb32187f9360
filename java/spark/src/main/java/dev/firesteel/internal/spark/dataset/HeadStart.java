package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativeContext;
import dev.firesteel.internal.loading.NativeLibrary;
import dev.firesteel.internal.spark.Internals;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.SparkEnv;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.types.StructType;
import org.slf4j.LoggerFactory;

/**
 * Work that a JVM's first fit would wait for, done on other threads while Spark plans and reads.
 * The fit does whatever is left of it, and so learns of any failure by itself.
 */
public final class HeadStart {
  /** Rows of this size go to a GPU, in however many partitions they are. */
  private static final long LARGE_BYTES = 128 << 20;

  private static final AtomicBoolean HAS_STARTED_GPU = new AtomicBoolean();
  private static final AtomicBoolean HAS_LOADED_TRANSFORM = new AtomicBoolean();

  private HeadStart() {}

  /** Loads the native library, unless Spark has yet to say which folder that may go through. */
  public static void loadLibrary() {
    if (SparkEnv.get() != null) {
      NativeLibrary.startLoading();
    }
  }

  /** Starts a GPU if this JVM is likely to keep an optimized plan's rows on one. */
  static void startGpu(SparkSession session, LogicalPlan plan, FitSettings settings) {
    if (!HAS_STARTED_GPU.get()
        && session.sparkContext().isLocal()
        && (settings.isGpuOnly() || isKnownToBeLarge(plan))) {
      once(
          HAS_STARTED_GPU,
          () -> {
            try (FitContexts.Hold hold = settings.holdContext()) {
              NativeContext.startGpu(hold.context());
            }
          });
    }
  }

  /**
   * A model's summary holds its transform of the rows. The first transform of any model starts
   * Scala's reflection, which takes longer than many a solver.
   */
  static void loadTransform(SparkSession session) {
    once(
        HAS_LOADED_TRANSFORM,
        () -> {
          StructType schema = new StructType().add("features", SQLDataTypes.VectorType());
          new LogisticRegressionModel("none", Vectors.zeros(1), 0)
              .transform(session.createDataFrame(List.<Row>of(), schema));
        });
  }

  /** Only the sources' sizes are used, since Spark's guess for a join is their product. */
  private static boolean isKnownToBeLarge(LogicalPlan plan) {
    double unknown = plan.conf().defaultSizeInBytes();
    try {
      return Internals.<LogicalPlan>list(Internals.invoke(plan, "collectLeaves")).stream()
          .mapToDouble(leaf -> leaf.stats().sizeInBytes().doubleValue())
          .anyMatch(bytes -> bytes >= LARGE_BYTES && bytes < unknown);
    } catch (RuntimeException hasNoStatistics) {
      return false;
    }
  }

  private static void once(AtomicBoolean hasRun, Runnable work) {
    if (!hasRun.getAndSet(true)) {
      Thread thread = new Thread(work, "firesteel-head-start");
      thread.setUncaughtExceptionHandler(
          (any, failure) ->
              LoggerFactory.getLogger(HeadStart.class).debug("A head start failed", failure));
      thread.setDaemon(true);
      thread.start();
    }
  }
}
