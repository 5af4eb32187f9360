package dev.firesteel.tests.ml;

import java.util.Arrays;

/** Huber regression by plain loops. A model is its coefficients, its intercept and its scale. */
final class NaiveHuber {
  private final Table table;
  private final int width;
  private final double epsilon;
  private final double regParam;

  /** What each coefficient is multiplied by in the penalty. */
  private final double[] sizes;

  private final double[] shares;

  NaiveHuber(Table table, double epsilon, double regParam, double[] sizes) {
    this.table = table;
    this.epsilon = epsilon;
    this.regParam = regParam;
    this.sizes = sizes;
    width = table.width();
    double total = Arrays.stream(table.weights).sum();
    shares = Arrays.stream(table.weights).map(weight -> weight / total).toArray();
  }

  static double[] model(double[] coefficients, double intercept, double scale) {
    double[] model = Arrays.copyOf(coefficients, coefficients.length + 2);
    model[coefficients.length] = intercept;
    model[coefficients.length + 1] = scale;
    return model;
  }

  double objective(double[] model) {
    double scale = model[width + 1];
    double value = Naive.ridge(model, regParam, sizes);
    for (int row = 0; row < shares.length; row++) {
      double size = Math.abs(error(model, row)) / scale;
      double loss = size <= epsilon ? size * size : 2 * epsilon * size - epsilon * epsilon;
      value += shares[row] * (scale + loss * scale) / 2;
    }
    return value;
  }

  /** The objective's slope in each number of a model. */
  double[] gradient(double[] model) {
    double[] gradient = new double[width + 2];
    for (int row = 0; row < shares.length; row++) {
      double slope = Math.max(-epsilon, Math.min(epsilon, error(model, row) / model[width + 1]));
      for (int at = 0; at <= width; at++) {
        gradient[at] += shares[row] * slope * value(row, at);
      }
      gradient[width + 1] += shares[row] * (1 - slope * slope) / 2;
    }
    for (int at = 0; at < width; at++) {
      gradient[at] += regParam * sizes[at] * sizes[at] * model[at];
    }
    return gradient;
  }

  /** Descends by reweighted least squares, one number at a time, from a model of zeros. */
  double[] solve() {
    double[] model = model(new double[width], 0, 1);
    for (int sweep = 0; sweep < 150; sweep++) {
      for (int at = 0; at <= width; at++) {
        double curvature = at < width ? regParam * sizes[at] * sizes[at] : 0;
        for (int row = 0; row < shares.length; row++) {
          double spread = Math.max(model[width + 1], Math.abs(error(model, row)) / epsilon);
          curvature += shares[row] * value(row, at) * value(row, at) / spread;
        }
        model[at] -= gradient(model)[at] / curvature;
      }
      double meanSquare = Math.max(0.01, 1 - 2 * gradient(model)[width + 1]);
      model[width + 1] = Math.max(1e-12, model[width + 1] * Math.sqrt(meanSquare));
    }
    return model;
  }

  private double value(int row, int at) {
    return at < width ? table.rows[row][at] : 1;
  }

  private double error(double[] model, int row) {
    return Naive.dot(table.rows[row], model) + model[width] - table.labels[row];
  }
}
