package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.NativeRows;
import dev.firesteel.internal.jni.NativeSolvers;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Locale;

/** A fit of logistic regression. */
public final class LogisticProblem implements Problem<LogisticProblem.Solution> {
  private static final long serialVersionUID = 1;

  public final int features;
  public final int classes;
  public final boolean isMultinomial;

  /** Those of coefficients: one if binomial, else one for each class. */
  public final int sets;

  private final Regression settings;
  private final double[] summary;
  private double[] initialModel;

  /**
   * Settles the model's shape.
   *
   * @param statedClasses the number of classes if it is known beforehand, else 0
   */
  public LogisticProblem(double[] summary, Regression settings, String family, int statedClasses) {
    this.summary = summary;
    this.settings = settings;
    features = NativeRows.width(summary);
    int seen = NativeSolvers.classes(summary);
    if (statedClasses > 0 && statedClasses < seen) {
      throw new IllegalArgumentException(
          "the labels' metadata states "
              + statedClasses
              + " classes, but a label is "
              + (seen - 1));
    }
    classes = Math.max(seen, statedClasses);
    String name = family.toLowerCase(Locale.ROOT);
    if (name.equals("binomial") && classes > 2) {
      throw new IllegalArgumentException(
          "the binomial family supports 1 or 2 classes, but there are " + classes);
    }
    isMultinomial = name.equals("multinomial") || classes > 2;
    sets = isMultinomial ? classes : 1;
  }

  /** Starts from these coefficients, set by set, and intercepts. */
  public void startFrom(double[] coefficients, double[] intercepts) {
    initialModel = Arrays.copyOf(coefficients, coefficients.length + intercepts.length);
    System.arraycopy(intercepts, 0, initialModel, coefficients.length, intercepts.length);
  }

  @Override
  public Solution solve(long context, Passes passes) {
    return new Solution(
        NativeSolvers.fitLogistic(
            context, summary, settings.encoded, classes, isMultinomial, initialModel, passes),
        sets * features,
        isMultinomial);
  }

  /** A fitted model, and the objective at the start and after each iteration. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public final double[] coefficients;
    public final double[] intercepts;
    public final double[] history;
    public final boolean converged;
    public final boolean isMultinomial;

    private Solution(double[][] fit, int count, boolean isMultinomial) {
      this.isMultinomial = isMultinomial;
      coefficients = Arrays.copyOf(fit[0], count);
      intercepts = Arrays.copyOfRange(fit[0], count, fit[0].length);
      history = fit[1];
      converged = fit[2][0] == 1;
    }
  }
}
