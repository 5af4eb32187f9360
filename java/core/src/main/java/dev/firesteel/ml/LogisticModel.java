package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.ComputeContext;
import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/**
 * A fitted logistic regression: an immutable value that holds no native memory. A serialized model
 * opens in every later release.
 *
 * <p>A binomial model has one set of coefficients, for the log odds of class 1. A multinomial one
 * has a set for each class.
 */
public final class LogisticModel extends ClassPredictor implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient double[] coefficients;
  private final transient double[] intercepts;
  private final transient boolean isMultinomial;
  private final transient double[] history;
  private final transient boolean converged;

  LogisticModel(
      double[] coefficients,
      double[] intercepts,
      boolean isMultinomial,
      double[] history,
      boolean converged) {
    int sets = intercepts.length;
    require(
        sets > 0 && coefficients.length > 0 && coefficients.length % sets == 0,
        "coefficients has length %d, but needs one or more for each of the %d intercepts",
        coefficients.length,
        sets);
    require(isMultinomial || sets == 1, "a binomial model has %d intercepts", sets);
    require(Arrays.stream(intercepts).noneMatch(Double::isNaN), "intercepts has a NaN");
    this.coefficients = Checks.finite(coefficients, "coefficients");
    this.intercepts = intercepts;
    this.isMultinomial = isMultinomial;
    this.history = history;
    this.converged = converged;
  }

  /**
   * Makes a model from numbers, which it copies.
   *
   * @param coefficients a row of them for each intercept, row-major
   * @param intercepts one for a binomial model, or one for each class
   * @return a model with no history
   */
  public static LogisticModel of(double[] coefficients, double... intercepts) {
    return new LogisticModel(
        notNull(coefficients, "coefficients").clone(),
        notNull(intercepts, "intercepts").clone(),
        intercepts.length > 1,
        new double[0],
        false);
  }

  /**
   * Counts the features.
   *
   * @return the width of a row
   */
  public int numFeatures() {
    return coefficients.length / intercepts.length;
  }

  /**
   * Counts the classes.
   *
   * @return 2 for a binomial model, else the number of intercepts
   */
  public int numClasses() {
    return isMultinomial ? intercepts.length : 2;
  }

  /**
   * Tells the kind of model.
   *
   * @return true if there is a set of coefficients for each class, false if it is binomial
   */
  public boolean isMultinomial() {
    return isMultinomial;
  }

  /**
   * Returns the coefficients. In a model with an intercept, that of a constant feature is 0.
   *
   * @return a copy: a row of {@link #numFeatures} for each intercept, row-major
   */
  public double[] coefficients() {
    return coefficients.clone();
  }

  /**
   * Returns the intercepts. One is infinite if all the training rows had the same label.
   *
   * @return a copy: one for a binomial model, or one for each class
   */
  public double[] intercepts() {
    return intercepts.clone();
  }

  /**
   * Returns how the fit went.
   *
   * @return a copy of the objective at the start and after each iteration
   */
  public double[] objectiveHistory() {
    return history.clone();
  }

  /**
   * Tells whether the fit converged.
   *
   * @return true if the model is within {@code tol} of the optimum, and false if {@code maxIter} or
   *     rounding stopped it short. It is false for a model that was made from numbers, or
   *     serialized in format 1, which does not say
   */
  public boolean converged() {
    return converged;
  }

  /**
   * Classifies rows through their context.
   *
   * @param rows rows as wide as the model
   * @return the most probable class of each row; the first of equals
   */
  @Override
  public int[] predict(Rows rows) {
    return isMultinomial
        ? Margins.largest(rows, coefficients, intercepts)
        : Margins.above(rows, coefficients, intercepts[0], 0);
  }

  /**
   * Scores rows through their context.
   *
   * @param rows rows as wide as the model
   * @return for each row in turn, the probability of each of the {@link #numClasses} classes
   */
  public double[] probabilities(Rows rows) {
    double[] margins = Margins.of(rows, coefficients, intercepts);
    return isMultinomial
        ? Softmax.multinomial(rows, margins, intercepts.length)
        : Softmax.binomial(rows, margins);
  }

  /**
   * Scores a set's rows where they live, even those of weight 0.
   *
   * @param set rows as wide as the model
   * @return for each row in turn, the probability of each of the {@link #numClasses} classes, in
   *     the order in which the rows were added
   */
  public double[] probabilities(TrainingSet set) {
    return probabilities(Rows.of(set));
  }

  /**
   * Scores dense rows through the shared context.
   *
   * @param rowMajorRows whole rows, one after another
   * @return for each row in turn, the probability of each of the {@link #numClasses} classes
   */
  public double[] probabilities(double[] rowMajorRows) {
    return probabilities(Rows.dense(ComputeContext.shared(), rowMajorRows));
  }

  /**
   * Scores compressed sparse rows through the shared context.
   *
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value
   * @param values the stored values
   * @return for each row in turn, the probability of each of the {@link #numClasses} classes
   */
  public double[] probabilities(int[] rowPointers, int[] columnIndices, double[] values) {
    return probabilities(Rows.sparse(ComputeContext.shared(), rowPointers, columnIndices, values));
  }

  /**
   * Scores dense rows of floats through the shared context.
   *
   * @param rowMajorRows whole rows, one after another
   * @return for each row in turn, the probability of each of the {@link #numClasses} classes
   */
  public double[] probabilities(float[] rowMajorRows) {
    return probabilities(Rows.dense(ComputeContext.shared(), rowMajorRows));
  }

  /**
   * Scores compressed sparse rows of floats through the shared context.
   *
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value
   * @param values the stored values
   * @return for each row in turn, the probability of each of the {@link #numClasses} classes
   */
  public double[] probabilities(int[] rowPointers, int[] columnIndices, float[] values) {
    return probabilities(Rows.sparse(ComputeContext.shared(), rowPointers, columnIndices, values));
  }

  /** Models are equal if they score alike, bit for bit. Their histories may differ. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof LogisticModel)) {
      return false;
    }
    LogisticModel that = (LogisticModel) other;
    return isMultinomial == that.isMultinomial
        && Arrays.equals(coefficients, that.coefficients)
        && Arrays.equals(intercepts, that.intercepts);
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(coefficients) + Arrays.hashCode(intercepts);
  }

  @Override
  public String toString() {
    return "LogisticModel["
        + (isMultinomial ? "multinomial, " : "binomial, ")
        + numClasses()
        + " classes, "
        + numFeatures()
        + " features]";
  }

  /**
   * Writes the versioned form in this model's place.
   *
   * @return that form
   */
  private Object writeReplace() {
    return new Stored(this);
  }

  /**
   * Refuses a stream that bypasses the versioned form.
   *
   * @param in the stream
   * @throws InvalidObjectException always
   */
  private void readObject(ObjectInputStream in) throws InvalidObjectException {
    throw new InvalidObjectException("a LogisticModel is read through its stored form");
  }

  /** The serial form. Its name and its fields are fixed for good; a new format only adds fields. */
  private static final class Stored implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int FORMAT = 2;

    private final int format;
    private final double[] coefficients;
    private final double[] intercepts;
    private final boolean isMultinomial;
    private final double[] history;

    /** From format 2 on. */
    private final boolean converged;

    Stored(LogisticModel model) {
      format = FORMAT;
      coefficients = model.coefficients;
      intercepts = model.intercepts;
      isMultinomial = model.isMultinomial;
      history = model.history;
      converged = model.converged;
    }

    private Object readResolve() throws InvalidObjectException {
      return SerialForms.restore(
          "LogisticModel",
          format,
          FORMAT,
          () ->
              new LogisticModel(
                  coefficients.clone(),
                  intercepts.clone(),
                  isMultinomial,
                  history.clone(),
                  converged));
    }
  }
}
