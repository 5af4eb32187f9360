package dev.firesteel.ml;

/** Watches a fit, on the thread that called it. An exception that it throws ends the fit. */
@FunctionalInterface
public interface ProgressListener {
  /**
   * Hears how far the fit has come.
   *
   * @param iteration 0 at the start, then the number of iterations done
   * @param objective the value being minimised, penalties included
   */
  void onIteration(int iteration, double objective);
}
