package dev.firesteel.internal.spark;

import dev.firesteel.internal.Arguments;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.plans.Planner;
import java.util.Optional;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.sql.Dataset;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Firesteel's work in place of one call of stock's on a data set.
 *
 * @param <P> the estimator or evaluator
 * @param <R> the call's result
 */
public abstract class Replacement<P extends Params, R> {
  public static final String UNKNOWN_SPARK = "this version of Spark is unknown";

  protected final P params;
  protected final Dataset<?> dataset;
  protected final Logger log;
  protected final FitSettings settings;

  /** It starts the descriptions of the jobs, and the lines of the log. */
  protected final String title;

  protected Replacement(String name, P params, Dataset<?> dataset) {
    this.params = params;
    this.dataset = Arguments.notNull(dataset, "dataset");
    log = LoggerFactory.getLogger("dev.firesteel.spark." + name);
    settings = new FitSettings(dataset.sparkSession());
    title = "Firesteel " + params.uid();
  }

  /** Says why only stock Spark can do this work, or returns null. */
  public String obstacle() {
    return null;
  }

  /** Does the work, or returns what {@link #leaveToStock} does. */
  protected abstract Optional<R> attempt();

  /** Whether the back end {@code gpu} forbids falling back, as {@code strict} always does. */
  protected boolean isBoundToGpu() {
    return false;
  }

  /** Whether stock Spark could do any better with work that has met an obstacle. */
  protected boolean mayFallBack() {
    return true;
  }

  /** Returns the result, or nothing if stock Spark must do the work. */
  public final Optional<R> run() {
    String obstacle = obstacle();
    if (obstacle != null) {
      return leaveToStock(obstacle);
    }
    try {
      Planner.install(dataset.sparkSession());
      return attempt();
    } catch (IncompatibleClassChangeError e) {
      return leaveToStock(UNKNOWN_SPARK + ": " + e);
    } catch (Exception e) {
      Throwable obstructed = Failures.obstacleIn(e);
      if (obstructed != null && prohibition() == null && mayFallBack()) {
        return leaveToStock(obstructed.getMessage());
      }
      throw e;
    }
  }

  /** Logs and reports a fallback, or throws if the settings forbid one. */
  public final Optional<R> leaveToStock(String reason) {
    String work = params instanceof Evaluator ? "evaluation" : "fit";
    Reports.fallBack(log, params.uid(), work, prohibition(), reason);
    return Optional.empty();
  }

  private String prohibition() {
    if (settings.isStrict()) {
      return Reports.STRICT;
    }
    return isBoundToGpu() && settings.isGpuOnly() ? "the back end is gpu" : null;
  }

  /** A new instance of stock's own class, with this one's identifier and parameters. */
  protected final Params stockCopy() {
    return ClassTable.forInstance(params).asStock(params);
  }

  /** Empty if the rows have no weights. */
  protected final String weightCol() {
    HasWeightCol weighted = params instanceof HasWeightCol ? (HasWeightCol) params : null;
    return weighted != null && params.isSet(weighted.weightCol()) ? weighted.getWeightCol() : "";
  }
}
