package dev.firesteel.internal;

/** The natives behind logistic regression. */
public final class NativeLogistic {
  private NativeLogistic() {}

  /** Returns the largest label plus 1, or throws if the rows cannot train a classifier. */
  public static native int classes(double[] summary);

  /** Counts a point's coefficients, which is about how many sums a pass returns. */
  public static int coefficients(double[] point) {
    return (int) (point[0] * point[1]);
  }

  /** Sums the loss and gradient of each partition, and adds those in order. */
  public static native double[] sum(long[] rows, double[] point, int threads);

  /** Returns the sums of each partition, one after another. */
  public static native double[] sumApart(long[] rows, double[] point, int threads);

  /** Returns the coefficients, set by set, then the intercepts, then the objective's history. */
  static native double[] fit(
      long context,
      double[] summary,
      int classes,
      boolean isMultinomial,
      double regParam,
      double elasticNetParam,
      int maxIter,
      double tol,
      boolean fitIntercept,
      boolean standardization,
      double[] initialModel,
      Passes passes);
}
