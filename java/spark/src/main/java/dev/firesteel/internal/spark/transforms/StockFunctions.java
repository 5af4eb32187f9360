package dev.firesteel.internal.spark.transforms;

import dev.firesteel.internal.spark.dataset.FitSettings;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.sql.SparkSession;

/** Recognises the functions that MLlib's models put into a query. */
public final class StockFunctions {
  private StockFunctions() {}

  /** Returns null unless Firesteel has a quicker way to compute a function of a vector. */
  public static Transform transformOf(Object function, SparkSession session) {
    Closure closure = Closure.of(function);
    Transform transform = closure == null ? null : recognise(closure);
    if (function instanceof TreeFunction && ((TreeFunction) function).isWorthBatching()) {
      transform = new TreePrediction((TreeFunction) function);
    }
    return transform == null ? null : transform.standingFor(function, new FitSettings(session));
  }

  private static Transform recognise(Closure closure) {
    switch (closure.owner()) {
      case "PredictionModel":
      case "ClassificationModel":
      case "ProbabilisticClassificationModel":
      case "GeneralizedLinearRegressionModel":
        return LinearPrediction.of(closure);
      case "KMeansModel":
        KMeansModel clusters = closure.captured(0, KMeansModel.class);
        return clusters != null && closure.calls("predict") ? NearestCentre.of(clusters) : null;
      case "PCAModel":
        DenseMatrix components = closure.captured(0, DenseMatrix.class);
        boolean suits = components != null && components.values().length <= Transform.MOST_TERMS;
        return suits && closure.calls("multiply") ? new Projection(components) : null;
      case "StandardScalerModel$":
        return scaling(closure);
      default:
        return null;
    }
  }

  /** The models of {@code MaxAbsScaler} and {@code RobustScaler} use these functions too. */
  private static Transform scaling(Closure closure) {
    double[] first = closure.captured(0, double[].class);
    if (closure.calls("transformWithBoth")) {
      return new Scaling(first, closure.captured(1, double[].class));
    } else if (closure.calls("transformWithShift")) {
      return new Scaling(first, null);
    }
    return closure.calls("transformDenseWithScale") ? new Scaling(null, first) : null;
  }
}
