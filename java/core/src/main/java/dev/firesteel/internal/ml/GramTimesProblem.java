package dev.firesteel.internal.ml;

import dev.firesteel.internal.ml.ProductsProblem.Solution;

/** The rows' Gram matrix times a vector, from one pass that never forms that matrix. */
public final class GramTimesProblem extends Problem<Solution> {
  private static final long serialVersionUID = 1;

  private final double[] vector;

  /** The rows' labels must be 0. */
  public GramTimesProblem(double[] vector) {
    super("GramTimes", Solution.class);
    this.vector = vector;
  }

  @Override
  void widen(Solution solution, Narrowing narrowing) {
    solution.values = narrowing.widen(solution.values);
  }
}
