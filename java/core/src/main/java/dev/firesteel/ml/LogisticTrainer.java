package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.ml.LogisticProblem;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;

/**
 * Fits binomial and multinomial logistic regression, with the objective, the setting names and the
 * defaults of Spark's MLlib. Labels are class numbers from 0 up.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 */
public final class LogisticTrainer {
  private final Settings settings;
  private final String family;
  private final LogisticModel initialModel;

  /** The lower and upper bounds on the coefficients, then on the intercepts. Null is none. */
  private final double[][] bounds;

  /** Makes a trainer with the default settings. */
  public LogisticTrainer() {
    this(new Settings(), "auto", null, new double[4][]);
  }

  private LogisticTrainer(
      Settings settings, String family, LogisticModel initialModel, double[][] bounds) {
    this.settings = settings;
    this.family = family;
    this.initialModel = initialModel;
    this.bounds = bounds;
  }

  /**
   * Sets the strength of the penalty on the coefficients. The default is 0.
   *
   * @param regParam finite and not negative
   * @return a trainer with this setting
   */
  public LogisticTrainer withRegParam(double regParam) {
    return with(settings.withRegParam(regParam));
  }

  /**
   * Sets the share of the penalty that is L1; the rest is L2. The default is 0.
   *
   * @param elasticNetParam from 0 to 1
   * @return a trainer with this setting
   */
  public LogisticTrainer withElasticNetParam(double elasticNetParam) {
    return with(settings.withElasticNetParam(elasticNetParam));
  }

  /**
   * Limits the iterations. The default is 100.
   *
   * @param maxIter not negative
   * @return a trainer with this setting
   */
  public LogisticTrainer withMaxIter(int maxIter) {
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
  public LogisticTrainer withTol(double tol) {
    return with(settings.withTol(tol));
  }

  /**
   * Sets whether the model has intercepts. The default is true.
   *
   * @param fitIntercept false to hold them at 0
   * @return a trainer with this setting
   */
  public LogisticTrainer withFitIntercept(boolean fitIntercept) {
    return with(settings.withFitIntercept(fitIntercept));
  }

  /**
   * Sets whether a coefficient's penalty is scaled by its feature's standard deviation. The model
   * is on the features' own scale either way. The default is true.
   *
   * @param standardization false to penalise the coefficients as they are
   * @return a trainer with this setting
   */
  public LogisticTrainer withStandardization(boolean standardization) {
    return with(settings.withStandardization(standardization));
  }

  /**
   * Sets the kind of model. The default, {@code auto}, is multinomial above two classes.
   *
   * @param family {@code auto}, {@code binomial} or {@code multinomial}
   * @return a trainer with this setting
   */
  public LogisticTrainer withFamily(String family) {
    String name = Checks.oneOf(family, "family", "auto", "binomial", "multinomial");
    return new LogisticTrainer(settings, name, initialModel, bounds);
  }

  /**
   * Sets the model to start from.
   *
   * @param initialModel finite, and with as many features and sets of coefficients as the fit will
   *     have
   * @return a trainer with this setting
   */
  public LogisticTrainer withInitialModel(LogisticModel initialModel) {
    return new LogisticTrainer(settings, family, notNull(initialModel, "initialModel"), bounds);
  }

  /**
   * Sets the least value of each coefficient. A fit with any bounds takes no L1 penalty.
   *
   * @param lowerBoundsOnCoefficients laid out as {@link LogisticModel#coefficients()}; each is
   *     finite, or negative infinity for no bound
   * @return a trainer with a copy of this setting
   */
  public LogisticTrainer withLowerBoundsOnCoefficients(double[] lowerBoundsOnCoefficients) {
    return withBounds(0, notNull(lowerBoundsOnCoefficients, "lowerBoundsOnCoefficients"));
  }

  /**
   * Sets the greatest value of each coefficient.
   *
   * @param upperBoundsOnCoefficients laid out as {@link LogisticModel#coefficients()}; each is
   *     finite, or positive infinity for no bound
   * @return a trainer with a copy of this setting
   */
  public LogisticTrainer withUpperBoundsOnCoefficients(double[] upperBoundsOnCoefficients) {
    return withBounds(1, notNull(upperBoundsOnCoefficients, "upperBoundsOnCoefficients"));
  }

  /**
   * Sets the least value of each intercept, in a model that has intercepts.
   *
   * @param lowerBoundsOnIntercepts one for each set of coefficients; each is finite, or negative
   *     infinity for no bound
   * @return a trainer with a copy of this setting
   */
  public LogisticTrainer withLowerBoundsOnIntercepts(double[] lowerBoundsOnIntercepts) {
    return withBounds(2, notNull(lowerBoundsOnIntercepts, "lowerBoundsOnIntercepts"));
  }

  /**
   * Sets the greatest value of each intercept, in a model that has intercepts.
   *
   * @param upperBoundsOnIntercepts one for each set of coefficients; each is finite, or positive
   *     infinity for no bound
   * @return a trainer with a copy of this setting
   */
  public LogisticTrainer withUpperBoundsOnIntercepts(double[] upperBoundsOnIntercepts) {
    return withBounds(3, notNull(upperBoundsOnIntercepts, "upperBoundsOnIntercepts"));
  }

  /**
   * Sets who hears of each iteration.
   *
   * @param progressListener the listener
   * @return a trainer with this setting
   */
  public LogisticTrainer withProgressListener(ProgressListener progressListener) {
    return with(settings.withProgressListener(progressListener));
  }

  /**
   * Sets a way to stop a fit, besides interrupting its thread.
   *
   * @param cancellation asked before each pass over the rows; true stops the fit
   * @return a trainer with this setting
   */
  public LogisticTrainer withCancellation(BooleanSupplier cancellation) {
    return with(settings.withCancellation(cancellation));
  }

  /**
   * Fits a model. The same rows, settings and device give the same model on every run.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the set has no weight, a label is missing or no class
   *     number, the rows have offsets, or the family, the bounds or the initial model do not suit
   *     the set or each other
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public LogisticModel fit(TrainingSet set) {
    LogisticProblem.Solution solution = settings.fitter().solve(set, this::problem);
    return new LogisticModel(
        solution.coefficients,
        solution.intercepts,
        solution.isMultinomial,
        solution.history,
        solution.converged);
  }

  private LogisticProblem problem(TrainingSet set) {
    LogisticProblem problem =
        new LogisticProblem(set.labelledSummary(), settings.regression(), family, 0);
    problem.bound(bounds[0], bounds[1], bounds[2], bounds[3]);
    if (initialModel != null) {
      double[] intercepts = initialModel.intercepts();
      require(
          intercepts.length == problem.sets && initialModel.numFeatures() == problem.features,
          "initialModel has %d x %d coefficients, but this fit has %d x %d",
          intercepts.length,
          initialModel.numFeatures(),
          problem.sets,
          problem.features);
      problem.startFrom(initialModel.coefficients(), intercepts);
    }
    return problem;
  }

  private LogisticTrainer withBounds(int which, double[] values) {
    double[][] changed = bounds.clone();
    changed[which] = values.clone();
    return new LogisticTrainer(settings, family, initialModel, changed);
  }

  private LogisticTrainer with(Settings changed) {
    return new LogisticTrainer(changed, family, initialModel, bounds);
  }
}
