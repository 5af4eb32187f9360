package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.ml.Glm;
import dev.firesteel.internal.ml.GlmProblem;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Fits generalized linear models by iteratively reweighted least squares, with the steps, the
 * setting names and the defaults of Spark's MLlib. It uses the rows' weights and offsets.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 */
public final class GlmTrainer {
  private final Choices choices;

  /** Makes a trainer with the default settings. */
  public GlmTrainer() {
    this(new Choices());
  }

  private GlmTrainer(Choices choices) {
    this.choices = choices;
  }

  /**
   * Sets the distribution of the labels. The default is {@code gaussian}.
   *
   * @param family {@code gaussian}, {@code binomial}, {@code poisson}, {@code gamma} or {@code
   *     tweedie}, in either case
   * @return a trainer with this setting
   */
  public GlmTrainer withFamily(String family) {
    return with(
        copy -> copy.family = Checks.oneOf(family, "family", Glm.FAMILIES.toArray(String[]::new)));
  }

  /**
   * Sets the function that takes a mean to its linear predictor. The default is the family's
   * canonical link. The fit refuses a link that its family does not take.
   *
   * @param link {@code identity}, {@code log}, {@code inverse}, {@code sqrt}, {@code logit}, {@code
   *     probit} or {@code cloglog}, in either case
   * @return a trainer with this setting
   */
  public GlmTrainer withLink(String link) {
    return with(copy -> copy.link = Checks.oneOf(link, "link", Glm.LINKS.toArray(String[]::new)));
  }

  /**
   * Sets the power of the mean to which a Tweedie family's variance is proportional. The default is
   * 0, which is Gaussian.
   *
   * @param variancePower 0, or finite and at least 1
   * @return a trainer with this setting
   */
  public GlmTrainer withVariancePower(double variancePower) {
    require(
        variancePower == 0 || variancePower >= 1 && Double.isFinite(variancePower),
        "variancePower is %s, but must be 0, or finite and at least 1",
        variancePower);
    return with(copy -> copy.variancePower = variancePower);
  }

  /**
   * Sets a Tweedie family's link as a power of the mean, in place of a link's name. The default is
   * 1 less the variance power.
   *
   * @param linkPower finite; 0 is the log link
   * @return a trainer with this setting
   */
  public GlmTrainer withLinkPower(double linkPower) {
    require(Double.isFinite(linkPower), "linkPower is %s, but must be finite", linkPower);
    return with(copy -> copy.linkPower = linkPower);
  }

  /**
   * Sets the strength of the L2 penalty on the coefficients. The default is 0.
   *
   * @param regParam finite and not negative
   * @return a trainer with this setting
   */
  public GlmTrainer withRegParam(double regParam) {
    return with(copy -> copy.settings = copy.settings.withRegParam(regParam));
  }

  /**
   * Limits the iterations. The default is 25.
   *
   * @param maxIter not negative
   * @return a trainer with this setting
   */
  public GlmTrainer withMaxIter(int maxIter) {
    return with(copy -> copy.settings = copy.settings.withMaxIter(maxIter));
  }

  /**
   * Sets the tolerance. A fit has converged once an iteration moves no coefficient by this much.
   * The default is 1e-6.
   *
   * @param tol not negative
   * @return a trainer with this setting
   */
  public GlmTrainer withTol(double tol) {
    return with(copy -> copy.settings = copy.settings.withTol(tol));
  }

  /**
   * Sets whether the model has an intercept. The default is true.
   *
   * @param fitIntercept false to hold it at 0
   * @return a trainer with this setting
   */
  public GlmTrainer withFitIntercept(boolean fitIntercept) {
    return with(copy -> copy.settings = copy.settings.withFitIntercept(fitIntercept));
  }

  /**
   * Sets who hears of each iteration's deviance. Measuring that takes one more pass each time.
   *
   * @param progressListener the listener
   * @return a trainer with this setting
   */
  public GlmTrainer withProgressListener(ProgressListener progressListener) {
    return with(
        copy -> {
          copy.settings = copy.settings.withProgressListener(progressListener);
          copy.hasListener = true;
        });
  }

  /**
   * Sets a way to stop a fit, besides interrupting its thread.
   *
   * @param cancellation asked at least once in each iteration; true stops the fit
   * @return a trainer with this setting
   */
  public GlmTrainer withCancellation(BooleanSupplier cancellation) {
    return with(copy -> copy.settings = copy.settings.withCancellation(cancellation));
  }

  /**
   * Fits a model. The same rows, settings and device give the same model on every run.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the settings do not go together; if the set has no weight,
   *     over 4,096 features, or labels that the family cannot have; or if the fit diverges
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public GlmModel fit(TrainingSet set) {
    boolean hasLinkPower = !Double.isNaN(choices.linkPower);
    require(
        choices.family.equals("tweedie") || choices.variancePower == 0 && !hasLinkPower,
        "family is \"%s\", but only tweedie takes a variancePower or a linkPower",
        choices.family);
    require(choices.link == null || !hasLinkPower, "link and linkPower are both set: choose one");
    Glm glm = Glm.of(choices.family, choices.link, choices.variancePower, choices.linkPower);
    Settings settings = choices.settings;
    GlmProblem.Solution solution =
        settings
            .fitter()
            .solve(
                set,
                rows ->
                    new GlmProblem(
                        rows.labelledSummary(), glm, settings.regression(), choices.hasListener));
    return new GlmModel(
        choices.family, choices.link, choices.variancePower, choices.linkPower, solution);
  }

  private GlmTrainer with(Consumer<Choices> change) {
    try {
      Choices copy = choices.clone();
      change.accept(copy);
      return new GlmTrainer(copy);
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  /** The settings, which change only in a fresh copy. A link that is null or NaN is not set. */
  private static final class Choices implements Cloneable {
    private Settings settings = new Settings().withMaxIter(25);
    private String family = "gaussian";
    private String link;
    private double variancePower;
    private double linkPower = Double.NaN;
    private boolean hasListener;

    @Override
    protected Choices clone() throws CloneNotSupportedException {
      return (Choices) super.clone();
    }
  }
}
