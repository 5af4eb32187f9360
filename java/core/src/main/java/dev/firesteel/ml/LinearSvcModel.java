package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.ml.Checks.require;

import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/**
 * A fitted linear support vector classifier: an immutable value that holds no native memory. A
 * serialized model opens in every later release.
 */
public final class LinearSvcModel extends ClassPredictor implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient double[] coefficients;
  private final transient double intercept;
  private final transient double[] history;
  private final transient boolean converged;

  LinearSvcModel(double[] coefficients, double intercept, double[] history, boolean converged) {
    require(Double.isFinite(intercept), "intercept is %s, but must be finite", intercept);
    this.coefficients = Checks.finite(coefficients, "coefficients");
    this.intercept = intercept;
    this.history = history;
    this.converged = converged;
  }

  /**
   * Makes a model from numbers, which it copies.
   *
   * @param coefficients one for each feature
   * @param intercept the margin of a row of zeros
   * @return a model with no history
   */
  public static LinearSvcModel of(double[] coefficients, double intercept) {
    return new LinearSvcModel(
        notNull(coefficients, "coefficients").clone(), intercept, new double[0], false);
  }

  /**
   * Counts the features.
   *
   * @return the width of a row
   */
  public int numFeatures() {
    return coefficients.length;
  }

  /**
   * Returns the coefficients. In a model with an intercept, that of a constant feature is 0.
   *
   * @return a copy: one for each feature
   */
  public double[] coefficients() {
    return coefficients.clone();
  }

  /**
   * Returns the intercept.
   *
   * @return the margin of a row of zeros
   */
  public double intercept() {
    return intercept;
  }

  /**
   * Returns how the fit went.
   *
   * @return a copy of the least objective so far, by the exact hinge, at the start and after each
   *     iteration
   */
  public double[] objectiveHistory() {
    return history.clone();
  }

  /**
   * Tells whether the fit converged.
   *
   * @return true if the objective is estimated to be within {@code tol} of the least possible. It
   *     is false for a model that was made from numbers
   */
  public boolean converged() {
    return converged;
  }

  /**
   * Classifies rows through their context.
   *
   * @param rows rows as wide as the model
   * @return 1 for each row whose margin is positive, and 0 for the others
   * @throws IllegalArgumentException if a row's margin is NaN
   */
  @Override
  public int[] predict(Rows rows) {
    return Margins.above(rows, coefficients, intercept, 0);
  }

  /**
   * Computes margins through the rows' context. They rank rows, or serve another threshold than 0.
   *
   * @param rows rows as wide as the model
   * @return each row's product with the coefficients, plus the intercept
   */
  public double[] margins(Rows rows) {
    return Margins.of(rows, coefficients, intercept);
  }

  /**
   * Computes the margins of a set's rows where they live, even those of weight 0.
   *
   * @param set rows as wide as the model
   * @return each row's margin, in the order in which the rows were added
   */
  public double[] margins(TrainingSet set) {
    return margins(Rows.of(set));
  }

  /** Models are equal if they predict alike, bit for bit. Their histories may differ. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof LinearSvcModel)) {
      return false;
    }
    LinearSvcModel that = (LinearSvcModel) other;
    return Arrays.equals(coefficients, that.coefficients)
        && Double.compare(intercept, that.intercept) == 0;
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(coefficients) + Double.hashCode(intercept);
  }

  @Override
  public String toString() {
    return "LinearSvcModel[" + numFeatures() + " features]";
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
    throw new InvalidObjectException("a LinearSvcModel is read through its stored form");
  }

  /** The serial form. Its name and its fields are fixed for good; a new format only adds fields. */
  private static final class Stored implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int FORMAT = 1;

    private final int format;
    private final double[] coefficients;
    private final double intercept;
    private final double[] history;
    private final boolean converged;

    Stored(LinearSvcModel model) {
      format = FORMAT;
      coefficients = model.coefficients;
      intercept = model.intercept;
      history = model.history;
      converged = model.converged;
    }

    private Object readResolve() throws InvalidObjectException {
      return SerialForms.restore(
          "LinearSvcModel",
          format,
          FORMAT,
          () -> new LinearSvcModel(coefficients.clone(), intercept, history.clone(), converged));
    }
  }
}
