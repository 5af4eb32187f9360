package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.jni.NativeSolvers;
import dev.firesteel.internal.ml.Glm;
import dev.firesteel.internal.ml.GlmProblem;
import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/**
 * A fitted generalized linear model, with its measures on the training rows that have weight: an
 * immutable value that holds no native memory. A serialized model opens in every later release.
 */
public final class GlmModel extends ValuePredictor implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient Stored fit;
  private final transient Glm glm;

  GlmModel(
      String family,
      String link,
      double variancePower,
      double linkPower,
      GlmProblem.Solution solution) {
    this(new Stored(family, link, variancePower, linkPower, solution));
  }

  private GlmModel(Stored fit) {
    require(Double.isFinite(fit.intercept), "intercept is %s, but must be finite", fit.intercept);
    int features = Checks.finite(fit.coefficients, "coefficients").length;
    int errors = fit.standardErrors.length;
    require(
        errors == features || errors == features + 1,
        "there are %d standard errors for %d features",
        errors,
        features);
    this.fit = fit;
    glm = fit.glm();
  }

  /**
   * Counts the features.
   *
   * @return the width of a row
   */
  public int numFeatures() {
    return fit.coefficients.length;
  }

  /**
   * Returns the coefficients. In a model with an intercept, that of a constant feature is 0.
   *
   * @return a copy: one for each feature
   */
  public double[] coefficients() {
    return fit.coefficients.clone();
  }

  /**
   * Returns the intercept.
   *
   * @return the linear predictor for a row of zeros with no offset
   */
  public double intercept() {
    return fit.intercept;
  }

  /**
   * Tells whether the fit converged.
   *
   * @return false if {@code maxIter} or rounding stopped it short, or if there is no finite optimum
   */
  public boolean converged() {
    return fit.converged;
  }

  /**
   * Counts the iterations.
   *
   * @return the reweighted steps that led to this model, or 1 for least squares
   */
  public int numIterations() {
    return fit.iterations;
  }

  /**
   * Returns the deviance.
   *
   * @return twice the weighted log likelihood that the model lacks beside a perfect one
   */
  public double deviance() {
    return fit.deviance;
  }

  /**
   * Returns the deviance of the best model that has only the offsets, and an intercept if this one
   * has.
   *
   * @return the null deviance, or NaN if that model's intercept was not found
   */
  public double nullDeviance() {
    return fit.nullDeviance;
  }

  /**
   * Returns the residual degrees of freedom.
   *
   * @return the rows that have weight, less the features and any intercept
   */
  public long degreesOfFreedom() {
    return fit.degreesOfFreedom;
  }

  /**
   * Returns the dispersion.
   *
   * @return 1 for the binomial and Poisson families; for others, Pearson's statistic over the
   *     degrees of freedom, or NaN if there are none
   */
  public double dispersion() {
    return fit.dispersion;
  }

  /**
   * Returns Akaike's information criterion.
   *
   * @return the criterion, or NaN for a Tweedie variance power other than 0, 1 or 2
   */
  public double aic() {
    return fit.aic;
  }

  /**
   * Returns the standard errors. That of a constant feature beside an intercept is infinite, and
   * all are NaN if features depend on each other.
   *
   * @return a copy: one for each coefficient, and then the intercept's if there is one
   */
  public double[] coefficientStandardErrors() {
    return fit.standardErrors.clone();
  }

  /**
   * Returns each estimate over its standard error.
   *
   * @return one for each of {@link #coefficientStandardErrors()}
   */
  public double[] tValues() {
    double[] values = new double[fit.standardErrors.length];
    Arrays.setAll(
        values,
        at -> (at < numFeatures() ? fit.coefficients[at] : fit.intercept) / fit.standardErrors[at]);
    return values;
  }

  /**
   * Returns the two-sided p-values: from the normal distribution for the binomial and Poisson
   * families, and from Student's for others.
   *
   * @return one for each of {@link #coefficientStandardErrors()}
   */
  public double[] pValues() {
    double freedom = fit.hasFixedDispersion() ? Double.POSITIVE_INFINITY : fit.degreesOfFreedom;
    return Arrays.stream(tValues()).map(value -> NativeSolvers.pValue(value, freedom)).toArray();
  }

  /**
   * Predicts the means of rows' labels, with the rows' offsets if they have any.
   *
   * @param rows the rows, and the context that scores them
   * @return one for each row
   */
  @Override
  public double[] predict(Rows rows) {
    double[] values = predictLink(rows);
    rows.forEachPart(values.length, (from, to) -> glm.toMeans(values, from, to));
    return values;
  }

  /**
   * Computes rows' linear predictors, with the rows' offsets if they have any.
   *
   * @param rows the rows, and the context that scores them
   * @return one for each row
   */
  public double[] predictLink(Rows rows) {
    return Margins.withOffsets(rows, fit.coefficients, fit.intercept);
  }

  /**
   * Computes the linear predictors of a set's rows, with their offsets.
   *
   * @param set the rows, which stay open
   * @return one for each row
   */
  public double[] predictLink(TrainingSet set) {
    return predictLink(Rows.of(set));
  }

  /** Models are equal if they predict alike, bit for bit. Their measures may differ. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof GlmModel)) {
      return false;
    }
    GlmModel that = (GlmModel) other;
    return glm.equals(that.glm)
        && Arrays.equals(fit.coefficients, that.fit.coefficients)
        && Double.compare(fit.intercept, that.fit.intercept) == 0;
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(fit.coefficients) + Double.hashCode(fit.intercept);
  }

  @Override
  public String toString() {
    return "GlmModel[" + glm + ", " + numFeatures() + " features]";
  }

  /**
   * Writes the versioned form in this model's place.
   *
   * @return that form
   */
  private Object writeReplace() {
    return fit.copy();
  }

  /**
   * Refuses a stream that bypasses the versioned form.
   *
   * @param in the stream
   * @throws InvalidObjectException always
   */
  private void readObject(ObjectInputStream in) throws InvalidObjectException {
    throw new InvalidObjectException("a GlmModel is read through its stored form");
  }

  /** The serial form. Its name and its fields are fixed for good; a new format only adds fields. */
  private static final class Stored implements Serializable, Cloneable {
    private static final long serialVersionUID = 1;
    private static final int FORMAT = 1;

    private final int format;

    // These four are as the trainer had them.
    private final String family;
    private final String link;
    private final double variancePower;
    private final double linkPower;

    private double[] coefficients;
    private double[] standardErrors;
    private final double intercept;
    private final int iterations;
    private final boolean converged;
    private final double deviance;
    private final double nullDeviance;
    private final long degreesOfFreedom;
    private final double dispersion;
    private final double aic;

    Stored(
        String family,
        String link,
        double variancePower,
        double linkPower,
        GlmProblem.Solution solution) {
      format = FORMAT;
      this.family = family;
      this.link = link;
      this.variancePower = variancePower;
      this.linkPower = linkPower;
      coefficients = solution.coefficients;
      intercept = solution.intercept;
      iterations = solution.iterations;
      converged = solution.converged;
      deviance = solution.deviance;
      nullDeviance = solution.nullDeviance;
      degreesOfFreedom = solution.degreesOfFreedom;
      double estimate = degreesOfFreedom > 0 ? solution.pearson / degreesOfFreedom : Double.NaN;
      dispersion = hasFixedDispersion() ? 1 : estimate;
      aic = glm().aic(solution.logLikelihood, solution.rank);
      double[] diagonal = solution.inverseDiagonal;
      standardErrors = new double[solution.rank];
      Arrays.setAll(
          standardErrors,
          at -> diagonal.length == 0 ? Double.NaN : Math.sqrt(dispersion * diagonal[at]));
    }

    Glm glm() {
      return Glm.of(family, link, variancePower, linkPower);
    }

    boolean hasFixedDispersion() {
      return family.equals("binomial") || family.equals("poisson");
    }

    /** A model shares no array with a stream. */
    Stored copy() {
      try {
        Stored copy = (Stored) clone();
        copy.coefficients = coefficients.clone();
        copy.standardErrors = standardErrors.clone();
        return copy;
      } catch (CloneNotSupportedException e) {
        throw new AssertionError(e);
      }
    }

    private Object readResolve() throws InvalidObjectException {
      return SerialForms.restore("GlmModel", format, FORMAT, () -> new GlmModel(copy()));
    }
  }
}
