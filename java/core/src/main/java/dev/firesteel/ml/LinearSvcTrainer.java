package dev.firesteel.ml;

import dev.firesteel.internal.ml.SvcProblem;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;

/**
 * Fits a linear support vector classifier, with the hinge loss, the L2 penalty, the setting names
 * and the defaults of Spark's MLlib. Labels are 0 and 1.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 */
public final class LinearSvcTrainer {
  private final Settings settings;

  /** Makes a trainer with the default settings. */
  public LinearSvcTrainer() {
    this(new Settings());
  }

  private LinearSvcTrainer(Settings settings) {
    this.settings = settings;
  }

  /**
   * Sets the strength of the penalty on the coefficients. The default is 0.
   *
   * @param regParam finite and not negative
   * @return a trainer with this setting
   */
  public LinearSvcTrainer withRegParam(double regParam) {
    return new LinearSvcTrainer(settings.withRegParam(regParam));
  }

  /**
   * Limits the iterations. The default is 100.
   *
   * @param maxIter not negative
   * @return a trainer with this setting
   */
  public LinearSvcTrainer withMaxIter(int maxIter) {
    return new LinearSvcTrainer(settings.withMaxIter(maxIter));
  }

  /**
   * Sets the tolerance. A fit has converged once its objective is estimated to be within this share
   * of the least possible. The default is 1e-6.
   *
   * @param tol not negative
   * @return a trainer with this setting
   */
  public LinearSvcTrainer withTol(double tol) {
    return new LinearSvcTrainer(settings.withTol(tol));
  }

  /**
   * Sets whether the model has an intercept. The default is true.
   *
   * @param fitIntercept false to hold it at 0
   * @return a trainer with this setting
   */
  public LinearSvcTrainer withFitIntercept(boolean fitIntercept) {
    return new LinearSvcTrainer(settings.withFitIntercept(fitIntercept));
  }

  /**
   * Sets whether a coefficient's penalty is scaled by its feature's standard deviation. The model
   * is on the features' own scale either way. The default is true.
   *
   * @param standardization false to penalise the coefficients as they are
   * @return a trainer with this setting
   */
  public LinearSvcTrainer withStandardization(boolean standardization) {
    return new LinearSvcTrainer(settings.withStandardization(standardization));
  }

  /**
   * Sets who hears of each iteration.
   *
   * @param progressListener the listener
   * @return a trainer with this setting
   */
  public LinearSvcTrainer withProgressListener(ProgressListener progressListener) {
    return new LinearSvcTrainer(settings.withProgressListener(progressListener));
  }

  /**
   * Sets a way to stop a fit, besides interrupting its thread.
   *
   * @param cancellation asked at least once in each iteration; true stops the fit
   * @return a trainer with this setting
   */
  public LinearSvcTrainer withCancellation(BooleanSupplier cancellation) {
    return new LinearSvcTrainer(settings.withCancellation(cancellation));
  }

  /**
   * Fits a model. The same rows, settings and device give the same model on every run.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the set has offsets, no labels, a label other than 0 and 1,
   *     or no weight in class 1
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public LinearSvcModel fit(TrainingSet set) {
    SvcProblem.Solution solution =
        settings
            .fitter()
            .solve(set, rows -> new SvcProblem(rows.labelledSummary(), settings.regression(), 0));
    return new LinearSvcModel(
        solution.coefficients, solution.intercept, solution.history, solution.converged);
  }
}
