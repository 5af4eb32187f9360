package dev.firesteel.internal.spark.matrices;

import dev.firesteel.internal.spark.Failures;
import dev.firesteel.internal.spark.Replacement;
import dev.firesteel.internal.spark.Reports;
import dev.firesteel.internal.spark.Versions;
import dev.firesteel.internal.spark.dataset.FitSettings;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.ml.util.Identifiable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One call on a distributed matrix, which knows how to fall back. */
public final class MatrixCall {
  final FitSettings settings;
  final String uid;
  final Logger log = LoggerFactory.getLogger("dev.firesteel.spark.Matrices");

  /** The name starts the call's identifier, as an estimator's starts its own. */
  public MatrixCall(String name, SparkContext spark) {
    settings = FitSettings.of(spark);
    uid = Identifiable.randomUID(name);
  }

  /** Returns the work's result, or null if stock Spark must do it. */
  public <T> T run(Function<MatrixCall, T> work) {
    if (!Versions.IS_KNOWN) {
      return leaveToStock("the agent does not know Spark " + Versions.OF_SPARK);
    }
    try {
      settings.check();
      return work.apply(this);
    } catch (IncompatibleClassChangeError e) {
      return leaveToStock(Replacement.UNKNOWN_SPARK + ": " + e);
    } catch (Exception e) {
      Throwable obstacle = Failures.obstacleIn(e);
      if (obstacle == null) {
        throw e;
      }
      return leaveToStock(obstacle.getMessage());
    }
  }

  private <T> T leaveToStock(String reason) {
    Reports.fallBack(
        log, uid, "matrix operation", settings.isStrict() ? Reports.STRICT : null, reason);
    return null;
  }
}
