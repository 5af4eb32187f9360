package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.NativeRows;

/** How the native solver reaches the rows. An exception from any method ends the fit. */
public interface Passes {
  /** Returns the answer over all rows. See {@link NativeRows#sums} for how answers merge. */
  double[] ask(double[] question);

  /** Hears the objective at the start, as iteration 0, and after each iteration. */
  void report(int iteration, double objective);

  /** Throws if the fit has been cancelled. Long work between passes calls this. */
  void poll();
}
