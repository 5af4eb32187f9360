package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.ml.Checks.require;

import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/**
 * A fitted linear regression: an immutable value that holds no native memory. A serialized model
 * opens in every later release.
 */
public final class LinearModel extends ValuePredictor implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient double[] coefficients;
  private final transient double intercept;
  private final transient double scale;
  private final transient double[] history;
  private final transient boolean converged;

  LinearModel(
      double[] coefficients, double intercept, double scale, double[] history, boolean converged) {
    require(Double.isFinite(intercept), "intercept is %s, but must be finite", intercept);
    require(scale > 0, "scale is %s, but must be positive", scale);
    this.coefficients = Checks.finite(coefficients, "coefficients");
    this.intercept = intercept;
    this.scale = scale;
    this.history = history;
    this.converged = converged;
  }

  /**
   * Makes a model from numbers, which it copies.
   *
   * @param coefficients one for each feature
   * @param intercept the prediction for a row of zeros
   * @return a model with no history
   */
  public static LinearModel of(double[] coefficients, double intercept) {
    return new LinearModel(
        notNull(coefficients, "coefficients").clone(), intercept, 1, new double[0], false);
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
   * @return the prediction for a row of zeros
   */
  public double intercept() {
    return intercept;
  }

  /**
   * Returns the errors' scale, which a fit by Huber's loss finds beside the coefficients.
   *
   * @return a positive number in the labels' unit, or 1 for any other model and a constant label
   */
  public double scale() {
    return scale;
  }

  /**
   * Returns how the fit went.
   *
   * @return a copy of the objective at the start and after each iteration, which for least squares
   *     is over the labels' variance; or a lone 0 if the equations were solved directly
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
   * Predicts the labels of rows through their context.
   *
   * @param rows rows as wide as the model
   * @return each row's label
   */
  @Override
  public double[] predict(Rows rows) {
    return Margins.of(rows, coefficients, intercept);
  }

  /** Models are equal if they predict alike, bit for bit. Their histories may differ. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof LinearModel)) {
      return false;
    }
    LinearModel that = (LinearModel) other;
    return Arrays.equals(coefficients, that.coefficients)
        && Double.compare(intercept, that.intercept) == 0;
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(coefficients) + Double.hashCode(intercept);
  }

  @Override
  public String toString() {
    return "LinearModel[" + numFeatures() + " features]";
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
    throw new InvalidObjectException("a LinearModel is read through its stored form");
  }

  /** The serial form. Its name and its fields are fixed for good; a new format only adds fields. */
  private static final class Stored implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int FORMAT = 2;

    private final int format;
    private final double[] coefficients;
    private final double intercept;
    private final double[] history;

    // Format 2 added these fields.
    private final boolean converged;
    private final double scale;

    Stored(LinearModel model) {
      format = FORMAT;
      coefficients = model.coefficients;
      intercept = model.intercept;
      history = model.history;
      converged = model.converged;
      scale = model.scale;
    }

    private Object readResolve() throws InvalidObjectException {
      double known = format == 1 ? 1 : scale;
      return SerialForms.restore(
          "LinearModel",
          format,
          FORMAT,
          () ->
              new LinearModel(coefficients.clone(), intercept, known, history.clone(), converged));
    }
  }
}
