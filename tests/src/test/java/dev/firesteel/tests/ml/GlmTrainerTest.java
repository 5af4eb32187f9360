package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertClose;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.GlmModel;
import dev.firesteel.ml.GlmTrainer;
import dev.firesteel.ml.Rows;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Generalized linear models against their score equations and textbook formulas. */
class GlmTrainerTest {
  @OnBothBackEnds
  void everyFamilyAndLinkSolvesItsScoreEquations(Backend backend) {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (GlmCase data : GlmCase.all()) {
        GlmTrainer trainer = data.trainer().withTol(1e-12).withMaxIter(100);
        GlmCase.forEachKind(
            context,
            data.table,
            data.offsets,
            set -> {
              Measured plain = new Measured(data, trainer.fit(set), true);
              plain.assertOptimal(0);
              plain.assertMeasures();
              assertClose(plain.means, plain.model.predict(set), 1e-13, data);
              assertClose(plain.predictors, plain.model.predictLink(set), 1e-13, data);
              // Least squares has another penalty, which is checked against the normal solver's.
              if (!data.toString().equals("gaussian identity")) {
                new Measured(data, trainer.withRegParam(0.05).fit(set), true).assertOptimal(0.05);
              }
              Measured bare = new Measured(data, trainer.withFitIntercept(false).fit(set), false);
              bare.assertOptimal(0);
              bare.assertMeasures();
            });
      }
    }
  }

  @OnBothBackEnds
  void rowsWithNoWeightsOrOffsetsGiveEachGroupItsMean(Backend backend) {
    double[] groups = {0, 0, 0, 1, 1, 1, 1};
    double[] labels = {0.1, 0.2, 0.6, 0.5, 0.7, 0.9, 0.3};
    try (ComputeContext context = Checks.on(backend).build()) {
      int[] pointers = {0, 0, 0, 0, 1, 2, 3, 4};
      for (TrainingSet.Builder builder :
          List.of(
              TrainingSet.builder(context, 1).add(groups, labels),
              TrainingSet.builder(context, 1).storeAsFloats().add(groups, labels),
              TrainingSet.builder(context, 1)
                  .addSparse(pointers, new int[4], Naive.ones(4), labels))) {
        try (TrainingSet set = builder.build()) {
          for (GlmCase data : GlmCase.all()) {
            double[] means = data.trainer().fit(set).predict(new double[] {0, 1});
            assertArrayEquals(new double[] {0.3, 0.6}, means, 1e-7, data.toString());
          }
        }
      }
    }
  }

  @OnBothBackEnds
  void theNullDevianceIsThatOfTheBestInterceptBesideTheOffsets(Backend backend) {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (GlmCase data : GlmCase.all()) {
        try (TrainingSet set = setOf(context, data, data.table);
            TrainingSet blank = setOf(context, data, data.table.map(row -> new double[4]))) {
          Measured best = new Measured(data, data.trainer().withTol(1e-12).fit(blank), true);
          assertEquals(0, best.sum(best::score), 1e-7, data.toString());
          double deviance = best.deviance();
          assertEquals(deviance, data.trainer().fit(set).nullDeviance(), 1e-11 * deviance);
        }
      }
    }
  }

  @Test
  void pValuesAreStudentsOrTheNormals() {
    // With 1 and 2 degrees of freedom, Student's distribution has closed forms.
    for (double slope : new double[] {0, 0.3, 5, 1e6}) {
      GlmModel one = fit(new GlmTrainer(), new double[] {0, 1, 2}, 1, slope, 2 * slope + 1.1);
      double t = one.tValues()[0];
      assertClose(
          new double[] {Math.atan(1 / t) * 2 / Math.PI}, first(one.pValues()), 1e-12, slope);
      GlmModel two = fit(new GlmTrainer(), new double[] {0, 0, 1, 1}, 0, 1, slope, slope + 2);
      t = two.tValues()[0];
      double root = Math.sqrt(2 + t * t);
      assertClose(new double[] {2 / root / (root + t)}, first(two.pValues()), 1e-12, slope);
    }
    GlmCase normal = GlmCase.of("binomial", "probit");
    GlmModel counts = fit(new GlmTrainer().withFamily("poisson"), new double[] {0, 1}, 4, 9);
    assertEquals(2 * normal.mean(-counts.tValues()[0]), counts.pValues()[0], 1e-14);

    // With many, it is the normal distribution and a correction of the first order.
    int count = 200_002;
    double[] rows = IntStream.range(0, count).mapToDouble(row -> row % 2).toArray();
    for (double shift : new double[] {0.002, 0.0056, 0.01}) {
      double[] labels = new double[count];
      Arrays.setAll(labels, row -> Math.sin(row) + shift * rows[row]);
      GlmModel many = fit(new GlmTrainer(), rows, labels);
      double t = many.tValues()[0];
      double correction = normal.meanSlope(t) * (t * t * t + t) / 2 / many.degreesOfFreedom();
      assertEquals(2 * normal.mean(-t) + correction, many.pValues()[0], 1e-9);
    }
  }

  @OnBothBackEnds
  void batchesWithNoOffsetsMixWithOthers(Backend backend) {
    double[] rows = {0, 1};
    double[] logs = {Math.log(2), Math.log(5)};
    try (ComputeContext context = Checks.on(backend).build();
        TrainingSet set =
            TrainingSet.builder(context, 1)
                .add(rows, new double[] {2, 7})
                .add(rows, new double[] {7, 17}, Naive.ones(2), logs)
                .add(rows, new double[] {99, 99}, new double[2], logs)
                .addSparse(new int[] {0, 0, 1}, new int[1], Naive.ones(1), new double[] {3, 4})
                .build()) {
      double[] means = new GlmTrainer().withFamily("poisson").fit(set).predict(set);
      assertArrayEquals(new double[] {3, 4, 6, 20, 6, 20, 3, 4}, means, 1e-9);
    }
  }

  @Test
  void arraysArePredictedWithOrWithoutOffsets() {
    GlmModel model = fit(new GlmTrainer().withFamily("poisson"), new double[] {0, 1}, 4, 12);
    assertClose(new double[] {36, 4}, model.predict(new double[] {2, 0}), 1e-9, "no offsets");
    double[] exposures = new double[10_000];
    Arrays.setAll(exposures, row -> row + 1);
    Rows rows =
        Rows.dense(ComputeContext.shared(), Naive.ones(exposures.length))
            .withOffsets(Arrays.stream(exposures).map(Math::log).toArray());
    assertClose(
        Arrays.stream(exposures).map(it -> 12 * it).toArray(), model.predict(rows), 1e-9, 1);
    assertEquals(Math.log(24), model.predictLink(rows)[1], 1e-9);
    assertEquals("GlmModel[poisson family, log link, 1 features]", model.toString());
  }

  @Test
  void settingsAreTakenAsTypedAndBadOnesAreNamed() {
    GlmTrainer trainer = new GlmTrainer();
    GlmTrainer tweedie = trainer.withFamily("Tweedie").withVariancePower(1);
    double[] rows = {0, 1, 2};
    GlmModel poisson = fit(trainer.withFamily(" Poisson ").withLink("SQRT"), rows, 1, 3, 4);
    assertEquals(poisson, fit(tweedie.withLinkPower(0.5), rows, 1, 3, 4));
    assertEquals(poisson, fit(tweedie.withLink("sqrt"), rows, 1, 3, 4));

    assertRefused("family is null", () -> trainer.withFamily(null));
    assertRefused("family is \"normal\"", () -> trainer.withFamily("normal"));
    assertRefused("link is \"exp\"", () -> trainer.withLink("exp"));
    assertRefused("variancePower is 0.5", () -> trainer.withVariancePower(0.5));
    assertRefused("linkPower is NaN", () -> trainer.withLinkPower(Double.NaN));
    assertRefused("link is \"logit\"", () -> fit(trainer.withLink("logit"), rows, rows));
    assertRefused("family is \"gaussian\"", () -> fit(trainer.withLinkPower(0), rows, rows));
    assertRefused(
        "link and linkPower", () -> fit(tweedie.withLink("log").withLinkPower(0), rows, rows));
  }

  @Test
  void rowsThatTheFamilyCannotHaveAreRefused() {
    GlmTrainer trainer = new GlmTrainer();
    double[] rows = {0, 1};
    assertRefused("a label is 2.0", () -> fit(trainer.withFamily("binomial"), rows, 0, 2));
    assertRefused("a label is -1.0", () -> fit(trainer.withFamily("poisson"), rows, -1, 2));
    assertRefused("a label is 0.0", () -> fit(trainer.withFamily("gamma"), rows, 0, 2));
    GlmTrainer tweedie = trainer.withFamily("tweedie");
    assertRefused("a label is 0.0", () -> fit(tweedie.withVariancePower(2.5), rows, 0, 2));
    assertRefused(
        "the greatest label is 2e-20", () -> fit(trainer.withFamily("gamma"), rows, 1e-20, 2e-20));
    assertRefused("the fit diverged", () -> fit(trainer.withLink("log"), rows, -1, -2));
    assertRefused(
        "a generalized linear model takes up to 4096", () -> fit(trainer, new double[4097], 1));
  }

  @Test
  void aListenerHearsEachDevianceAndAFitCanBeStopped() {
    GlmCase data = GlmCase.of("poisson", "log");
    try (TrainingSet set = setOf(ComputeContext.shared(), data, data.table)) {
      List<Double> heard = new ArrayList<>();
      GlmTrainer watched =
          data.trainer()
              .withProgressListener(
                  (iteration, deviance) -> {
                    assertEquals(heard.size(), iteration);
                    heard.add(deviance);
                  });
      GlmModel model = watched.fit(set);
      assertEquals(data.trainer().fit(set), model);
      assertEquals(model.deviance(), heard.get(model.numIterations()));
      heard.clear();
      assertThrows(
          CancellationException.class,
          () -> watched.withCancellation(() -> heard.size() == 2).fit(set));
      assertFalse(data.trainer().withMaxIter(1).fit(set).converged());
    }
  }

  private static double[] first(double[] values) {
    return Arrays.copyOf(values, 1);
  }

  private static GlmModel fit(GlmTrainer trainer, double[] rows, double... labels) {
    try (TrainingSet set =
        TrainingSet.builder(ComputeContext.shared(), rows.length / labels.length)
            .add(rows, labels)
            .build()) {
      return trainer.fit(set);
    }
  }

  private static TrainingSet setOf(ComputeContext context, GlmCase data, Table table) {
    return TrainingSet.builder(context, table.width())
        .add(table.rowMajor(), table.labels, table.weights, data.offsets)
        .build();
  }

  /** A model on its rows, by naive loops. */
  private static final class Measured {
    private final GlmCase data;
    private final GlmModel model;
    private final double[] labels;
    private final double[] predictors;
    private final double[] means;
    private final int rank;

    Measured(GlmCase data, GlmModel model, boolean hasIntercept) {
      this.data = data;
      this.model = model;
      labels = data.table.labels;
      rank = data.table.width() + (hasIntercept ? 1 : 0);
      predictors = new double[labels.length];
      Arrays.setAll(
          predictors,
          row ->
              Naive.dot(data.table.rows[row], model.coefficients())
                  + model.intercept()
                  + data.offsets[row]);
      means = Arrays.stream(predictors).map(data::mean).toArray();
    }

    double sum(IntToDoubleFunction term) {
      return IntStream.range(0, labels.length)
          .mapToDouble(row -> data.table.weights[row] * term.applyAsDouble(row))
          .sum();
    }

    double feature(int row, int at) {
      return at < data.table.width() ? data.table.rows[row][at] : 1;
    }

    double score(int row) {
      return (labels[row] - means[row])
          * data.meanSlope(predictors[row])
          / data.variance(means[row]);
    }

    double information(int row) {
      return Math.pow(data.meanSlope(predictors[row]), 2) / data.variance(means[row]);
    }

    double deviance() {
      return sum(row -> data.deviance(labels[row], means[row]));
    }

    /** As in MLlib, the penalty is relative to the sum of the working weights. */
    void assertOptimal(double regParam) {
      assertTrue(model.converged(), data.toString());
      double[] estimates = Arrays.copyOf(model.coefficients(), rank);
      for (int column = 0; column < rank; column++) {
        int at = column;
        assertEquals(
            regParam * sum(this::information) * estimates[at],
            sum(row -> score(row) * feature(row, at)),
            1e-9 * sum(row -> Math.abs(score(row) * feature(row, at))),
            data + ", score " + at + " of " + rank);
      }
    }

    void assertMeasures() {
      String what = data + " of rank " + rank;
      assertEquals(deviance(), model.deviance(), 1e-11 * deviance(), what);
      assertEquals(labels.length - rank, model.degreesOfFreedom());
      double pearson =
          sum(row -> Math.pow(labels[row] - means[row], 2) / data.variance(means[row]));
      double dispersion =
          data.family.matches("binomial|poisson") ? 1 : pearson / (labels.length - rank);
      assertEquals(dispersion, model.dispersion(), 1e-11 * dispersion, what);
      assertEquals(2 * rank - 2 * logLikelihood(), model.aic(), 1e-8, what);

      BigDecimal[][] matrix = new BigDecimal[rank][];
      Arrays.setAll(
          matrix,
          a ->
              Precise.each(
                  rank, b -> Precise.of(sum(r -> information(r) * feature(r, a) * feature(r, b)))));
      BigDecimal[][] inverse = Precise.inverse(matrix);
      for (int at = 0; at < rank; at++) {
        double error = Math.sqrt(dispersion * inverse[at][at].doubleValue());
        assertEquals(error, model.coefficientStandardErrors()[at], 1e-8 * error, what);
      }
    }

    /** It is 1 lower for a family whose dispersion is estimated, as the AIC counts it. */
    double logLikelihood() {
      double[] weights = data.table.weights;
      if (data.family.equals("binomial")) {
        return sum(
            row -> {
              double wins = Math.rint(labels[row] * weights[row]);
              double losses = weights[row] - wins;
              double ways = logGamma(weights[row] + 1) - logGamma(wins + 1) - logGamma(losses + 1);
              return (ways + wins * Math.log(means[row]) + losses * Math.log(1 - means[row]))
                  / weights[row];
            });
      } else if (data.variancePower == 0) {
        double logWeights = Arrays.stream(weights).map(Math::log).sum();
        int count = labels.length;
        return (logWeights - count * (Math.log(2 * Math.PI * deviance() / count) + 1)) / 2 - 1;
      } else if (data.variancePower == 1) {
        return sum(
            row -> labels[row] * Math.log(means[row]) - means[row] - logGamma(labels[row] + 1));
      } else if (data.variancePower == 2) {
        double shape = sum(row -> 1) / deviance();
        return sum(
                row ->
                    shape * (Math.log(shape / means[row]) - labels[row] / means[row])
                        + (shape - 1) * Math.log(labels[row])
                        - logGamma(shape))
            - 1;
      }
      return Double.NaN;
    }

    /** Stirling's series, far enough out that three terms are exact. */
    private static double logGamma(double x) {
      return x < 60
          ? logGamma(x + 1) - Math.log(x)
          : (x - 0.5) * Math.log(x)
              - x
              + Math.log(2 * Math.PI) / 2
              + (1 / 12.0 - (1 / 360.0 - 1 / 1260.0 / x / x) / x / x) / x;
    }
  }
}
