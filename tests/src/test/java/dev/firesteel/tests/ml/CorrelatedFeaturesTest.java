package dev.firesteel.tests.ml;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Logistic regression where the covariance guides the solver. */
class CorrelatedFeaturesTest {
  private static final int WIDTH = 48;
  private static final LogisticTrainer TRAINER = new LogisticTrainer().withTol(0).withMaxIter(1000);

  /** Running sums, but feature 0 is constant and feature 1 is twice feature 2. */
  private static Table table(int classes) {
    return Table.random(5, 6000, WIDTH, classes, 1)
        .map(
            original -> {
              double[] row = original.clone();
              for (int at = 1; at < WIDTH; at++) {
                row[at] += row[at - 1];
              }
              row[0] = 3;
              row[1] = 2 * row[2];
              return row;
            });
  }

  private static int iterations(LogisticModel model) {
    return model.objectiveHistory().length - 1;
  }

  private static double objective(Table table, LogisticModel model) {
    return table.objective(model.coefficients(), model.intercepts(), 0, 0, true);
  }

  /** By finite differences, along a random direction of the coefficients that can move. */
  private static double slope(Table table, LogisticModel model, double regParam) {
    double[] direction = new Random(1).doubles(model.coefficients().length, -1, 1).toArray();
    double step = 1e-6;
    double difference = 0;
    for (int sign : new int[] {1, -1}) {
      double[] moved = model.coefficients();
      Arrays.setAll(moved, at -> moved[at] + (at % WIDTH == 0 ? 0 : sign * step * direction[at]));
      difference += sign * table.objective(moved, model.intercepts(), regParam, 0, true);
    }
    return difference / (2 * step);
  }

  @ParameterizedTest
  @CsvSource({"2, true", "2, false", "4, true", "4, false"})
  void theOptimumComesInUnderHalfThePasses(int classes, boolean hasIntercept) {
    Table table = table(classes);
    LogisticTrainer trainer = TRAINER.withRegParam(1e-6).withFitIntercept(hasIntercept);
    table.forEachKind(
        ComputeContext.shared(),
        set -> {
          LogisticModel guided = trainer.fit(set);
          assertEquals(0, slope(table, guided, 1e-6), 1e-5);
          // Any L1 penalty rules the covariance out, and this one is too small to move the optimum.
          LogisticModel plain =
              trainer.withElasticNetParam(1e-9).withMaxIter(2 * iterations(guided)).fit(set);
          assertTrue(Math.abs(slope(table, plain, 1e-6)) > 1e-4, iterations(guided) + " steps");
        });
  }

  @Test
  void featuresThatDependOnEachOtherShareTheirCoefficientWithNoPenalty() {
    table(2)
        .forEachKind(
            ComputeContext.shared(),
            set -> {
              double[] coefficients = TRAINER.fit(set).coefficients();
              assertEquals(0, coefficients[0]);
              assertEquals(coefficients[2], 2 * coefficients[1], 1e-6 * Math.abs(coefficients[2]));
            });
  }

  @Test
  void aRoundedCopyOfAFeatureGetsNoHugeCoefficient() {
    for (int seed = 0; seed < 12; seed++) {
      Table table =
          Table.random(seed, 2000, 24, 2, 1)
              .map(
                  original -> {
                    double[] row = original.clone();
                    row[1] = Math.rint((1.8 * row[0] + 32) * 1e4) / 1e4;
                    return row;
                  });
      try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
        double[] coefficients = new LogisticTrainer().fit(set).coefficients();
        assertEquals(coefficients[0], 1.8 * coefficients[1], 0.01, "seed " + seed);
      }
    }
  }

  @Test
  void aLimitWithNoRoomForTheCovarianceCostsOnlyPasses() {
    Table table = table(2);
    try (ComputeContext small = ComputeContext.builder().deviceMemoryLimit(2 << 20).build();
        TrainingSet cramped = table.toSet(small, false);
        TrainingSet roomy = table.toSet(ComputeContext.shared(), false)) {
      LogisticModel slow = TRAINER.fit(cramped);
      LogisticModel quick = TRAINER.fit(roomy);
      assertEquals(objective(table, quick), objective(table, slow), 1e-10);
      assertTrue(iterations(quick) < iterations(slow));
    }
  }
}
