package dev.firesteel.tests.ml;

import static dev.firesteel.tests.ml.Precise.DIGITS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearSvcModel;
import dev.firesteel.ml.LinearSvcTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Ridge fits by the hinge, by Huber's loss and under bounds. Each is checked by plain loops, on
 * rows that were standardized in high precision and are then benign.
 */
abstract class HardMargins implements HardDataTest.Property {
  private static final double PENALTY = 0.05;

  final int width;
  final BigDecimal[] deviations;

  /** The rows less their means and over their unbiased deviations, labelled with two classes. */
  final Table standardized;

  private final HardData data;
  private final Precise exact;

  HardMargins(HardData data) {
    this.data = data;
    width = data.width();
    exact = new Precise(data.rows, data.weights);
    double unbiasing = exact.unbiasing();
    deviations = Precise.each(width, at -> exact.deviation(at).multiply(Precise.of(unbiasing)));
    double[][] rows = exact.standardized();
    double[] labels = new double[rows.length];
    for (int row = 0; row < rows.length; row++) {
      rows[row] = Arrays.stream(rows[row]).map(value -> value / unbiasing).toArray();
      // Both classes have some of the heavy rows, wherever those are.
      boolean isRegular = row % 8 < 3 || (rows.length - 1 - row) % 8 < 3;
      labels[row] = isRegular ? row % 2 : rows[row][0] > 0 ? 1 : 0;
    }
    standardized = new Table(rows, labels, data.weights);
  }

  @Override
  public Table table() {
    return new Table(data.rows, standardized.labels, data.weights);
  }

  final double[] standardize(double[] coefficients) {
    return IntStream.range(0, width)
        .mapToDouble(at -> Precise.of(coefficients[at]).multiply(deviations[at]).doubleValue())
        .toArray();
  }

  /** A model's margin at the features' means, less an origin. */
  final double atMeans(double[] coefficients, double intercept, double origin) {
    return Precise.sum(width, at -> Precise.of(coefficients[at]).multiply(exact.means[at], DIGITS))
        .add(Precise.of(intercept).subtract(Precise.of(origin)), DIGITS)
        .doubleValue();
  }

  /** How far the rounding of a model's intercept may move its margins. */
  final double rounding(double[] coefficients) {
    return 1e-15
        * Precise.sum(width, at -> Precise.of(coefficients[at]).multiply(exact.means[at]).abs())
            .doubleValue();
  }

  static double last(double[] history) {
    return history[history.length - 1];
  }

  /** The objective meets the lower bound that the dual gives. */
  static final class Hinge extends HardMargins {
    private final NaiveHinge naive = new NaiveHinge(standardized, PENALTY, Naive.ones(width));
    private final double least = naive.lowerBound(true);

    Hinge(HardData data) {
      super(data);
    }

    @Override
    public void accept(TrainingSet set) {
      LinearSvcModel model = new LinearSvcTrainer().withRegParam(PENALTY).withMaxIter(300).fit(set);
      double[] coefficients = model.coefficients();
      double reported = last(model.objectiveHistory());
      assertEquals(least, reported, 1e-5 * least, "the objective");
      assertEquals(
          naive.objective(standardize(coefficients), atMeans(coefficients, model.intercept(), 0)),
          reported,
          1e-12 + rounding(coefficients),
          "the reported objective");
    }
  }

  /** The objective is no worse than that of reweighted least squares. Labels have any unit. */
  static final class Huber extends HardMargins {
    private final double unit;
    private final double offset;
    private final Table table;
    private final NaiveHuber naive;
    private final double reference;

    Huber(HardData data) {
      super(data);
      unit = data.random.nextBoolean() ? 1 : Math.scalb(1.0, data.random.nextInt(1201) - 600);
      offset = data.random.nextBoolean() ? 0 : data.power(0, 14);
      double[] labels = new double[data.rows.length];
      for (int row = 0; row < labels.length; row++) {
        double noise = data.random.nextGaussian() * (row % 11 == 0 ? 30 : 1);
        labels[row] = offset + Math.tanh(standardized.rows[row][0]) + noise;
      }
      table =
          new Table(data.rows, Arrays.stream(labels).map(y -> y * unit).toArray(), data.weights);
      Arrays.setAll(labels, row -> labels[row] - offset);
      Table benign = new Table(standardized.rows, labels, data.weights);
      naive = new NaiveHuber(benign, 1.35, PENALTY, Naive.ones(width));
      reference = naive.objective(naive.solve());
    }

    @Override
    public Table table() {
      return table;
    }

    @Override
    public void accept(TrainingSet set) {
      // With labels in another unit, only a coefficient's own range could overflow or underflow.
      if (unit != 1 && Arrays.stream(deviations).anyMatch(Huber::isExtreme)) {
        return;
      }
      LinearModel model =
          new LinearTrainer().withLoss("huber").withRegParam(PENALTY / unit).fit(set);
      double[] coefficients = Arrays.stream(model.coefficients()).map(it -> it / unit).toArray();
      double atMeans = atMeans(coefficients, model.intercept() / unit, offset);
      double reported = last(model.objectiveHistory()) / unit;
      assertTrue(
          reported <= reference + (model.converged() ? 1e-6 : 1e-4),
          reported + " is over " + reference + ", converged " + model.converged());
      assertEquals(
          naive.objective(
              NaiveHuber.model(standardize(coefficients), atMeans, model.scale() / unit)),
          reported,
          1e-11 + 2 * (rounding(coefficients) + Math.ulp(offset)),
          "the reported objective");
    }

    private static boolean isExtreme(BigDecimal deviation) {
      return deviation.signum() > 0 && Math.abs(Math.log10(deviation.doubleValue())) > 100;
    }
  }

  /** The bounds hold exactly, and every free slope is 0. */
  static final class Bounded extends HardMargins {
    private final double[] lower = new double[width];
    private final double[] upper = new double[width];

    Bounded(HardData data) {
      super(data);
      for (int at = 0; at < width; at++) {
        lower[at] = Precise.ratio(Precise.of(-data.random.nextInt(3) / 8.0), deviations[at]);
        upper[at] = Precise.ratio(Precise.of(data.random.nextInt(3) / 4.0), deviations[at]);
      }
    }

    @Override
    public void accept(TrainingSet set) {
      LogisticTrainer trainer =
          new LogisticTrainer()
              .withRegParam(PENALTY)
              .withLowerBoundsOnCoefficients(lower)
              .withUpperBoundsOnCoefficients(upper);
      LogisticModel model = trainer.fit(set);
      double[] coefficients = model.coefficients();
      double[] atMeans = {atMeans(coefficients, model.intercepts()[0], 0)};
      double[] slopes =
          Naive.logisticSlopes(
              standardized, standardize(coefficients), atMeans, PENALTY, Naive.ones(width));
      double allowed = 1e-6 + rounding(coefficients);
      BoundsTest.assertStationary(coefficients, slopes, lower, upper, allowed);
      assertEquals(0, slopes[width], allowed, "the intercept's slope");
      assertTrue(model.converged(), "it did not converge");

      // An intercept that is held at 0 is as good as none, which is solved in other variables.
      double[] zero = {0};
      LogisticModel held =
          trainer.withLowerBoundsOnIntercepts(zero).withUpperBoundsOnIntercepts(zero).fit(set);
      double reported = last(held.objectiveHistory());
      double without = last(trainer.withFitIntercept(false).fit(set).objectiveHistory());
      assertEquals(0, held.intercepts()[0], 0);
      assertTrue(
          reported <= without + 1e-6 + rounding(held.coefficients()),
          reported + " is over " + without);
      assertEquals(
          objective(standardize(held.coefficients()), atMeans(held.coefficients(), 0, 0)),
          reported,
          1e-9 + 10 * rounding(held.coefficients()),
          "the objective with the intercept held");
    }

    /** A light row's margin can be so wrong that its probability underflows. */
    private double objective(double[] coefficients, double intercept) {
      double loss = 0;
      for (int row = 0; row < standardized.rows.length; row++) {
        double margin = Naive.dot(standardized.rows[row], coefficients) + intercept;
        double wrongness = standardized.labels[row] == 0 ? margin : -margin;
        loss +=
            standardized.weights[row]
                * (Math.max(wrongness, 0) + Math.log1p(Math.exp(-Math.abs(margin))));
      }
      return loss / Arrays.stream(standardized.weights).sum()
          + Naive.ridge(coefficients, PENALTY, Naive.ones(width));
    }
  }
}
