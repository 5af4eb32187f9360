package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LinearSvcModel;
import dev.firesteel.ml.LinearSvcTrainer;
import dev.firesteel.ml.Rows;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import org.junit.jupiter.api.Test;

/** The support vector classifier, against its dual and against cases with exact answers. */
class LinearSvcTrainerTest {
  @OnBothBackEnds
  void theObjectiveMeetsTheDuals(Backend backend) {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int seed = 0; seed < 8; seed++) {
        Table table = Table.random(seed, 150, 8, 2, 0.5);
        boolean hasIntercept = seed % 2 == 0;
        boolean isStandardized = seed % 4 < 2;
        double[] sizes = isStandardized ? table.deviations() : Naive.ones(table.width());
        NaiveHinge naive = new NaiveHinge(table, 0.1, sizes);
        double least = naive.lowerBound(hasIntercept);
        LinearSvcTrainer trainer =
            new LinearSvcTrainer()
                .withRegParam(0.1)
                .withFitIntercept(hasIntercept)
                .withStandardization(isStandardized)
                .withTol(1e-8)
                .withMaxIter(1000);
        table.forEachKind(
            context,
            set -> {
              LinearSvcModel model = trainer.fit(set);
              assertEquals(least, naive.objective(model.coefficients(), model.intercept()), 1e-7);
              assertTrue(model.converged() && (hasIntercept || model.intercept() == 0));
            });
      }
    }
  }

  @OnBothBackEnds
  void theHistoryIsTheExactObjectiveHoweverSoonAFitEnds(Backend backend) {
    Table table = Table.load("breast_cancer.csv", true);
    NaiveHinge naive = new NaiveHinge(table, 1e-3, table.deviations());
    try (ComputeContext context = Checks.on(backend).build();
        TrainingSet set = table.toSet(context, false)) {
      for (int maxIter : new int[] {0, 1, 2, 7, 15, 16, 40}) {
        List<Double> heard = new ArrayList<>();
        LinearSvcModel model =
            new LinearSvcTrainer()
                .withRegParam(1e-3)
                .withMaxIter(maxIter)
                .withProgressListener((iteration, objective) -> heard.add(iteration, objective))
                .fit(set);
        double[] history = model.objectiveHistory();
        assertArrayEquals(heard.stream().mapToDouble(it -> it).toArray(), history);
        assertEquals(maxIter + 1, history.length);
        assertEquals(1, history[0], 1e-14);
        assertEquals(
            naive.objective(model.coefficients(), model.intercept()), history[maxIter], 1e-12);
        assertFalse(model.converged());
      }
    }
  }

  @OnBothBackEnds
  void separableClassesGetTheWidestMargin(Backend backend) {
    double[][] rows = {{-5, 7}, {1, 7}, {3, 7}, {4, 7}};
    Table table = new Table(rows, new double[] {0, 0, 1, 1}, Naive.ones(4));
    try (ComputeContext context = Checks.on(backend).build();
        TrainingSet set = table.toSet(context, false)) {
      LinearSvcTrainer trainer = new LinearSvcTrainer().withRegParam(1e-3).withTol(1e-9);
      LinearSvcModel model = trainer.fit(set);
      assertArrayEquals(new double[] {1, 0}, model.coefficients(), 1e-6);
      assertEquals(-2, model.intercept(), 1e-6);
      assertArrayEquals(new int[] {0, 0, 1, 1}, model.predict(set));
      assertArrayEquals(new double[] {-7, -1, 1, 2}, model.margins(set), 1e-5);
      assertArrayEquals(
          new double[] {1, -2 / 7.0},
          trainer.withFitIntercept(false).fit(set).coefficients(),
          1e-6);

      LinearSvcModel free = new LinearSvcTrainer().fit(set);
      assertEquals(0, HardMargins.last(free.objectiveHistory()));
      assertTrue(free.converged());
    }
  }

  @Test
  void aRowOnTheBoundaryIsOfClassZero() {
    LinearSvcModel model = LinearSvcModel.of(new double[] {2, -1}, 1);
    double[] rows = {0, 0, 0, 1, 0, 2};
    assertArrayEquals(new int[] {1, 0, 0}, model.predict(rows));
    assertArrayEquals(
        new double[] {1, 0, -1}, model.margins(Rows.dense(ComputeContext.shared(), rows)));
    assertRefused("row 0 has no class", () -> model.predict(new double[] {Double.NaN, 0}));
  }

  @Test
  void labelsMustBeOfTwoClasses() {
    assertRefused("a support vector classifier takes 2 classes", () -> fit(0, 1, 2));
    assertRefused("a support vector classifier takes 2 classes", () -> fit(0, 0, 0));
    assertRefused("a label is -1.0", () -> fit(-1, 1, 1));
    assertArrayEquals(new int[] {1, 1}, fit(1, 1, 1).predict(new double[] {0, 2}));
  }

  private static LinearSvcModel fit(double... labels) {
    double[] rows = new double[labels.length];
    Arrays.setAll(rows, row -> row);
    try (TrainingSet set =
        TrainingSet.builder(ComputeContext.shared(), 1).add(rows, labels).build()) {
      return new LinearSvcTrainer().fit(set);
    }
  }

  @Test
  void aFitCanBeCancelled() {
    try (TrainingSet set = Table.random(1, 30, 2, 2, 1).toSet(ComputeContext.shared(), false)) {
      assertThrows(
          CancellationException.class,
          () -> new LinearSvcTrainer().withCancellation(() -> true).fit(set));
    }
  }
}
