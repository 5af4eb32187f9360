package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertClose;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.GlmModel;
import dev.firesteel.ml.GlmTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.IntStream;

/** Generalized linear models on rows that defeat plain reweighted least squares. */
class GlmAwkwardRowsTest {
  private static final GlmCase COUNTS = GlmCase.of("poisson", "log");
  private static final GlmTrainer POISSON = COUNTS.trainer();

  /** Returns the models of the dense, the mixed and the sparse form of the rows. */
  private static List<GlmModel> fits(
      Backend backend, GlmTrainer trainer, Table table, double[] offsets) {
    List<GlmModel> models = new ArrayList<>();
    try (ComputeContext context = Checks.on(backend).build()) {
      GlmCase.forEachKind(context, table, offsets, set -> models.add(trainer.fit(set)));
    }
    return models;
  }

  private static List<GlmModel> fits(Backend backend, GlmTrainer trainer, Table table) {
    return fits(backend, trainer, table, new double[table.labels.length]);
  }

  private static Table relabelled(Table table, DoubleUnaryOperator change) {
    return new Table(table.rows, Arrays.stream(table.labels).map(change).toArray(), table.weights);
  }

  private static Table tableOf(double[] feature, double... labels) {
    return new Table(Naive.split(feature, 1), labels, Naive.ones(labels.length));
  }

  @OnBothBackEnds
  void duplicatesShareACoefficientAndConstantsGetNone(Backend backend) {
    GlmModel plain = fits(backend, POISSON, COUNTS.table.map(row -> new double[] {row[1]})).get(0);
    double slope = plain.coefficients()[0];
    Table twice = COUNTS.table.map(row -> new double[] {row[1], 3 * row[1]});
    for (GlmModel model : fits(backend, POISSON, twice)) {
      assertTrue(model.converged());
      assertClose(new double[] {slope / 2, slope / 6}, model.coefficients(), 1e-5, "duplicates");
      assertEquals(plain.deviance(), model.deviance(), 1e-10);
      assertTrue(Arrays.stream(model.pValues()).allMatch(Double::isNaN));
    }
    Table constant = COUNTS.table.map(row -> new double[] {row[1], 5});
    double[] errors = plain.coefficientStandardErrors();
    for (GlmModel model : fits(backend, POISSON, constant)) {
      assertClose(new double[] {slope, 0}, model.coefficients(), 1e-12, "a constant");
      assertArrayEquals(
          new double[] {errors[0], Double.POSITIVE_INFINITY, errors[1]},
          model.coefficientStandardErrors(),
          1e-12);
    }
    for (GlmModel model : fits(backend, POISSON.withFitIntercept(false), constant)) {
      assertClose(new double[] {slope, plain.intercept() / 5}, model.coefficients(), 1e-10, "ones");
      assertClose(
          new double[] {errors[0], errors[1] / 5}, model.coefficientStandardErrors(), 1e-6, "ones");
    }
  }

  @OnBothBackEnds
  void nearCopiesThatExplainTheLabelsAreFittedInFull(Backend backend) {
    Random random = new Random(1);
    double[][] rows = new double[2000][];
    Arrays.setAll(rows, row -> random.doubles(3, -1, 2).toArray());
    double[] labels =
        Arrays.stream(rows)
            .mapToDouble(x -> Math.rint(Math.exp(1 + x[0] / 2 + x[1] - x[2] + random.nextDouble())))
            .toArray();
    Table plain = new Table(rows, labels, Naive.ones(labels.length));
    for (GlmTrainer trainer : List.of(new GlmTrainer(), POISSON, POISSON.withFitIntercept(false))) {
      double best = fits(backend, trainer, plain).get(0).deviance();
      for (double gap : new double[] {9e-7, 3e-7}) {
        // These span the same models as the plain features do.
        Table near =
            plain.map(x -> new double[] {x[0], x[0] + gap * x[1], x[0] + gap * x[2], 2 * x[0]});
        for (GlmModel model : fits(backend, trainer, near)) {
          assertEquals(best, model.deviance(), 1e-5 * best, "a gap of " + gap);
        }
      }
      Table rounded = plain.map(x -> new double[] {x[0], x[1], x[2], (float) x[0]});
      for (GlmModel model : fits(backend, trainer, rounded)) {
        assertTrue(Math.abs(model.coefficients()[3]) < 10, "the rounding was fitted");
      }
    }
  }

  /** The wider rows are factored by the context, and the others on the calling thread. */
  @OnBothBackEnds
  void everyLevelOfACategoryGetsItsOwnRate(Backend backend) {
    for (int levels : new int[] {7, 520}) {
      int count = 2 * levels;
      double[] labels = IntStream.range(0, count).mapToDouble(row -> 1 + row % 5).toArray();
      double[] rates = new double[count];
      Arrays.setAll(rates, row -> (labels[row] + labels[row ^ 1]) / 2);
      int[] pointers = IntStream.rangeClosed(0, count).toArray();
      int[] columns = IntStream.range(0, count).map(row -> row / 2).toArray();
      try (ComputeContext context = Checks.on(backend).build();
          TrainingSet set =
              TrainingSet.builder(context, levels)
                  .addSparse(pointers, columns, Naive.ones(count), labels)
                  .build()) {
        for (boolean hasIntercept : new boolean[] {true, false}) {
          GlmModel model = POISSON.withFitIntercept(hasIntercept).fit(set);
          assertTrue(model.converged());
          assertClose(rates, model.predict(set), 1e-9, levels + " " + hasIntercept);
          double error = hasIntercept ? Double.NaN : 1 / Math.sqrt(2 * rates[0]);
          assertEquals(error, model.coefficientStandardErrors()[0], 1e-6);
        }
      }
    }
  }

  @OnBothBackEnds
  void theLabelsUnitDoesNotMatter(Backend backend) {
    GlmCase data = GlmCase.of("gamma", "inverse");
    GlmModel plain = fits(backend, data.trainer().withTol(1e-12), data.table).get(0);
    for (double unit : new double[] {1e-9, 1e12, 1e30}) {
      for (GlmModel model : fits(backend, data.trainer(), relabelled(data.table, y -> y * unit))) {
        assertTrue(model.converged());
        double[] scaled = Arrays.stream(model.coefficients()).map(it -> it * unit).toArray();
        assertClose(plain.coefficients(), scaled, 1e-6, unit);
      }
    }
  }

  @OnBothBackEnds
  void largeOffsetsCostNoDigits(Backend backend) {
    GlmCase data = GlmCase.of("gaussian", "identity");
    Table whole = relabelled(data.table, y -> Math.rint(10 * y));
    double[] expected = fits(backend, data.trainer(), whole).get(0).coefficients();
    double[] offsets = new double[whole.labels.length];
    for (double offset : new double[] {0, 1e14, -3e14}) {
      Arrays.fill(offsets, offset);
      Table far = relabelled(whole, y -> y + 1e14);
      for (GlmModel model : fits(backend, data.trainer(), far, offsets)) {
        assertClose(expected, model.coefficients(), 1e-12, offset);
      }
    }
    // With no intercept, a feature that is nearly constant does an intercept's work.
    GlmModel plain = fits(backend, POISSON, COUNTS.table.map(row -> new double[] {row[1]})).get(0);
    Table stamps = COUNTS.table.map(row -> new double[] {row[1], 1e12 + row[2]});
    double[] errors = plain.coefficientStandardErrors();
    for (GlmModel model : fits(backend, POISSON.withFitIntercept(false), stamps)) {
      assertTrue(model.converged());
      assertEquals(plain.coefficients()[0], model.coefficients()[0], 1e-9);
      assertEquals(plain.intercept(), model.coefficients()[1] * 1e12, 1e-9);
      assertEquals(errors[1], model.coefficientStandardErrors()[1] * 1e12, 1e-6);
    }
  }

  @OnBothBackEnds
  void illConditionedLeastSquaresIsRefined(Backend backend) {
    Table table =
        GlmCase.of("gaussian", "identity")
            .table
            .map(row -> new double[] {row[1], row[1] + 1e-5 * row[2], row[0]});
    double[] expected =
        Arrays.stream(new HardLeastSquares(table).optimum)
            .mapToDouble(Number::doubleValue)
            .toArray();
    for (GlmModel model : fits(backend, new GlmTrainer(), table)) {
      assertTrue(model.converged());
      assertClose(expected, model.coefficients(), 1e-9, "refined");
    }
    // The penalty is that of the normal solver.
    try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
      expected = new LinearTrainer().withRegParam(0.2).fit(set).coefficients();
    }
    for (GlmModel model : fits(backend, new GlmTrainer().withRegParam(0.2), table)) {
      assertClose(expected, model.coefficients(), 1e-11, "ridge");
    }
  }

  /** Sparse sums on a GPU must follow working weights that are far from any first guess. */
  @OnBothBackEnds
  void ratesThatDifferByManyPowersOfTenAreEachFound(Backend backend) {
    double[][] rows = {{0, 0}, {0, 0}, {1, 0}, {1, 0}, {0, 1}, {0, 1}};
    double[] labels = {1e9, 3e9, 1, 3, 4e4, 6e4};
    Table table = new Table(rows, labels, Naive.ones(6));
    for (GlmModel model : fits(backend, POISSON, table)) {
      assertTrue(model.converged());
      double[] expected = {Math.log(1e-9), Math.log(2.5e-5)};
      assertArrayEquals(expected, model.coefficients(), 1e-10);
      assertEquals(Math.sqrt(0.25 + 0.25e-9), model.coefficientStandardErrors()[0], 1e-6);
    }
  }

  @OnBothBackEnds
  void aFitWhosePlainStepsFailStartsAgain(Backend backend) {
    double[] groups = {0, 0, 0, 1, 1, 1};
    // The logarithms of some labels do not exist.
    for (GlmModel model :
        fits(backend, new GlmTrainer().withLink("log"), tableOf(groups, -1, 0, 4, 0, 5, 7))) {
      assertTrue(model.converged());
      assertArrayEquals(new double[] {1, 4}, model.predict(new double[] {0, 1}), 1e-9);
    }
    // The first step is far too low, and the second overflows or overshoots.
    Table skewed = tableOf(groups, 1e-12, 1e-9, 3, 1e-12, 1e-10, 12);
    for (String link : new String[] {"log", "inverse", "identity"}) {
      GlmTrainer gamma = new GlmTrainer().withFamily("gamma").withLink(link).withMaxIter(60);
      for (GlmModel model : fits(backend, gamma, skewed)) {
        assertTrue(model.converged(), link);
        assertArrayEquals(new double[] {1, 4}, model.predict(new double[] {0, 1}), 1e-6, link);
      }
    }
    // Steps of the canonical link leave the range of the means, and the score equations say when
    // the optimum has been reached all the same.
    Random random = new Random(5);
    double[] feature = random.doubles(200).toArray();
    double[] labels =
        Arrays.stream(feature).map(x -> -Math.log(random.nextDouble()) / (0.02 + x)).toArray();
    for (double power : new double[] {1.5, 2}) {
      GlmTrainer tweedie = new GlmTrainer().withFamily("tweedie").withVariancePower(power);
      for (GlmModel model : fits(backend, tweedie, tableOf(feature, labels))) {
        assertTrue(model.converged());
        double[] means = model.predict(feature);
        assertEquals(Arrays.stream(labels).sum(), Arrays.stream(means).sum(), 1e-6);
        assertEquals(Naive.dot(labels, feature), Naive.dot(means, feature), 1e-6);
      }
    }
    Table ones = tableOf(feature, labels).map(row -> new double[] {row[0], 1});
    GlmTrainer bare = new GlmTrainer().withFamily("gamma").withFitIntercept(false);
    for (GlmModel model : fits(backend, bare, ones)) {
      double[] means = model.predict(ones.rowMajor());
      assertEquals(Arrays.stream(labels).sum(), Arrays.stream(means).sum(), 1e-6);
    }
  }

  @OnBothBackEnds
  void aFitThatNegativeMeansHoldBackHasNotConverged(Backend backend) {
    Table curve = tableOf(new double[] {0, 1, 2, 3, 4, 5, 6, 7}, 0, 0, 0, 0, 1, 5, 20, 90);
    for (GlmModel model : fits(backend, POISSON.withLink("identity"), curve)) {
      assertFalse(model.converged());
      assertTrue(model.deviance() < model.nullDeviance());
    }
  }

  @OnBothBackEnds
  void rowsWithNoFiniteOptimumDoNotConvergeAndExactOnesDo(Backend backend) {
    double[] feature = {0, 1, 2, 3};
    GlmTrainer binomial = new GlmTrainer().withFamily("binomial");
    for (GlmModel model : fits(backend, binomial, tableOf(feature, 0, 0, 1, 1))) {
      assertFalse(model.converged());
      assertArrayEquals(new double[] {0, 0, 1, 1}, model.predict(feature), 1e-6);
    }
    for (GlmModel model : fits(backend, POISSON, tableOf(feature, 0, 0, 0, 0))) {
      assertFalse(model.converged());
      assertArrayEquals(new double[4], model.predict(feature), 1e-10);
    }
    for (double[] labels : new double[][] {{3, 3, 3, 3}, {1, 1, 1, 1}, {1, 2, 4, 8}}) {
      for (GlmModel model : fits(backend, POISSON, tableOf(feature, labels))) {
        assertTrue(model.converged());
        assertArrayEquals(labels, model.predict(feature), 1e-12);
      }
    }
  }
}
