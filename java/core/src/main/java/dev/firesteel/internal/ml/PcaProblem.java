package dev.firesteel.internal.ml;

import java.io.Serializable;

/** A search for principal components. */
public final class PcaProblem extends Problem<PcaProblem.Solution> {
  private static final long serialVersionUID = 1;

  final int count;

  public PcaProblem(int k) {
    super("Pca", Solution.class);
    count = k;
  }

  /** A fitted model. The components lie one after another. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public double[] components;
    public double[] explainedVariance;
    public double[] means;
  }
}
