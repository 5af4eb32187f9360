package dev.firesteel.internal.ml;

import dev.firesteel.internal.Arguments;
import dev.firesteel.internal.jni.NativeSolvers;
import java.io.Serializable;
import java.util.Arrays;

/** A fit of k-means. It starts from its centres, or else from its first rows. */
public final class KMeansProblem implements Problem<KMeansProblem.Solution> {
  private static final long serialVersionUID = 1;

  /** Each step has its seeds drawn before the fit. A handful of steps is usual. */
  private static final int MOST_STEPS = 10_000;

  public int clusters;
  public int maxIter;
  public double tol;
  public boolean isCosine;

  /** Row by row, or null. */
  public double[] centres;

  /** Pairs of a partition's number, and a row's among those of its rows that have weight. */
  public double[] firstRows = {};

  /** For each step of k-means||, a generator's state for each partition. None is 0. */
  public long[][] states = {};

  /** Whether to count the last centres' rows, which takes one more pass. */
  public boolean countsRows;

  private final double[] summary;

  public KMeansProblem(double[] summary) {
    this.summary = summary;
  }

  public static int checkSteps(int initSteps) {
    return Arguments.fromOneTo(MOST_STEPS, initSteps, "initSteps");
  }

  @Override
  public Solution solve(long context, Passes passes) {
    double[][] fit =
        NativeSolvers.fitKMeans(
            context,
            summary,
            clusters,
            maxIter,
            tol,
            isCosine,
            centres,
            firstRows,
            Arrays.stream(states).flatMapToLong(Arrays::stream).toArray(),
            states.length == 0 ? 0 : states[0].length,
            passes);
    return new Solution(
        fit, countsRows ? NativeSolvers.clusterSizes(summary, fit[0], isCosine, passes)[0] : null);
  }

  /** A fitted model. */
  public static final class Solution implements Serializable {
    private static final long serialVersionUID = 1;

    public final double[] centres;
    public final double cost;
    public final int iterations;
    public final boolean converged;

    /** Null unless they were counted. */
    public final double[] sizes;

    private Solution(double[][] fit, double[] sizes) {
      centres = fit[0];
      cost = fit[1][0];
      iterations = (int) fit[1][1];
      converged = fit[1][2] == 1;
      this.sizes = sizes;
    }
  }
}
