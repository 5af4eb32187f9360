package dev.firesteel.tests.ml;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Arrays;
import java.util.function.IntFunction;

/** Weighted rows in arithmetic of 100 digits, whose exponents have no limit. */
final class Precise {
  static final MathContext DIGITS = new MathContext(100);

  final BigDecimal[] weights;
  final BigDecimal weight;
  final BigDecimal[] means;

  /** Feature by feature, less their means. */
  final BigDecimal[][] centred;

  Precise(double[][] rows, double[] rowWeights) {
    weights = of(rowWeights);
    weight = sum(rows.length, row -> weights[row]);
    means = new BigDecimal[rows[0].length];
    centred = new BigDecimal[means.length][];
    for (int column = 0; column < means.length; column++) {
      int own = column;
      BigDecimal[] values = of(Arrays.stream(rows).mapToDouble(row -> row[own]).toArray());
      // Starting from one of the values keeps a constant's mean exact.
      BigDecimal mean = values[0].add(mean(row -> values[row].subtract(values[0], DIGITS)), DIGITS);
      means[column] = mean;
      centred[column] = each(values.length, row -> values[row].subtract(mean, DIGITS));
    }
  }

  static BigDecimal of(double value) {
    return new BigDecimal(value, DIGITS);
  }

  static BigDecimal[] of(double[] values) {
    return each(values.length, at -> of(values[at]));
  }

  static BigDecimal[] each(int count, IntFunction<BigDecimal> value) {
    BigDecimal[] values = new BigDecimal[count];
    Arrays.setAll(values, value);
    return values;
  }

  static BigDecimal sum(int count, IntFunction<BigDecimal> term) {
    return Arrays.stream(each(count, term)).reduce(BigDecimal.ZERO, (a, b) -> a.add(b, DIGITS));
  }

  static double ratio(BigDecimal numerator, BigDecimal denominator) {
    return denominator.signum() == 0 ? 0 : numerator.divide(denominator, DIGITS).doubleValue();
  }

  BigDecimal mean(IntFunction<BigDecimal> ofRow) {
    return sum(weights.length, row -> weights[row].multiply(ofRow.apply(row), DIGITS))
        .divide(weight, DIGITS);
  }

  BigDecimal covariance(int first, int second) {
    return mean(row -> centred[first][row].multiply(centred[second][row], DIGITS));
  }

  BigDecimal deviation(int feature) {
    return covariance(feature, feature).sqrt(DIGITS);
  }

  /** What a deviation is multiplied by to be unbiased. */
  double unbiasing() {
    return Math.sqrt(ratio(weight, weight.subtract(mean(row -> weights[row]), DIGITS)));
  }

  /** The rows less their means and over their deviations, each value rounded only once. */
  double[][] standardized() {
    BigDecimal[] deviations = each(means.length, this::deviation);
    double[][] rows = new double[weights.length][means.length];
    for (int row = 0; row < rows.length; row++) {
      for (int column = 0; column < means.length; column++) {
        rows[row][column] = ratio(centred[column][row], deviations[column]);
      }
    }
    return rows;
  }

  /** Inverts a positive semidefinite matrix. A dependent variable's row and column become zeros. */
  static BigDecimal[][] inverse(BigDecimal[][] matrix) {
    int order = matrix.length;
    BigDecimal[][] swept =
        Arrays.stream(matrix).map(BigDecimal[]::clone).toArray(BigDecimal[][]::new);
    for (int pivot = 0; pivot < order; pivot++) {
      boolean isFree = ratio(swept[pivot][pivot], matrix[pivot][pivot]) > 1e-70;
      BigDecimal scale =
          isFree ? BigDecimal.ONE.divide(swept[pivot][pivot], DIGITS) : BigDecimal.ZERO;
      BigDecimal[] own = swept[pivot];
      own[pivot] = BigDecimal.ONE;
      Arrays.setAll(own, at -> own[at].multiply(scale, DIGITS));
      for (BigDecimal[] row : swept) {
        if (row != own) {
          BigDecimal factor = row[pivot];
          row[pivot] = BigDecimal.ZERO;
          Arrays.setAll(row, at -> row[at].subtract(factor.multiply(own[at]), DIGITS));
        }
      }
    }
    return swept;
  }
}
