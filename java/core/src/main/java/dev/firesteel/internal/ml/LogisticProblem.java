package dev.firesteel.internal.ml;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Locale;

/** A fit of logistic regression. */
public final class LogisticProblem extends Problem<LogisticProblem.Solution> {
  private static final long serialVersionUID = 1;

  public final transient int features;
  public final int classes;
  public final boolean isMultinomial;

  /** The sets of coefficients: one if binomial, else one for each class. */
  public final transient int sets;

  final Regression regression;
  private double[] initialModel;

  /**
   * Settles the model's shape.
   *
   * @param statedClasses the number of classes if it is known beforehand, else 0
   */
  public LogisticProblem(
      RowSummary summary, Regression regression, String family, int statedClasses) {
    super("Logistic", Solution.class);
    this.regression = regression;
    features = summary.width();
    int seen = summary.classes();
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

  /** A fitted model, and the objective at the start and after each iteration. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public double[] coefficients;
    public double[] intercepts;
    public double[] history;
    public boolean converged;
    public boolean isMultinomial;
  }
}
