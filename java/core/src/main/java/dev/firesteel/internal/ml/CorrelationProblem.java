package dev.firesteel.internal.ml;

import java.io.Serializable;
import java.util.Arrays;

/** A search for Pearson's correlations. */
public final class CorrelationProblem extends Problem<CorrelationProblem.Solution> {
  private static final long serialVersionUID = 1;

  public CorrelationProblem() {
    super("Correlation", Solution.class);
  }

  /** An absent column is constant, so it has NaN with every other. */
  @Override
  void widen(Solution solution, Narrowing narrowing) {
    int width = narrowing.width;
    double[] wide = new double[width * width];
    Arrays.setAll(wide, at -> at % (width + 1) == 0 ? 1 : Double.NaN);
    solution.matrix = narrowing.widenSquareInto(wide, solution.matrix);
  }

  /** The whole symmetric matrix. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public double[] matrix;
  }
}
