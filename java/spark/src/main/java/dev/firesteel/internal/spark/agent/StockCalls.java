package dev.firesteel.internal.spark.agent;

import dev.firesteel.internal.spark.ClassTable;
import dev.firesteel.internal.spark.Rehearsal;
import dev.firesteel.internal.spark.Replacement;
import dev.firesteel.internal.spark.Versions;
import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.CorrelationFit;
import dev.firesteel.internal.spark.metrics.Evaluation;
import dev.firesteel.internal.spark.plans.Planner;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.ExperimentalMethods;

/** What stock's methods call first, once the agent has patched them. */
public final class StockCalls {
  private StockCalls() {}

  /** Returns the method's result, or null to let stock's own code run. */
  public static Object replace(Object instance, Object rows) {
    Replacement<?, ?> replacement = replacement(instance, rows);
    return replacement == null ? null : replacement.run().orElse(null);
  }

  /** The same for an evaluator's method of this name. */
  public static Object getMetrics(Object evaluator, Object rows) {
    Replacement<?, ?> replacement = replacement(evaluator, rows);
    return replacement == null ? null : ((Evaluation<?>) replacement).allMetrics();
  }

  /** The same for {@code Correlation.corr}. */
  public static Object corr(Object module, Object rows, Object column, Object method) {
    if (rows == null || column == null || Rehearsal.isOf(module) || !"pearson".equals(method)) {
      return null;
    }
    Dataset<?> dataset = (Dataset<?>) rows;
    Replacement<?, ?> replacement = admitted(new CorrelationFit(dataset, (String) column), dataset);
    return replacement == null ? null : replacement.run().orElse(null);
  }

  /** A new session's {@code ExperimentalMethods} call this last. */
  public static void extend(Object methods) {
    if (Versions.IS_KNOWN) {
      Planner.install((ExperimentalMethods) methods);
      HeadStart.loadLibrary();
    }
  }

  private static Replacement<?, ?> replacement(Object instance, Object rows) {
    ClassTable.Entry entry = ClassTable.forInstance(instance);
    // Firesteel's own classes reach stock's code only when they have left their work to it.
    if (rows == null || Rehearsal.isOf(instance) || entry.isOwn(instance)) {
      return null;
    }
    return admitted(entry.replace(instance, (Dataset<?>) rows), (Dataset<?>) rows);
  }

  private static Replacement<?, ?> admitted(Replacement<?, ?> replacement, Dataset<?> dataset) {
    if (!Versions.IS_KNOWN) {
      replacement.leaveToStock("the agent does not know Spark " + Versions.OF_SPARK);
      return null;
    }
    ExecutorJar.send(dataset.sparkSession());
    return replacement;
  }
}
