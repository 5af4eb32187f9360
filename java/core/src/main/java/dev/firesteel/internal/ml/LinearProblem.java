package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.NativeRows;
import dev.firesteel.internal.jni.NativeSolvers;
import java.io.Serializable;
import java.util.Arrays;

/** A fit of least squares. */
public final class LinearProblem implements Problem<LinearProblem.Solution> {
  /** MLlib's limit for the normal equations. */
  private static final int WIDEST_NORMAL = 4096;

  private static final long serialVersionUID = 1;

  public final boolean isNormal;

  /** Whether to measure the model on its rows, which takes two more passes. */
  public boolean measuresErrors;

  private final double[] summary;
  private final Regression settings;

  /** The solver is {@code auto}, {@code normal} or {@code l-bfgs}. */
  public LinearProblem(double[] summary, Regression settings, String solver) {
    this.summary = summary;
    this.settings = settings;
    int features = NativeRows.width(summary);
    isNormal = solver.equals("normal") || solver.equals("auto") && features <= WIDEST_NORMAL;
    if (isNormal && features > WIDEST_NORMAL) {
      throw new IllegalArgumentException(
          "the normal solver takes up to "
              + WIDEST_NORMAL
              + " features, but there are "
              + features);
    }
  }

  @Override
  public Solution solve(long context, Passes passes) {
    double[][] fit = NativeSolvers.fitLinear(context, summary, settings.encoded, isNormal, passes);
    return new Solution(
        fit,
        measuresErrors
            ? NativeSolvers.linearErrors(summary, fit[0], settings.fitIntercept, passes)[0]
            : new double[] {Double.NaN, Double.NaN, Double.NaN, Double.NaN});
  }

  /** A fitted model, and its errors if they were measured. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public final double[] coefficients;
    public final double intercept;
    public final double[] history;
    public final boolean converged;

    /** That of the normal equations' inverse, or empty where there are no standard errors. */
    public final double[] inverseDiagonal;

    public final double meanSquaredError;
    public final double meanAbsoluteError;
    public final double explainedVariance;
    public final double r2;

    private Solution(double[][] fit, double[] errors) {
      coefficients = Arrays.copyOf(fit[0], fit[0].length - 1);
      intercept = fit[0][coefficients.length];
      history = fit[1];
      converged = fit[2][0] == 1;
      inverseDiagonal = fit[3];
      meanSquaredError = errors[0];
      meanAbsoluteError = errors[1];
      explainedVariance = errors[2];
      r2 = errors[3];
    }
  }
}
