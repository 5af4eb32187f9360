package dev.firesteel.internal.jni;

import dev.firesteel.internal.ml.Passes;

/** The native solvers. They run on the calling thread, and reach the rows through passes. */
public final class NativeSolvers {
  private NativeSolvers() {}

  /** Returns the largest label plus 1, or throws if the rows cannot train a classifier. */
  public static native int classes(double[] summary);

  /**
   * Returns the coefficients, set by set, with the intercepts after them; the history; and a 1 if
   * the fit converged.
   */
  public static native double[][] fitLogistic(
      long context,
      double[] summary,
      double[] settings,
      int classes,
      boolean isMultinomial,
      double[] initialModel,
      Passes passes);

  /**
   * Returns the coefficients with the intercept after them, the history, a 1 if the fit converged,
   * and the diagonal.
   */
  public static native double[][] fitLinear(
      long context, double[] summary, double[] settings, boolean isNormal, Passes passes);

  /** Returns one array: the mean squared and absolute errors, the explained variance and r2. */
  public static native double[][] linearErrors(
      double[] summary, double[] model, boolean hasIntercept, Passes passes);

  /** Returns the components, their shares of the variance, and the means. */
  public static native double[][] fitPca(long context, double[] summary, int k, Passes passes);

  /**
   * Returns the centres, and an array of the cost, the iterations, and a 1 if the fit converged.
   */
  public static native double[][] fitKMeans(
      long context,
      double[] summary,
      int k,
      int maxIter,
      double tol,
      boolean isCosine,
      double[] centres,
      double[] rows,
      long[] states,
      int partitions,
      Passes passes);

  /** Returns one array: how many rows that have weight are nearest to each centre. */
  public static native double[][] clusterSizes(
      double[] summary, double[] centres, boolean isCosine, Passes passes);

  /** Returns one array: the nearest centre of each dense row, then of each sparse one. */
  public static native double[][] assign(
      double[] summary, double[] centres, boolean isCosine, Passes passes);
}
