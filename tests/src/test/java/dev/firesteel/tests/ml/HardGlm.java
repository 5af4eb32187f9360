package dev.firesteel.tests.ml;

import static dev.firesteel.tests.ml.Precise.DIGITS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ml.GlmModel;
import dev.firesteel.ml.GlmTrainer;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.TrainingSet;
import java.math.BigDecimal;
import java.util.Arrays;

/**
 * Least squares reaches its exact optimum. So does a fit with the log link: a step of Fisher's
 * scoring in high precision, from the fitted coefficients and the best intercept for them, moves
 * the margins by next to nothing.
 */
final class HardGlm implements HardDataTest.Property {
  /** The equations of a step square the condition number, and lose features from here on. */
  private static final double MOST_INFLATION = 1e11;

  /** From this inflation on, rounding may hide that features are not exactly dependent. */
  private static final double DEPENDENT = 1e15;

  private final HardLeastSquares leastSquares;
  private final Table table;
  private final boolean isPoisson;
  private final Precise plain;

  HardGlm(HardData data) {
    isPoisson = data.random.nextBoolean();
    double unit = data.random.nextBoolean() ? 1 : data.power(0, 12);
    double[] truth = data.random.doubles(data.width(), -0.2, 0.2).toArray();
    double[] labels =
        Arrays.stream(new Precise(data.rows, Naive.ones(data.rows.length)).standardized())
            .mapToDouble(row -> unit * Math.exp(Naive.dot(row, truth) + data.random.nextDouble()))
            .toArray();
    table = new Table(data.rows, labels, data.weights);
    plain = new Precise(data.rows, data.weights);
    // In light rows that lie very far out, the optimum of a log link has means beyond doubles.
    boolean isFarOut =
        Arrays.stream(plain.standardized())
            .flatMapToDouble(Arrays::stream)
            .anyMatch(value -> Math.abs(value) > 100);
    leastSquares = isFarOut || data.random.nextInt(5) == 0 ? new HardLeastSquares(data) : null;
  }

  @Override
  public Table table() {
    return leastSquares == null ? table : leastSquares.table();
  }

  @Override
  public void accept(TrainingSet set) {
    if (leastSquares == null) {
      checkLogLink(set);
      return;
    }
    GlmModel model = new GlmTrainer().fit(set);
    double inflation = leastSquares.inflation();
    assertTrue(model.converged() || inflation > MOST_INFLATION, "it did not converge");
    if (model.converged() && inflation < DEPENDENT) {
      leastSquares.assertOptimal(
          LinearModel.of(model.coefficients(), model.intercept()), "normal, at " + inflation);
    }
  }

  private void checkLogLink(TrainingSet set) {
    GlmTrainer trainer = new GlmTrainer().withFamily(isPoisson ? "poisson" : "gamma");
    GlmModel model = trainer.withLink("log").withTol(1e-9).withMaxIter(100).fit(set);
    int width = table.width();
    BigDecimal[] found = Precise.of(model.coefficients());
    BigDecimal atMean = Precise.sum(width, at -> found[at].multiply(plain.means[at], DIGITS));
    double[] means = new double[table.rows.length];
    double[] sums = new double[2];
    for (int row = 0; row < means.length; row++) {
      BigDecimal[] values = Precise.of(table.rows[row]);
      BigDecimal margin = Precise.sum(width, at -> found[at].multiply(values[at], DIGITS));
      means[row] = Math.exp(margin.subtract(atMean).doubleValue());
      double weight = table.weights[row] / (isPoisson ? 1 : means[row]);
      sums[0] += weight * table.labels[row];
      sums[1] += weight * means[row];
    }
    double level = sums[0] / sums[1];
    double[] residuals = new double[means.length];
    double[] weights = new double[means.length];
    Arrays.setAll(residuals, row -> table.labels[row] / (level * means[row]) - 1);
    Arrays.setAll(weights, row -> table.weights[row] * (isPoisson ? means[row] : 1));
    HardLeastSquares step = new HardLeastSquares(new Table(table.rows, residuals, weights));

    assertTrue(model.converged() || step.inflation() > MOST_INFLATION, "it did not converge");
    if (model.converged() && step.inflation() < DEPENDENT) {
      assertEquals(0, step.fittedDeviation(), 1e-8, "the step at an inflation " + step.inflation());
      double size =
          Precise.sum(width, at -> found[at].multiply(plain.means[at]).abs()).doubleValue();
      double intercept = Math.log(level) - atMean.doubleValue();
      assertEquals(intercept, model.intercept(), 1e-8 + 1e-14 * size, "the intercept");
    }
  }
}
