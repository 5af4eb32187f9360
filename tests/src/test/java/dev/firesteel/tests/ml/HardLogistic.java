package dev.firesteel.tests.ml;

import static dev.firesteel.tests.ml.Precise.DIGITS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * A ridge fit reaches the optimum from the usual start and from a distant one. The reference is
 * Newton's method, on rows that were standardized in high precision and are then benign.
 */
final class HardLogistic implements HardDataTest.Property {
  private static final double PENALTY = 0.05;

  private final Table table;
  private final Precise exact;
  private final int width;
  private final int sets;
  private final BigDecimal[] deviations;

  /** Over the unbiased deviations, and with a 1 for the intercept. */
  private final double[][] standardized;

  /** For each set, the standardized coefficients and then the intercept. */
  private final double[] optimum;

  private final LogisticModel distant;

  HardLogistic(HardData data) {
    width = data.width();
    sets = data.random.nextInt(3) == 0 ? 3 : 1;
    exact = new Precise(data.rows, data.weights);
    double unbiasing = exact.unbiasing();
    deviations = Precise.each(width, at -> exact.deviation(at).multiply(Precise.of(unbiasing)));
    standardized = exact.standardized();
    double[] labels = new double[standardized.length];
    for (int row = 0; row < labels.length; row++) {
      double[] values = Arrays.copyOf(standardized[row], width + 1);
      Arrays.setAll(values, at -> at < width ? values[at] / unbiasing : 1);
      standardized[row] = values;
      // Every class has some of the heavy rows, wherever those are.
      boolean isRegular = row % 8 < 3 || (labels.length - 1 - row) % 8 < 3;
      labels[row] = (isRegular ? row : values[0] > 0 ? 1 : 0) % Math.max(sets, 2);
    }
    table = new Table(data.rows, labels, data.weights);
    optimum = new double[sets * (width + 1)];
    for (int step = 0; step < 60; step++) {
      improve();
    }
    double[] start = new double[sets * width];
    BigDecimal far = Precise.of(data.power(1, 9));
    Arrays.setAll(
        start, at -> data.random.nextGaussian() * Precise.ratio(far, deviations[at % width]));
    distant = LogisticModel.of(start, data.random.doubles(sets, -1e3, 1e3).toArray());
  }

  private double objective(double[] model) {
    double value = 0;
    for (int row = 0; row < standardized.length; row++) {
      double[] margins = new double[Math.max(sets, 2)];
      for (int at = 0; at < model.length; at++) {
        margins[at / (width + 1) + margins.length - sets] +=
            model[at] * standardized[row][at % (width + 1)];
      }
      double largest = Arrays.stream(margins).max().orElseThrow();
      double total = Arrays.stream(margins).map(margin -> Math.exp(margin - largest)).sum();
      value += table.weights[row] * (largest - margins[(int) table.labels[row]] + Math.log(total));
    }
    value /= exact.weight.doubleValue();
    for (int at = 0; at < model.length; at++) {
      value += at % (width + 1) < width ? PENALTY / 2 * model[at] * model[at] : 0;
    }
    return value;
  }

  /** One step of Newton's method, halved until it does no harm. */
  private void improve() {
    int count = optimum.length;
    double[] gradient = new double[count];
    double[][] hessian = new double[count][count];
    double weight = exact.weight.doubleValue();
    for (int row = 0; row < standardized.length; row++) {
      double[] values = standardized[row];
      double[] chances = Table.probabilities(values, optimum, new double[sets]);
      int first = chances.length - sets;
      for (int at = 0; at < count; at++) {
        int own = first + at / (width + 1);
        double term = table.weights[row] / weight * values[at % (width + 1)];
        gradient[at] += term * (chances[own] - (table.labels[row] == own ? 1 : 0));
        for (int other = 0; other < count; other++) {
          int theirs = first + other / (width + 1);
          double bend = chances[own] * ((own == theirs ? 1 : 0) - chances[theirs]);
          hessian[at][other] += term * bend * values[other % (width + 1)];
        }
      }
    }
    for (int at = 0; at < count; at++) {
      boolean isPenalised = at % (width + 1) < width;
      gradient[at] += isPenalised ? PENALTY * optimum[at] : 0;
      // The intercepts of a multinomial model can all move together.
      hessian[at][at] += isPenalised ? PENALTY : 1e-9;
    }
    // Gauss and Jordan's elimination leaves a diagonal.
    for (int pivot = 0; pivot < count; pivot++) {
      for (int row = 0; row < count; row++) {
        double factor = row == pivot ? 0 : hessian[row][pivot] / hessian[pivot][pivot];
        gradient[row] -= factor * gradient[pivot];
        for (int at = 0; at < count; at++) {
          hessian[row][at] -= factor * hessian[pivot][at];
        }
      }
    }
    double before = objective(optimum);
    for (double share = 1; share > 1e-20; share /= 2) {
      double step = share;
      double[] next = new double[count];
      Arrays.setAll(next, at -> optimum[at] - step * gradient[at] / hessian[at][at]);
      if (objective(next) <= before) {
        System.arraycopy(next, 0, optimum, 0, count);
        return;
      }
    }
  }

  @Override
  public Table table() {
    return table;
  }

  @Override
  public void accept(TrainingSet set) {
    LogisticTrainer trainer = new LogisticTrainer().withRegParam(PENALTY).withMaxIter(1000);
    assertOptimal(trainer.fit(set), "from the usual start");
    assertOptimal(trainer.withInitialModel(distant).fit(set), "from a distant start");
  }

  private void assertOptimal(LogisticModel model, String what) {
    BigDecimal[] coefficients = Precise.of(model.coefficients());
    double[] found = optimum.clone();
    double[] shifts = new double[sets];
    double size = 0;
    for (int set = 0; set < sets; set++) {
      BigDecimal intercept = Precise.of(model.intercepts()[set]);
      for (int at = 0; at < width; at++) {
        BigDecimal coefficient = coefficients[set * width + at];
        found[set * (width + 1) + at] = coefficient.multiply(deviations[at]).doubleValue();
        intercept = intercept.add(coefficient.multiply(exact.means[at]), DIGITS);
        size += coefficient.multiply(exact.means[at]).abs().doubleValue();
      }
      shifts[set] = intercept.doubleValue() - optimum[set * (width + 1) + width];
    }
    double error =
        IntStream.range(0, found.length)
            .mapToDouble(at -> Math.abs(found[at] - optimum[at]))
            .max()
            .orElseThrow();
    assertTrue(
        error < 1e-5,
        what + ", a coefficient is off by " + error + ", converged " + model.converged());
    assertTrue(model.converged(), what + ", it did not converge");
    for (double shift : shifts) {
      assertEquals(sets == 1 ? 0 : shifts[0], shift, 1e-5 + 1e-15 * size, what + ", an intercept");
    }
  }
}
