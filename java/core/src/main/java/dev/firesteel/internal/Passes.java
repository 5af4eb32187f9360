package dev.firesteel.internal;

/** How the native solver reaches the rows. An exception from either method ends the fit. */
public interface Passes {
  /** Returns the sums over all rows at a point. Both are opaque, but sums can be added. */
  double[] sum(double[] point);

  /** Hears the objective at the start, as iteration 0, and after each iteration. */
  void report(int iteration, double objective);
}
