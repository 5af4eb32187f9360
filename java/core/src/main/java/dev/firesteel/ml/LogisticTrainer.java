package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.LogisticProblem;
import dev.firesteel.internal.NativeLogistic;
import dev.firesteel.internal.NativeRows;
import dev.firesteel.internal.Passes;
import java.lang.ref.Reference;
import java.util.Locale;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Fits binomial and multinomial logistic regression, with the objective, the setting names and the
 * defaults of Spark's MLlib. Labels are class numbers from 0 up.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 */
public final class LogisticTrainer {
  private final Settings settings;

  /** Makes a trainer with the default settings. */
  public LogisticTrainer() {
    this(new Settings());
  }

  private LogisticTrainer(Settings settings) {
    this.settings = settings;
  }

  /**
   * Sets the strength of the penalty on the coefficients. The default is 0.
   *
   * @param regParam finite and not negative
   * @return a trainer with this setting
   */
  public LogisticTrainer withRegParam(double regParam) {
    require(
        regParam >= 0 && Double.isFinite(regParam),
        "regParam is %s, but must be finite and not negative",
        regParam);
    return with(copy -> copy.regParam = regParam);
  }

  /**
   * Sets the share of the penalty that is L1; the rest is L2. The default is 0.
   *
   * @param elasticNetParam from 0 to 1
   * @return a trainer with this setting
   */
  public LogisticTrainer withElasticNetParam(double elasticNetParam) {
    require(
        elasticNetParam >= 0 && elasticNetParam <= 1,
        "elasticNetParam is %s, but must be from 0 to 1",
        elasticNetParam);
    return with(copy -> copy.elasticNetParam = elasticNetParam);
  }

  /**
   * Limits the iterations. The default is 100.
   *
   * @param maxIter not negative
   * @return a trainer with this setting
   */
  public LogisticTrainer withMaxIter(int maxIter) {
    require(maxIter >= 0, "maxIter is %d, but must not be negative", maxIter);
    return with(copy -> copy.maxIter = maxIter);
  }

  /**
   * Sets the tolerance. A fit ends when the gradient's norm is under this share of the objective,
   * or when 20 iterations gain less than this share of the first objective. The default is 1e-6.
   *
   * @param tol not negative
   * @return a trainer with this setting
   */
  public LogisticTrainer withTol(double tol) {
    require(tol >= 0, "tol is %s, but must not be negative", tol);
    return with(copy -> copy.tol = tol);
  }

  /**
   * Sets whether the model has intercepts. The default is true.
   *
   * @param fitIntercept false to hold them at 0
   * @return a trainer with this setting
   */
  public LogisticTrainer withFitIntercept(boolean fitIntercept) {
    return with(copy -> copy.fitIntercept = fitIntercept);
  }

  /**
   * Sets whether a coefficient's penalty is scaled by its feature's standard deviation. The model
   * is on the features' own scale either way. The default is true.
   *
   * @param standardization false to penalise the coefficients as they are
   * @return a trainer with this setting
   */
  public LogisticTrainer withStandardization(boolean standardization) {
    return with(copy -> copy.standardization = standardization);
  }

  /**
   * Sets the kind of model. The default, {@code auto}, is multinomial above two classes.
   *
   * @param family {@code auto}, {@code binomial} or {@code multinomial}
   * @return a trainer with this setting
   */
  public LogisticTrainer withFamily(String family) {
    require(
        notNull(family, "family").toLowerCase(Locale.ROOT).matches("auto|binomial|multinomial"),
        "family is \"%s\", but must be auto, binomial or multinomial",
        family);
    return with(copy -> copy.family = family);
  }

  /**
   * Sets the model to start from.
   *
   * @param initialModel finite, and with as many features and sets of coefficients as the fit will
   *     have
   * @return a trainer with this setting
   */
  public LogisticTrainer withInitialModel(LogisticModel initialModel) {
    notNull(initialModel, "initialModel");
    return with(copy -> copy.initialModel = initialModel);
  }

  /**
   * Sets who hears of each iteration.
   *
   * @param progressListener the listener
   * @return a trainer with this setting
   */
  public LogisticTrainer withProgressListener(ProgressListener progressListener) {
    notNull(progressListener, "progressListener");
    return with(copy -> copy.progressListener = progressListener);
  }

  /**
   * Sets a way to stop a fit, besides interrupting its thread.
   *
   * @param cancellation asked before each pass over the rows; true stops the fit
   * @return a trainer with this setting
   */
  public LogisticTrainer withCancellation(BooleanSupplier cancellation) {
    notNull(cancellation, "cancellation");
    return with(copy -> copy.cancellation = cancellation);
  }

  /**
   * Fits a model. The same rows, settings and device give the same model on every run.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the set has no weight, a label is no class number, or the
   *     family or the initial model does not suit the set
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public LogisticModel fit(TrainingSet set) {
    try {
      long rows = notNull(set, "set").handle();
      LogisticProblem problem = problem(set);
      LogisticProblem.Solution solution = problem.solve(set.contextHandle(), new SetPasses(rows));
      return new LogisticModel(
          solution.coefficients, solution.intercepts, problem.isMultinomial, solution.history);
    } finally {
      Reference.reachabilityFence(set);
    }
  }

  private LogisticProblem problem(TrainingSet set) {
    LogisticProblem problem = new LogisticProblem(set.summary(), settings.family, 0);
    problem.regParam = settings.regParam;
    problem.elasticNetParam = settings.elasticNetParam;
    problem.maxIter = settings.maxIter;
    problem.tol = settings.tol;
    problem.fitIntercept = settings.fitIntercept;
    problem.standardization = settings.standardization;
    LogisticModel initial = settings.initialModel;
    if (initial != null) {
      double[] intercepts = initial.intercepts();
      require(
          intercepts.length == problem.sets && initial.numFeatures() == problem.features,
          "initialModel has %d x %d coefficients, but this fit has %d x %d",
          intercepts.length,
          initial.numFeatures(),
          problem.sets,
          problem.features);
      problem.startFrom(initial.coefficients(), intercepts);
    }
    return problem;
  }

  private LogisticTrainer with(Consumer<Settings> change) {
    Settings copy = settings.clone();
    change.accept(copy);
    return new LogisticTrainer(copy);
  }

  /** Changed only before a trainer is built on it. */
  private static final class Settings implements Cloneable {
    private double regParam;
    private double elasticNetParam;
    private int maxIter = 100;
    private double tol = 1e-6;
    private boolean fitIntercept = true;
    private boolean standardization = true;
    private String family = "auto";
    private LogisticModel initialModel;
    private ProgressListener progressListener = (iteration, objective) -> {};
    private BooleanSupplier cancellation = () -> false;

    @Override
    protected Settings clone() {
      try {
        return (Settings) super.clone();
      } catch (CloneNotSupportedException e) {
        throw new AssertionError(e);
      }
    }
  }

  private final class SetPasses implements Passes {
    private final long[] rows;

    SetPasses(long rows) {
      this.rows = new long[] {rows};
    }

    @Override
    public double[] sum(double[] point) {
      if (Thread.currentThread().isInterrupted() || settings.cancellation.getAsBoolean()) {
        throw new CancellationException("the fit was cancelled");
      }
      return NativeLogistic.sum(rows, point, NativeRows.ALL_THREADS);
    }

    @Override
    public void report(int iteration, double objective) {
      settings.progressListener.onIteration(iteration, objective);
    }
  }
}
