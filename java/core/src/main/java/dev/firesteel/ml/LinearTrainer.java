package dev.firesteel.ml;

import dev.firesteel.internal.ml.HuberProblem;
import dev.firesteel.internal.ml.LinearProblem;
import dev.firesteel.internal.ml.Problem;
import dev.firesteel.internal.ml.RowSummary;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;

/**
 * Fits weighted least squares, ridge, lasso, elastic net and Huber regression, with the objective,
 * the setting names and the defaults of Spark's MLlib.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 */
public final class LinearTrainer {
  private final Settings settings;
  private final String solver;
  private final boolean isHuber;
  private final double epsilon;

  /** Makes a trainer with the default settings. */
  public LinearTrainer() {
    this(new Settings(), "auto", false, 1.35);
  }

  private LinearTrainer(Settings settings, String solver, boolean isHuber, double epsilon) {
    this.settings = settings;
    this.solver = solver;
    this.isHuber = isHuber;
    this.epsilon = epsilon;
  }

  /**
   * Sets the strength of the penalty on the coefficients. The default is 0.
   *
   * @param regParam finite and not negative
   * @return a trainer with this setting
   */
  public LinearTrainer withRegParam(double regParam) {
    return with(settings.withRegParam(regParam));
  }

  /**
   * Sets the share of the penalty that is L1; the rest is L2. The default is 0.
   *
   * @param elasticNetParam from 0 to 1
   * @return a trainer with this setting
   */
  public LinearTrainer withElasticNetParam(double elasticNetParam) {
    return with(settings.withElasticNetParam(elasticNetParam));
  }

  /**
   * Limits the iterations. The default is 100.
   *
   * @param maxIter not negative
   * @return a trainer with this setting
   */
  public LinearTrainer withMaxIter(int maxIter) {
    return with(settings.withMaxIter(maxIter));
  }

  /**
   * Sets the tolerance. A fit has converged once the gradient's norm is under this share of the
   * objective, and the standardized coefficients are estimated to be this near to the optimum. It
   * aims for a hundredth of that. The default is 1e-6.
   *
   * @param tol not negative
   * @return a trainer with this setting
   */
  public LinearTrainer withTol(double tol) {
    return with(settings.withTol(tol));
  }

  /**
   * Sets whether the model has an intercept. The default is true.
   *
   * @param fitIntercept false to hold it at 0
   * @return a trainer with this setting
   */
  public LinearTrainer withFitIntercept(boolean fitIntercept) {
    return with(settings.withFitIntercept(fitIntercept));
  }

  /**
   * Sets whether a coefficient's penalty is scaled by its feature's standard deviation. The model
   * is on the features' own scale either way. The default is true.
   *
   * @param standardization false to penalise the coefficients as they are
   * @return a trainer with this setting
   */
  public LinearTrainer withStandardization(boolean standardization) {
    return with(settings.withStandardization(standardization));
  }

  /**
   * Sets the method. The default, {@code auto}, is the normal equations up to 4,096 features, and
   * L-BFGS beyond. As in MLlib, the first scales its penalties by population variances and the
   * second by unbiased ones, so their penalised models differ slightly.
   *
   * @param solver {@code auto}, {@code normal} or {@code l-bfgs}
   * @return a trainer with this setting
   */
  public LinearTrainer withSolver(String solver) {
    return new LinearTrainer(
        settings, Checks.oneOf(solver, "solver", "auto", "normal", "l-bfgs"), isHuber, epsilon);
  }

  /**
   * Sets the loss. Huber's resists outlying labels, and fits the {@linkplain LinearModel#scale()
   * errors' scale} too. It takes neither an L1 penalty nor the normal solver. The default is {@code
   * squaredError}.
   *
   * @param loss {@code squaredError} or {@code huber}, in either case
   * @return a trainer with this setting
   */
  public LinearTrainer withLoss(String loss) {
    String name = Checks.oneOf(loss, "loss", "squaredError", "huber");
    return new LinearTrainer(settings, solver, name.equals("huber"), epsilon);
  }

  /**
   * Sets the error, in multiples of the fitted scale, beyond which Huber's loss grows only
   * linearly. A smaller one resists more outliers. The default is 1.35.
   *
   * @param epsilon over 1
   * @return a trainer with this setting
   */
  public LinearTrainer withEpsilon(double epsilon) {
    return new LinearTrainer(settings, solver, isHuber, HuberProblem.checkEpsilon(epsilon));
  }

  /**
   * Sets who hears of each iteration.
   *
   * @param progressListener the listener
   * @return a trainer with this setting
   */
  public LinearTrainer withProgressListener(ProgressListener progressListener) {
    return with(settings.withProgressListener(progressListener));
  }

  /**
   * Sets a way to stop a fit, besides interrupting its thread.
   *
   * @param cancellation asked at least once in each iteration; true stops the fit
   * @return a trainer with this setting
   */
  public LinearTrainer withCancellation(BooleanSupplier cancellation) {
    return with(settings.withCancellation(cancellation));
  }

  /**
   * Fits a model. The same rows, settings and device give the same model on every run.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the set has offsets, no weight or no labels, if it is too
   *     wide for the normal solver, or if the settings do not suit the loss
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public LinearModel fit(TrainingSet set) {
    LinearProblem.Solution solution = settings.fitter().solve(set, this::problem);
    return new LinearModel(
        solution.coefficients,
        solution.intercept,
        solution.scale,
        solution.history,
        solution.converged);
  }

  private Problem<LinearProblem.Solution> problem(TrainingSet set) {
    RowSummary summary = set.labelledSummary();
    if (!isHuber) {
      return new LinearProblem(summary, settings.regression(), solver);
    }
    Checks.require(!solver.equals("normal"), "solver is normal, but the huber loss needs l-bfgs");
    return new HuberProblem(settings.regression(), epsilon);
  }

  private LinearTrainer with(Settings changed) {
    return new LinearTrainer(changed, solver, isHuber, epsilon);
  }
}
