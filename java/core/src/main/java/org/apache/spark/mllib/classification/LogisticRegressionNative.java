package org.apache.spark.mllib.classification;

import dev.firesteel.internal.loading.NativeLibrary;

/**
 * Scores points with a binomial logistic model, in {@link dev.firesteel.ComputeContext#shared()}.
 * It needs no Spark, holds no state, and is thread-safe.
 *
 * <p>A probability is 1 / (1 + exp(-(w.x + b))). It is exactly 0 or 1 for huge and infinite
 * margins, and NaN where the margin is.
 */
public final class LogisticRegressionNative {
  /**
   * Creates a scorer.
   *
   * @throws dev.firesteel.NativeLibraryException if the native library cannot be loaded
   */
  public LogisticRegressionNative() {
    NativeLibrary.load();
  }

  /**
   * Scores one point.
   *
   * @param data the point's features, x
   * @param weights one for each feature, w
   * @param intercept b
   * @return the probability of the positive class
   * @throws IllegalArgumentException if the lengths differ
   */
  public native double predictPoint(double[] data, double[] weights, double intercept);

  /**
   * Scores many points.
   *
   * @param rowMajorRows the points, one after another
   * @param weights one for each feature; not empty
   * @param intercept added to each margin
   * @return the probability of the positive class for each point
   * @throws IllegalArgumentException if {@code rowMajorRows} is not a whole number of points
   */
  public native double[] predictPoints(double[] rowMajorRows, double[] weights, double intercept);
}
