package dev.firesteel.tests.ml;

import java.util.Arrays;

/** A support vector classifier's objective by a plain loop, and a lower bound from its dual. */
final class NaiveHinge {
  private final Table table;
  private final double regParam;

  /** What each coefficient is multiplied by in the penalty. */
  private final double[] sizes;

  private final double[] shares;
  private final double[] signs;

  NaiveHinge(Table table, double regParam, double[] sizes) {
    this.table = table;
    this.regParam = regParam;
    this.sizes = sizes;
    double total = Arrays.stream(table.weights).sum();
    shares = Arrays.stream(table.weights).map(weight -> weight / total).toArray();
    signs = Arrays.stream(table.labels).map(label -> 2 * label - 1).toArray();
  }

  double objective(double[] coefficients, double intercept) {
    double value = Naive.ridge(coefficients, regParam, sizes);
    for (int row = 0; row < shares.length; row++) {
      double margin = Naive.dot(table.rows[row], coefficients) + intercept;
      value += shares[row] * Math.max(0, 1 - signs[row] * margin);
    }
    return value;
  }

  /** Climbs the dual by sequential minimal optimization. No model has a lower objective. */
  double lowerBound(boolean hasIntercept) {
    // Each row's dual variable is kept times its sign. An intercept makes those sum to 0.
    double[] duals = new double[shares.length];
    double[] coefficients = new double[sizes.length];
    for (int step = 0; step < 100_000; step++) {
      // With no intercept, a row of zeros with any dual variable may be the other of a pair.
      int rising = -1;
      int falling = -1;
      double greatest = hasIntercept ? Double.NEGATIVE_INFINITY : 0;
      double least = -greatest;
      for (int row = 0; row < duals.length; row++) {
        // Rows of next to no weight can have the steepest slopes, and would take every step.
        if (shares[row] < 1e-13) {
          continue;
        }
        double slope = signs[row] - Naive.dot(table.rows[row], coefficients);
        if (slope > greatest && roomToRise(duals, row) > 0) {
          greatest = slope;
          rising = row;
        }
        if (slope < least && roomToFall(duals, row) > 0) {
          least = slope;
          falling = row;
        }
      }
      if (greatest - least < 1e-9) {
        break;
      }
      move(duals, coefficients, rising, falling, greatest - least);
    }
    return Naive.dot(duals, signs) - Naive.ridge(coefficients, regParam, sizes);
  }

  private double roomToRise(double[] duals, int row) {
    return row < 0 ? 1 : Math.max(0, signs[row] * shares[row]) - duals[row];
  }

  private double roomToFall(double[] duals, int row) {
    return row < 0 ? 1 : duals[row] - Math.min(0, signs[row] * shares[row]);
  }

  private void move(double[] duals, double[] coefficients, int rising, int falling, double slope) {
    double[] change = new double[sizes.length];
    double curvature = 0;
    for (int at = 0; at < change.length; at++) {
      double difference =
          (rising < 0 ? 0 : table.rows[rising][at]) - (falling < 0 ? 0 : table.rows[falling][at]);
      change[at] = sizes[at] == 0 ? 0 : difference / (regParam * sizes[at] * sizes[at]);
      curvature += change[at] * difference;
    }
    double room = Math.min(roomToRise(duals, rising), roomToFall(duals, falling));
    double step = Math.min(room, slope / curvature);
    Arrays.setAll(coefficients, at -> coefficients[at] + step * change[at]);
    if (rising >= 0) {
      duals[rising] += step;
    }
    if (falling >= 0) {
      duals[falling] -= step;
    }
  }
}
