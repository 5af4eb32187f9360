package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static java.lang.Double.NEGATIVE_INFINITY;
import static java.lang.Double.POSITIVE_INFINITY;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Logistic regression with bounds on its coefficients and intercepts. */
class BoundsTest {
  /** Each number is within its bounds, and only a bound that it meets exactly stops its descent. */
  static void assertStationary(
      double[] values, double[] slopes, double[] lower, double[] upper, double allowed) {
    for (int at = 0; at < values.length; at++) {
      String what = values[at] + " in [" + lower[at] + ", " + upper[at] + "], slope " + slopes[at];
      assertTrue(lower[at] <= values[at] && values[at] <= upper[at], what);
      assertTrue(values[at] == lower[at] || slopes[at] <= allowed, what);
      assertTrue(values[at] == upper[at] || slopes[at] >= -allowed, what);
    }
  }

  @OnBothBackEnds
  void theReferenceCaseIsSolved(Backend backend) throws IOException {
    LogisticCase problem =
        LogisticCase.all().filter(it -> it.lowerBounds.length > 0).findAny().orElseThrow();
    LogisticTrainer trainer =
        new LogisticTrainer()
            .withRegParam(problem.regParam)
            .withLowerBoundsOnCoefficients(problem.lowerBounds)
            .withTol(Case.TOL)
            .withMaxIter(Case.MAX_ITER);
    try (ComputeContext context = Checks.on(backend).build()) {
      problem.table.forEachKind(
          context,
          set -> {
            LogisticModel model = trainer.fit(set);
            // As in MLlib, a fit with bounds does not centre its intercepts.
            double mean = Arrays.stream(model.intercepts()).average().orElseThrow();
            double[] centred = Arrays.stream(model.intercepts()).map(it -> it - mean).toArray();
            problem.assertSolvedBy(model.coefficients(), centred, model.objectiveHistory());
          });
    }
  }

  @OnBothBackEnds
  void everyKindOfBoundMeetsTheConditionsForAnOptimum(Backend backend) {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int seed = 0; seed < 48; seed++) {
        checkRandomBounds(context, seed);
      }
    }
  }

  private static void checkRandomBounds(ComputeContext context, int seed) {
    Random random = new Random(new Random(seed).nextLong());
    int sets = seed % 2 == 0 ? 1 : 3;
    Table table = Table.random(seed, 200, 6, Math.max(sets, 2), 0.6).offset(1, seed % 3 * 10);
    boolean hasIntercepts = seed % 8 < 6;
    boolean isStandardized = random.nextBoolean();
    double regParam = random.nextInt(3) * 0.01;
    double[][] coefficients = randomBounds(random, sets * table.width());
    double[][] intercepts = hasIntercepts ? randomBounds(random, sets) : new double[2][sets];
    LogisticTrainer trainer =
        new LogisticTrainer()
            .withRegParam(regParam)
            .withStandardization(isStandardized)
            .withFitIntercept(hasIntercepts)
            .withTol(1e-9)
            .withMaxIter(1000)
            .withLowerBoundsOnCoefficients(coefficients[0])
            .withUpperBoundsOnCoefficients(coefficients[1]);
    if (hasIntercepts) {
      trainer =
          trainer
              .withLowerBoundsOnIntercepts(intercepts[0])
              .withUpperBoundsOnIntercepts(intercepts[1]);
    }
    if (seed % 5 == 0) {
      double[] distant = random.doubles(coefficients[0].length, -9, 9).toArray();
      trainer = trainer.withInitialModel(LogisticModel.of(distant, random.doubles(sets).toArray()));
    }
    try (TrainingSet set = table.toSet(context, random.nextBoolean())) {
      LogisticModel model = trainer.fit(set);
      double[] sizes = isStandardized ? table.deviations() : Naive.ones(table.width());
      double[] slopes =
          Naive.logisticSlopes(table, model.coefficients(), model.intercepts(), regParam, sizes);
      double[] interceptSlopes = Arrays.copyOfRange(slopes, slopes.length - sets, slopes.length);
      assertStationary(model.coefficients(), slopes, coefficients[0], coefficients[1], 1e-6);
      assertStationary(model.intercepts(), interceptSlopes, intercepts[0], intercepts[1], 1e-6);
      assertEquals(
          table.objective(model.coefficients(), model.intercepts(), regParam, 0, isStandardized),
          HardMargins.last(model.objectiveHistory()),
          1e-11);
      assertTrue(model.converged(), "seed " + seed);
    }
  }

  /** Lower and upper bounds, of which some are infinite, some equal, and some exclude 0. */
  private static double[][] randomBounds(Random random, int count) {
    double[][] bounds = new double[2][count];
    for (int at = 0; at < count; at++) {
      double least = 0.3 * random.nextGaussian() - 0.1;
      double greatest = least + random.nextInt(4) * 0.2;
      bounds[0][at] = random.nextInt(3) == 0 ? NEGATIVE_INFINITY : least;
      bounds[1][at] = random.nextInt(3) == 0 ? POSITIVE_INFINITY : greatest;
    }
    return bounds;
  }

  @Test
  void aConstantFeatureTakesTheValueNearestToZero() {
    double[][] rows = {{5, 0}, {5, 0}, {5, 1}, {5, 1}};
    Table table = new Table(rows, new double[] {0, 1, 0, 1}, Naive.ones(4));
    LogisticTrainer trainer =
        new LogisticTrainer().withLowerBoundsOnCoefficients(new double[] {2, -9});
    try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
      LogisticModel model = trainer.fit(set);
      assertArrayEquals(new double[] {2, 0}, model.coefficients(), 1e-9);
      assertEquals(-10, model.intercepts()[0], 1e-9);

      // The margin of the first two rows is then 1, and the second feature mends the others'.
      model = trainer.withLowerBoundsOnIntercepts(new double[] {-9}).fit(set);
      assertArrayEquals(new double[] {2, -1}, model.coefficients(), 1e-6);
      assertEquals(-9, model.intercepts()[0]);
    }
  }

  @Test
  void oneClassIsTrainedWithinItsBounds() {
    for (double label : new double[] {0, 1}) {
      Table table =
          new Table(new double[][] {{-1}, {1}}, new double[] {label, label}, Naive.ones(2));
      try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
        LogisticModel model =
            new LogisticTrainer()
                .withLowerBoundsOnIntercepts(new double[] {-3})
                .withUpperBoundsOnIntercepts(new double[] {3})
                .fit(set);
        assertEquals(6 * label - 3, model.intercepts()[0]);
        assertEquals(0, model.coefficients()[0], 1e-9);
      }
    }
  }

  @Test
  void badBoundsAreRefusedByName() {
    LogisticTrainer trainer = new LogisticTrainer();
    LogisticTrainer bounded = trainer.withLowerBoundsOnCoefficients(new double[] {0, 1});
    try (TrainingSet set = Table.random(1, 30, 2, 2, 1).toSet(ComputeContext.shared(), false)) {
      assertRefused(
          "upperBoundsOnIntercepts is null", () -> trainer.withUpperBoundsOnIntercepts(null));
      assertRefused(
          "upperBoundsOnCoefficients has length 3, but this fit needs 2",
          () -> trainer.withUpperBoundsOnCoefficients(new double[3]).fit(set));
      assertRefused(
          "lowerBoundsOnCoefficients[1] is 1.0, which is above its upper bound of 0.0",
          () -> bounded.withUpperBoundsOnCoefficients(new double[2]).fit(set));
      for (double bad : new double[] {Double.NaN, POSITIVE_INFINITY}) {
        assertRefused(
            "lowerBoundsOnIntercepts[0] is " + bad,
            () -> trainer.withLowerBoundsOnIntercepts(new double[] {bad}).fit(set));
      }
      assertRefused("elasticNetParam is 0.5", () -> bounded.withElasticNetParam(0.5).fit(set));
      assertRefused(
          "the intercepts have bounds, but fitIntercept is false",
          () ->
              trainer.withFitIntercept(false).withLowerBoundsOnIntercepts(new double[1]).fit(set));
    }
  }
}
