package dev.firesteel.internal.jni;

import dev.firesteel.internal.ml.Passes;

/** The native solvers. They run on the calling thread, and reach the rows through passes. */
public final class NativeSolvers {
  private NativeSolvers() {}

  /** Takes a problem as a {@link Messages message}, and returns its solution as one. */
  public static native byte[] solve(long context, byte[] problem, byte[] summary, Passes passes);

  /** Turns a short array of linear predictors into means, for the family and link in a message. */
  public static native void toMeans(byte[] glm, double[] values);

  /** Returns the two-sided p-value of Student's t, or with infinite freedom that of a normal. */
  public static native double pValue(double statistic, double degreesOfFreedom);
}
