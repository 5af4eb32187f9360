package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativeContext;
import dev.firesteel.internal.loading.NativeLibrary;
import dev.firesteel.internal.spark.Internals;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.SparkEnv;
import org.apache.spark.ml.util.DatasetUtils$;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.columnar.InMemoryRelation;
import org.apache.spark.sql.execution.datasources.HadoopFsRelation;
import org.apache.spark.sql.execution.datasources.InMemoryFileIndex;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.sources.BaseRelation;
import org.slf4j.LoggerFactory;

/**
 * Work that a JVM's first fit would wait for, done on other threads while Spark plans and reads.
 * The fit does whatever is left of it, and so learns of any failure by itself.
 */
public final class HeadStart {
  /** Rows of this size go to a GPU, in however many partitions they are. */
  private static final long LARGE_BYTES = 128 << 20;

  private static final AtomicBoolean HAS_STARTED_GPU = new AtomicBoolean();
  private static final AtomicBoolean HAS_STARTED_REFLECTION = new AtomicBoolean();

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
   * A model's summary holds its transform of the rows. Making the first SQL function of a vector
   * starts Scala's reflection, which takes longer than many a solver, so this makes one.
   */
  static void startReflection() {
    once(HAS_STARTED_REFLECTION, () -> DatasetUtils$.MODULE$.checkNonNanVectors("features"));
  }

  /** Only caches and files are asked, since another source's estimate may be slow, or may throw. */
  private static boolean isKnownToBeLarge(LogicalPlan plan) {
    double unknown = plan.conf().defaultSizeInBytes();
    return plan.maxRows().isEmpty()
        && Internals.<LogicalPlan>list(Internals.invoke(plan, "collectLeaves")).stream()
            .filter(leaf -> leaf instanceof InMemoryRelation || readsFiles(leaf))
            .mapToDouble(leaf -> leaf.stats().sizeInBytes().doubleValue())
            .anyMatch(bytes -> bytes >= LARGE_BYTES && bytes < unknown);
  }

  /** Other indexes of files, such as those of table formats, may not have listed them yet. */
  private static boolean readsFiles(LogicalPlan leaf) {
    BaseRelation relation =
        leaf instanceof LogicalRelation ? ((LogicalRelation) leaf).relation() : null;
    return relation instanceof HadoopFsRelation
        && ((HadoopFsRelation) relation).location() instanceof InMemoryFileIndex;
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
