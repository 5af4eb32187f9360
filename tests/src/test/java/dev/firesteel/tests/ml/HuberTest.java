package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertClose;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearSvcTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import org.junit.jupiter.api.Test;

/** Huber regression, against the conditions for an optimum and against exact answers. */
class HuberTest {
  private static final LinearTrainer HUBER = new LinearTrainer().withLoss("huber");
  private static final Table NOISY = Table.random(3, 300, 5, 2, 0.6).forRegression();

  private static Table labelled(IntToDoubleFunction label) {
    double[] labels = new double[NOISY.rows.length];
    Arrays.setAll(labels, label);
    return new Table(NOISY.rows, labels, NOISY.weights);
  }

  private static double[] numbersOf(LinearModel model) {
    return NaiveHuber.model(model.coefficients(), model.intercept(), model.scale());
  }

  private static LinearModel fit(LinearTrainer trainer, Table table) {
    try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
      return trainer.fit(set);
    }
  }

  @OnBothBackEnds
  void everySlopeIsZero(Backend backend) {
    Table table = labelled(row -> NOISY.labels[row] + (row % 9 == 0 ? 50 : 0)).offset(2, 30);
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int kind = 0; kind < 12; kind++) {
        boolean hasIntercept = kind % 2 == 0;
        double regParam = kind % 3 * 0.1;
        double epsilon = kind < 6 ? 1.35 : 2;
        double[] sizes = kind % 4 < 2 ? table.deviations() : Naive.ones(table.width());
        NaiveHuber naive = new NaiveHuber(table, epsilon, regParam, sizes);
        LinearTrainer trainer =
            HUBER
                .withEpsilon(epsilon)
                .withRegParam(regParam)
                .withFitIntercept(hasIntercept)
                .withStandardization(kind % 4 < 2);
        table.forEachKind(
            context,
            set -> {
              LinearModel model = trainer.fit(set);
              double[] slopes = naive.gradient(numbersOf(model));
              slopes[table.width()] = hasIntercept ? slopes[table.width()] : model.intercept();
              assertArrayEquals(new double[slopes.length], slopes, 1e-5);
              assertEquals(
                  naive.objective(numbersOf(model)),
                  HardMargins.last(model.objectiveHistory()),
                  1e-11);
              assertTrue(model.converged());
            });
      }
    }
  }

  @OnBothBackEnds
  void howFarOutAnOutlierLiesChangesNothing(Backend backend) {
    Table near = labelled(row -> row % 20 == 0 ? 1e3 : NOISY.labels[row]);
    Table far = labelled(row -> row % 20 == 0 ? 1e10 : NOISY.labels[row]);
    Table extreme = labelled(row -> row % 20 == 0 ? 1e13 : NOISY.labels[row]);
    double[] expected = numbersOf(fit(HUBER, near));
    try (ComputeContext context = Checks.on(backend).build()) {
      far.forEachKind(context, set -> assertArrayEquals(expected, numbersOf(HUBER.fit(set)), 1e-6));
      // These outliers' loss hides the last gains in its rounding.
      extreme.forEachKind(
          context, set -> assertArrayEquals(expected, numbersOf(HUBER.fit(set)), 1e-3));
    }
  }

  @OnBothBackEnds
  void aPlaneThatHoldsMostRowsIsFoundExactly(Backend backend) {
    double[] truth = {1, -3, 0, 0.5, 2};
    try (ComputeContext context = Checks.on(backend).build()) {
      for (double outlier : new double[] {0, 40}) {
        labelled(row -> 7 + Naive.dot(NOISY.rows[row], truth) + (row % 8 == 0 ? outlier : 0))
            .forEachKind(
                context,
                set -> {
                  LinearModel model = HUBER.fit(set);
                  assertArrayEquals(NaiveHuber.model(truth, 7, 0), numbersOf(model), 1e-8);
                  assertTrue(model.converged() && model.scale() > 0);
                });
      }
    }
  }

  @OnBothBackEnds
  void theLabelsUnitScalesTheModel(Backend backend) {
    double[] plain = numbersOf(fit(HUBER, NOISY));
    try (ComputeContext context = Checks.on(backend).build()) {
      for (double unit : new double[] {1e-200, 1e-20, 1e20, 1e200}) {
        double[] expected = Arrays.stream(plain).map(number -> number * unit).toArray();
        labelled(row -> NOISY.labels[row] * unit)
            .forEachKind(
                context, set -> assertClose(expected, numbersOf(HUBER.fit(set)), 1e-6, unit));
      }
    }
  }

  @OnBothBackEnds
  void anInfiniteEpsilonGivesLeastSquares(Backend backend) {
    LinearModel expected = fit(new LinearTrainer(), NOISY);
    assertEquals(1, expected.scale());
    LinearTrainer trainer = HUBER.withEpsilon(Double.POSITIVE_INFINITY);
    try (ComputeContext context = Checks.on(backend).build()) {
      NOISY.forEachKind(
          context,
          set -> assertArrayEquals(expected.coefficients(), trainer.fit(set).coefficients(), 1e-6));
    }
  }

  @Test
  void aConstantLabelNeedsNoTraining() {
    Table constant = labelled(row -> 4);
    assertArrayEquals(new double[] {0, 0, 0, 0, 0, 4, 1}, numbersOf(fit(HUBER, constant)));
    LinearTrainer throughOrigin = HUBER.withFitIntercept(false);
    double[] model = numbersOf(fit(throughOrigin, constant));
    assertEquals(0, new NaiveHuber(constant, 1.35, 0, Naive.ones(5)).gradient(model)[0], 1e-6);
    assertRefused("every label is 4.0", () -> fit(throughOrigin.withRegParam(1), constant));
  }

  @Test
  void noIterationsGiveMllibsStart() {
    LinearModel model = fit(HUBER.withMaxIter(0), NOISY);
    double[] ones = Arrays.stream(NOISY.deviations()).map(deviation -> 1 / deviation).toArray();
    assertArrayEquals(NaiveHuber.model(ones, 1, 1), numbersOf(model), 1e-12);
    assertFalse(model.converged());
  }

  @Test
  void settingsThatDoNotSuitTheLossAreRefused() {
    assertEquals(fit(HUBER, NOISY), fit(new LinearTrainer().withLoss(" Huber "), NOISY));
    assertEquals(fit(new LinearTrainer(), NOISY), fit(HUBER.withLoss("squarederror"), NOISY));
    assertRefused("loss is \"absolute\"", () -> HUBER.withLoss("absolute"));
    assertRefused("epsilon is 1.0", () -> HUBER.withEpsilon(1));
    assertRefused("epsilon is NaN", () -> HUBER.withEpsilon(Double.NaN));
    assertRefused("solver is normal", () -> fit(HUBER.withSolver("normal"), NOISY));
    assertRefused("elasticNetParam is 0.5", () -> fit(HUBER.withElasticNetParam(0.5), NOISY));
  }

  @Test
  void noOtherLinearModelThanTheGeneralizedTakesOffsets() {
    double[] values = {0, 1};
    try (TrainingSet set =
        TrainingSet.builder(ComputeContext.shared(), 1)
            .add(values, values, Naive.ones(2), values)
            .build()) {
      String message = "the rows have offsets, which only GlmTrainer can fit";
      assertRefused(message, () -> HUBER.fit(set));
      assertRefused(message, () -> new LinearTrainer().fit(set));
      assertRefused(message, () -> new LogisticTrainer().fit(set));
      assertRefused(message, () -> new LinearSvcTrainer().fit(set));
    }
  }
}
