package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class LogisticTrainerTest {
  private static final LogisticTrainer TRAINER = new LogisticTrainer().withRegParam(0.01);
  private static final Table TABLE = Table.random(1, 3000, 12, 2, 1);

  private final ComputeContext context = ComputeContext.shared();

  private LogisticModel fit(LogisticTrainer trainer, double[] rows, double... labels) {
    try (TrainingSet set =
        TrainingSet.builder(context, rows.length / labels.length).add(rows, labels).build()) {
      return trainer.fit(set);
    }
  }

  @Test
  void theListenerHearsAFallingHistoryThatMaxIterCuts() {
    List<Double> heard = new ArrayList<>();
    try (TrainingSet set = TABLE.toSet(context, false)) {
      LogisticModel model =
          TRAINER
              .withMaxIter(4)
              .withProgressListener((iteration, value) -> heard.add(iteration, value))
              .fit(set);
      double[] history = model.objectiveHistory();
      assertArrayEquals(history, heard.stream().mapToDouble(x -> x).toArray());
      assertEquals(5, history.length);
      assertTrue(IntStream.range(0, 4).allMatch(at -> history[at + 1] < history[at]));
      assertEquals(
          history[4],
          TABLE.objective(model.coefficients(), model.intercepts(), 0.01, 0, true),
          1e-12);
      assertEquals(1, TRAINER.withMaxIter(0).fit(set).objectiveHistory().length);
      assertTrue(TRAINER.fit(set).objectiveHistory().length > 5, "a trainer never changes");
    }
  }

  @Test
  void aFitCanBeStoppedInThreeWaysAndTheSetLivesOn() {
    try (TrainingSet set = TABLE.toSet(context, false)) {
      LogisticModel before = TRAINER.fit(set);
      int[] passes = {0};
      assertThrows(
          CancellationException.class,
          () -> TRAINER.withCancellation(() -> ++passes[0] == 3).fit(set));
      assertEquals(3, passes[0]);

      LogisticTrainer interrupting =
          TRAINER.withProgressListener((iteration, value) -> Thread.currentThread().interrupt());
      assertThrows(CancellationException.class, () -> interrupting.fit(set));
      assertTrue(Thread.interrupted());

      Error own = new Error("mine");
      LogisticTrainer throwing =
          TRAINER.withProgressListener(
              (iteration, value) -> {
                throw own;
              });
      assertSame(own, assertThrows(Error.class, () -> throwing.fit(set)));
      assertEquals(before, TRAINER.fit(set));
    }
  }

  @Test
  void anInitialModelIsWhereTheFitStarts() {
    for (int classes : new int[] {2, 4}) {
      try (TrainingSet set = Table.random(2, 1000, 6, classes, 1).toSet(context, false)) {
        LogisticModel early = TRAINER.withMaxIter(3).fit(set);
        LogisticModel resumed = TRAINER.withInitialModel(early).fit(set);
        assertEquals(early.objectiveHistory()[3], resumed.objectiveHistory()[0], 1e-13);
        assertArrayEquals(TRAINER.fit(set).coefficients(), resumed.coefficients(), 1e-3);
        assertRefused(
            "initialModel has 1 x 2",
            () -> TRAINER.withInitialModel(LogisticModel.of(new double[2], 0)).fit(set));
      }
    }
  }

  @Test
  void oneClassNeedsNoTraining() {
    double infinity = Double.POSITIVE_INFINITY;
    double[] rows = {1, 2, 3};
    assertEquals(LogisticModel.of(new double[1], infinity), fit(TRAINER, rows, 1, 1, 1));
    assertEquals(LogisticModel.of(new double[1], -infinity), fit(TRAINER, rows, 0, 0, 0));
    assertEquals(LogisticModel.of(new double[3], 0, 0, infinity), fit(TRAINER, rows, 2, 2, 2));
    assertArrayEquals(
        new double[] {0, 0, 1}, fit(TRAINER, rows, 2, 2, 2).probabilities(new double[] {5}));
    assertEquals(1, fit(TRAINER.withFamily("multinomial"), rows, 0, 0, 0).numClasses());
    assertTrue(fit(TRAINER.withFitIntercept(false), rows, 1, 1, 1).coefficients()[0] > 0);
  }

  @Test
  void separableRowsAndExtremeScalesGiveFiniteModels() {
    for (double scale : new double[] {1e-150, 1, 1e150}) {
      double[] rows = {-2 * scale, -scale, scale, 2 * scale};
      assertArrayEquals(
          new int[] {0, 0, 1, 1},
          fit(new LogisticTrainer().withTol(0), rows, 0, 0, 1, 1).predict(rows));
    }
    assertRefused("feature 0 is too large", () -> fit(TRAINER, new double[] {1e200, -1e200}, 0, 1));
  }

  @Test
  void largeMeansDoNotSlowAFitWithNoIntercept() {
    Table table = Table.random(5, 2000, 20, 2, 1);
    Arrays.stream(table.rows).forEach(row -> Arrays.setAll(row, column -> row[column] + column));
    try (TrainingSet set = table.toSet(context, false)) {
      LogisticTrainer trainer = TRAINER.withFitIntercept(false).withTol(0);
      double[] history = trainer.withMaxIter(1000).fit(set).objectiveHistory();
      assertEquals(history[history.length - 1], history[10], 1e-6);
    }
  }

  @Test
  void anUnpenalisedMultinomialModelIsCentred() {
    try (TrainingSet set = Table.random(3, 1000, 1, 3, 1).toSet(context, false)) {
      LogisticModel start = LogisticModel.of(new double[] {5, 5, 5}, 1, 1, 1);
      LogisticModel model = new LogisticTrainer().withInitialModel(start).fit(set);
      assertEquals(0, Arrays.stream(model.coefficients()).sum(), 1e-12);
      assertEquals(0, Arrays.stream(model.intercepts()).sum(), 1e-12);
    }
  }

  @Test
  void manyThreadsFitOneSetAndGetTheSameBits() {
    for (boolean isSparse : new boolean[] {false, true}) {
      try (TrainingSet set = Table.random(4, 5000, 40, 3, 0.3).toSet(context, isSparse)) {
        assertEquals(
            1,
            IntStream.range(0, 8).parallel().mapToObj(run -> TRAINER.fit(set)).distinct().count());
      }
    }
  }

  @Test
  void whatCannotBeFittedIsRefused() {
    double[] rows = {1, 2, 3};
    assertRefused("a label is 0.5", () -> fit(TRAINER, rows, 0, 1, 0.5));
    assertRefused("a label is -1.0", () -> fit(TRAINER, rows, 0, 1, -1));
    assertRefused("a label is 3000000000.0", () -> fit(TRAINER, rows, 0, 1, 3e9));
    assertRefused("the binomial family", () -> fit(TRAINER.withFamily("Binomial"), rows, 0, 1, 2));
    assertRefused("there are no rows", () -> TRAINER.fit(TrainingSet.builder(context, 1).build()));
    assertRefused(
        "all 3 rows have weight 0",
        () -> TRAINER.fit(TrainingSet.builder(context, 1).add(rows, rows, new double[3]).build()));
    assertRefused("set is null", () -> TRAINER.fit(null));
    assertRefused("regParam is NaN", () -> TRAINER.withRegParam(Double.NaN));
    assertRefused("elasticNetParam is 1.5", () -> TRAINER.withElasticNetParam(1.5));
    assertRefused("maxIter is -1", () -> TRAINER.withMaxIter(-1));
    assertRefused("tol is -1", () -> TRAINER.withTol(-1));
    assertRefused("family is \"probit\"", () -> TRAINER.withFamily("probit"));
    LogisticModel infinite = LogisticModel.of(new double[1], Double.POSITIVE_INFINITY);
    assertRefused(
        "the initial model has", () -> fit(TRAINER.withInitialModel(infinite), rows, 0, 1, 0));
  }

  @Test
  void aModelBeyondTheHostLimitIsRefused() {
    try (ComputeContext small = ComputeContext.builder().hostMemoryLimit(32 << 20).build();
        TrainingSet set =
            TrainingSet.builder(small, 2)
                .add(new double[] {1, 2, 3, 4}, new double[] {0, 1e6})
                .build()) {
      assertContains(
          assertThrows(MemoryExhaustedException.class, () -> TRAINER.fit(set)).getMessage(),
          "hostMemoryLimit");
    }
  }
}
