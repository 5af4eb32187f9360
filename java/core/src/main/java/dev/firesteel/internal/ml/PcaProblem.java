package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.NativeSolvers;
import java.io.Serializable;

/** A search for principal components. */
public final class PcaProblem implements Problem<PcaProblem.Solution> {
  private static final long serialVersionUID = 1;

  private final double[] summary;
  private final int count;

  public PcaProblem(double[] summary, int k) {
    this.summary = summary;
    count = k;
  }

  @Override
  public Solution solve(long context, Passes passes) {
    return new Solution(NativeSolvers.fitPca(context, summary, count, passes));
  }

  /** A fitted model. The components lie one after another. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public final double[] components;
    public final double[] explainedVariance;
    public final double[] means;

    private Solution(double[][] fit) {
      components = fit[0];
      explainedVariance = fit[1];
      means = fit[2];
    }
  }
}
