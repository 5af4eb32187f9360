package dev.firesteel.tests.ml;

import static dev.firesteel.tests.ml.Precise.DIGITS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.TrainingSet;
import java.math.BigDecimal;
import java.util.Arrays;

/** Both solvers reach the optimum of least squares, as nearly as its conditioning allows. */
final class HardLeastSquares implements HardDataTest.Property {
  final BigDecimal[] optimum;

  private final Table table;
  private final int width;

  /** The features, and then the label. */
  private final Precise exact;

  private final BigDecimal[][] covariance;

  /** The sum of the variance inflation factors, which is about the squared condition number. */
  private double inflation;

  HardLeastSquares(HardData data) {
    this(labelled(data));
  }

  HardLeastSquares(Table table) {
    this.table = table;
    width = table.width();
    double[][] joined = new double[table.rows.length][];
    for (int row = 0; row < joined.length; row++) {
      joined[row] = Arrays.copyOf(table.rows[row], width + 1);
      joined[row][width] = table.labels[row];
    }
    exact = new Precise(joined, table.weights);
    covariance = new BigDecimal[width][];
    Arrays.setAll(covariance, row -> Precise.each(width, at -> exact.covariance(row, at)));
    BigDecimal[][] inverse = Precise.inverse(covariance);
    BigDecimal[] withLabel = Precise.each(width, at -> exact.covariance(at, width));
    optimum = Precise.each(width, row -> dot(inverse[row], withLabel));
    for (int at = 0; at < width; at++) {
      inflation += inverse[at][at].multiply(covariance[at][at], DIGITS).doubleValue();
    }
  }

  private static Table labelled(HardData data) {
    double[] truth = data.random.doubles(data.width(), -2, 2).toArray();
    double offset = data.random.nextBoolean() ? 0 : data.power(0, 15);
    double[] labels =
        Arrays.stream(new Precise(data.rows, Naive.ones(data.rows.length)).standardized())
            .mapToDouble(row -> offset + Naive.dot(row, truth) + data.random.nextGaussian())
            .toArray();
    return new Table(data.rows, labels, data.weights);
  }

  double inflation() {
    return inflation;
  }

  /** The standard deviation of the optimum's predictions. */
  double fittedDeviation() {
    BigDecimal variance = dot(optimum, Precise.each(width, at -> dot(covariance[at], optimum)));
    return Math.sqrt(Math.abs(variance.doubleValue()));
  }

  private BigDecimal dot(BigDecimal[] first, BigDecimal[] second) {
    return Precise.sum(width, at -> first[at].multiply(second[at], DIGITS));
  }

  @Override
  public Table table() {
    return table;
  }

  @Override
  public void accept(TrainingSet set) {
    for (String solver : new String[] {"normal", "l-bfgs"}) {
      LinearModel model = new LinearTrainer().withSolver(solver).withTol(0).fit(set);
      assertTrue(model.converged() || inflation > 1e16, solver + " did not converge");
      // Beyond this, changing the last bits of the rows could make the features dependent.
      if (model.converged() && inflation < 1e24) {
        assertOptimal(model, solver + " at an inflation of " + inflation);
      }
    }
  }

  /** Duplicates may share a coefficient in any way, so this compares what the models predict. */
  void assertOptimal(LinearModel model, String what) {
    BigDecimal[] found = Precise.of(model.coefficients());
    BigDecimal[] error = Precise.each(width, at -> found[at].subtract(optimum[at], DIGITS));
    BigDecimal excess = dot(error, Precise.each(width, at -> dot(covariance[at], error)));
    double relative = Math.sqrt(Math.abs(Precise.ratio(excess, exact.covariance(width, width))));
    double allowed = (what.startsWith("normal") ? 1e-11 : 1e-6) + 1e-12 * Math.sqrt(inflation);
    assertTrue(relative <= allowed, what + " is off by " + relative);

    double size = Math.abs(exact.means[width].doubleValue()) + 1;
    for (int at = 0; at < width; at++) {
      size +=
          found[at].multiply(exact.means[at].abs().add(exact.deviation(at))).abs().doubleValue();
    }
    double intercept = exact.means[width].subtract(dot(found, exact.means)).doubleValue();
    assertEquals(intercept, model.intercept(), 1e-13 * size, what + ", the intercept");
  }
}
