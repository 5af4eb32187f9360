package dev.firesteel.internal.ml;

import java.io.Serializable;

/** The sums of the products of each pair of features, or else their unbiased covariance. */
public final class ProductsProblem extends Problem<ProductsProblem.Solution> {
  private static final long serialVersionUID = 1;

  private final boolean isCovariance;

  public ProductsProblem(boolean isCovariance) {
    super("Products", Solution.class);
    this.isCovariance = isCovariance;
  }

  @Override
  void widen(Solution solution, Narrowing narrowing) {
    double[] wide = new double[narrowing.width * narrowing.width];
    solution.values = narrowing.widenSquareInto(wide, solution.values);
  }

  /** A whole symmetric matrix, or a vector. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public double[] values;
  }
}
