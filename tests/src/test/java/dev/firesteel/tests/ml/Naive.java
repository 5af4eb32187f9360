package dev.firesteel.tests.ml;

import java.util.Arrays;

/** Penalties, slopes, covariances and clusters by plain loops. */
public final class Naive {
  private Naive() {}

  public static double[] ones(int count) {
    double[] ones = new double[count];
    Arrays.fill(ones, 1);
    return ones;
  }

  static double dot(double[] x, double[] y) {
    double sum = 0;
    for (int at = 0; at < x.length; at++) {
      sum += x[at] * y[at];
    }
    return sum;
  }

  /** The L2 penalty on one set of coefficients, each of which is first multiplied by its size. */
  static double ridge(double[] coefficients, double regParam, double[] sizes) {
    double sum = 0;
    for (int at = 0; at < sizes.length; at++) {
      sum += Math.pow(coefficients[at] * sizes[at], 2);
    }
    return regParam * sum / 2;
  }

  /** A ridge logistic objective's slope in each coefficient, set by set, then in each intercept. */
  static double[] logisticSlopes(
      Table table, double[] coefficients, double[] intercepts, double regParam, double[] sizes) {
    int width = table.width();
    double total = Arrays.stream(table.weights).sum();
    double[] slopes = new double[coefficients.length + intercepts.length];
    for (int at = 0; at < coefficients.length; at++) {
      slopes[at] = regParam * Math.pow(sizes[at % width], 2) * coefficients[at];
    }
    for (int row = 0; row < table.rows.length; row++) {
      double[] errors = Table.probabilities(table.rows[row], coefficients, intercepts);
      errors[(int) table.labels[row]]--;
      for (int set = 0; set < intercepts.length; set++) {
        double slope = table.weights[row] / total * errors[errors.length - intercepts.length + set];
        slopes[coefficients.length + set] += slope;
        for (int at = 0; at < width; at++) {
          slopes[set * width + at] += slope * table.rows[row][at];
        }
      }
    }
    return slopes;
  }

  static double[][] split(double[] rowMajor, int width) {
    double[][] rows = new double[rowMajor.length / width][];
    Arrays.setAll(rows, row -> Arrays.copyOfRange(rowMajor, row * width, (row + 1) * width));
    return rows;
  }

  /** Turns round each vector that points away from its expected one. */
  public static double[] signedLike(double[] expected, double[] actual, int width) {
    double[][] like = split(expected, width);
    double[][] vectors = split(actual, width);
    double[] signed = new double[actual.length];
    Arrays.setAll(
        signed, at -> actual[at] * Math.signum(dot(like[at / width], vectors[at / width])));
    return signed;
  }

  /** The rows less their weighted mean, which is found as a distance from the first row. */
  static double[][] centred(Table table) {
    double total = Arrays.stream(table.weights).sum();
    double[][] rows = new double[table.rows.length][table.width()];
    for (int column = 0; column < table.width(); column++) {
      double mean = 0;
      for (int row = 0; row < rows.length; row++) {
        rows[row][column] = table.rows[row][column] - table.rows[0][column];
        mean += table.weights[row] * rows[row][column] / total;
      }
      for (double[] row : rows) {
        row[column] -= mean;
      }
    }
    return rows;
  }

  /** The sum of each row times its weight and its product with a vector. */
  static double[] scatterTimes(double[][] rows, double[] weights, double[] vector) {
    double[] product = new double[vector.length];
    for (int row = 0; row < rows.length; row++) {
      double factor = weights[row] * dot(rows[row], vector);
      for (int column = 0; column < vector.length; column++) {
        product[column] += factor * rows[row][column];
      }
    }
    return product;
  }

  static double distance(double[] row, double[] centre, boolean isCosine) {
    if (isCosine) {
      return 1 - dot(row, centre) / Math.sqrt(dot(row, row) * dot(centre, centre));
    }
    double sum = 0;
    for (int at = 0; at < row.length; at++) {
      sum += (row[at] - centre[at]) * (row[at] - centre[at]);
    }
    return sum;
  }

  public static int nearest(double[] row, double[][] centres, boolean isCosine) {
    int best = 0;
    double least = Double.POSITIVE_INFINITY;
    for (int centre = 0; centre < centres.length; centre++) {
      double distance = distance(row, centres[centre], isCosine);
      best = distance < least ? centre : best;
      least = Math.min(least, distance);
    }
    return best;
  }

  /** Moves the centres by one step of Lloyd's iteration, and returns the cost before it. */
  static double lloyd(Table table, double[][] centres, boolean isCosine) {
    double[][] sums = new double[centres.length][table.width()];
    double[] weights = new double[centres.length];
    double cost = 0;
    for (int row = 0; row < table.rows.length; row++) {
      double[] values = table.rows[row];
      int centre = nearest(values, centres, isCosine);
      double factor = table.weights[row] / (isCosine ? Math.sqrt(dot(values, values)) : 1);
      for (int column = 0; column < values.length; column++) {
        sums[centre][column] += factor * values[column];
      }
      weights[centre] += table.weights[row];
      cost += table.weights[row] * distance(values, centres[centre], isCosine);
    }
    for (int centre = 0; centre < centres.length; centre++) {
      double[] sum = weights[centre] > 0 ? sums[centre] : centres[centre];
      double divisor =
          isCosine ? Math.sqrt(dot(sum, sum)) : weights[centre] > 0 ? weights[centre] : 1;
      centres[centre] = Arrays.stream(sum).map(part -> part / divisor).toArray();
    }
    return cost;
  }
}
