package dev.firesteel.internal;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Locale;

/** All that a logistic fit needs besides its rows. Spark sends it to where they are. */
public final class LogisticProblem implements Serializable {
  private static final long serialVersionUID = 1;

  public final int features;
  public final int classes;
  public final boolean isMultinomial;

  /** Those of coefficients: one if binomial, else one for each class. */
  public final int sets;

  public double regParam;
  public double elasticNetParam;
  public int maxIter;
  public double tol;
  public boolean fitIntercept;
  public boolean standardization;

  private final double[] summary;
  private double[] initialModel;

  /**
   * Settles the model's shape.
   *
   * @param statedClasses the number of classes if it is known beforehand, else 0
   */
  public LogisticProblem(double[] summary, String family, int statedClasses) {
    this.summary = summary;
    features = NativeRows.width(summary);
    int seen = NativeLogistic.classes(summary);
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

  /** Runs the solver on this thread, within a context's host memory limit. */
  public Solution solve(long context, Passes passes) {
    double[] all =
        NativeLogistic.fit(
            context,
            summary,
            classes,
            isMultinomial,
            regParam,
            elasticNetParam,
            maxIter,
            tol,
            fitIntercept,
            standardization,
            initialModel,
            passes);
    return new Solution(all, sets * features, sets);
  }

  /** A fitted model, and the objective at the start and after each iteration. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public final double[] coefficients;
    public final double[] intercepts;
    public final double[] history;

    private Solution(double[] all, int count, int sets) {
      coefficients = Arrays.copyOf(all, count);
      intercepts = Arrays.copyOfRange(all, count, count + sets);
      history = Arrays.copyOfRange(all, count + sets, all.length);
    }
  }
}
