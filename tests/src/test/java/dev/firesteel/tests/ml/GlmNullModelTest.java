package dev.firesteel.tests.ml;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.GlmModel;
import dev.firesteel.ml.GlmTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;

/** The null deviance beside awkward offsets, and the fits that must not be worse than it. */
class GlmNullModelTest {
  private static final int ROWS = 24;

  private static double nullDeviance(
      ComputeContext context, GlmCase kind, double[] labels, double[] weights, double[] offsets) {
    double[] blank = new double[labels.length];
    try (TrainingSet set =
        TrainingSet.builder(context, 1).add(blank, labels, weights, offsets).build()) {
      GlmModel model = kind.trainer().fit(set);
      assertTrue(model.deviance() <= model.nullDeviance() * (1 + 1e-8), kind.toString());
      return model.nullDeviance();
    }
  }

  /** Returns a function's least value on finer and finer grids. */
  private static double least(DoubleUnaryOperator function, double reach) {
    double best = Double.POSITIVE_INFINITY;
    double at = 0;
    for (int points = 400; reach > 1e-9; reach /= points, points = 5) {
      double centre = at;
      for (int point = -points; point <= points; point++) {
        double x = centre + reach * point / points;
        double value = function.applyAsDouble(x);
        if (value < best) {
          best = value;
          at = x;
        }
      }
    }
    return best;
  }

  /** Searches over the least linear predictor, which must be positive under a power link. */
  private static double searched(GlmCase kind, double[] labels, double[] offsets) {
    double lowest = Arrays.stream(offsets).min().orElseThrow();
    boolean isFree = !(Math.abs(kind.linkPower) > 0) || kind.toString().equals("gaussian identity");
    boolean isProbit = "probit".equals(kind.link);
    return least(
        x -> {
          double sum = 0;
          for (int row = 0; row < labels.length; row++) {
            double predictor = (isFree ? x : Math.exp(x)) + (offsets[row] - lowest);
            boolean isBeyondSeries = isProbit && Math.abs(predictor) > 7;
            sum += isBeyondSeries ? Double.NaN : kind.deviance(labels[row], kind.mean(predictor));
          }
          return sum;
        },
        isFree && kind.linkPower == 1 ? 2000 : 50);
  }

  @OnBothBackEnds
  void aPoissonNullDevianceHasItsClosedForm(Backend backend) {
    GlmCase poisson = GlmCase.of("poisson", "log");
    // The last row has no weight, so its offset counts for nothing.
    double[] labels = {3, 4, 5, 4, 9};
    double[] weights = {1, 1, 1, 1, 0};
    try (ComputeContext context = Checks.on(backend).build()) {
      for (double base : new double[] {0, -900, 1e6}) {
        for (double gap : new double[] {0, 5, 10, 19, 30}) {
          double[] offsets = {base, base, base + gap, base + gap, -1e300};
          double expected = 0;
          for (int row = 0; row < 4; row++) {
            double mean = 8 * Math.exp(offsets[row] - base) / (1 + Math.exp(gap));
            expected += poisson.deviance(labels[row], mean);
          }
          double actual = nullDeviance(context, poisson, labels, weights, offsets);
          assertEquals(expected, actual, 1e-9 * expected, base + " " + gap);
        }
      }
    }
  }

  @OnBothBackEnds
  void everyFamilyAndLinkFindsTheBestInterceptBesideWideOffsets(Backend backend) {
    List<GlmCase> kinds = new ArrayList<>(GlmCase.all());
    kinds.addAll(List.of(GlmCase.tweedie(3, 0), GlmCase.tweedie(3, 1), GlmCase.tweedie(0, 0.5)));
    Random random = new Random(1);
    try (ComputeContext context = Checks.on(backend).build()) {
      for (GlmCase kind : kinds) {
        // Wider offsets would take some means beyond the family's range.
        double widest =
            Math.abs(kind.linkPower) > 0
                ? 1000
                : kind.linkPower == 0 ? 25 : kind.link.equals("logit") ? 20 : 4;
        for (double base : new double[] {0, 15, -1e4}) {
          for (double spread : new double[] {widest / 100, widest / 3, widest}) {
            int from = random.nextInt(kind.offsets.length - ROWS);
            double[] labels = Arrays.copyOfRange(kind.table.labels, from, from + ROWS);
            double[] offsets = random.doubles(ROWS, base, base + spread).toArray();
            double expected = searched(kind, labels, offsets);
            double actual = nullDeviance(context, kind, labels, Naive.ones(ROWS), offsets);
            assertEquals(expected, actual, 1e-6 * expected, kind + " " + base + " " + spread);
          }
        }
      }
    }
  }

  @OnBothBackEnds
  void theLowerOfTwoMinimaIsFound(Backend backend) {
    GlmCase gamma = GlmCase.of("gamma", "identity");
    double[] labels = new double[ROWS];
    double[] offsets = new double[ROWS];
    Arrays.fill(labels, 1e-6);
    labels[0] = 200;
    offsets[0] = 1;
    try (ComputeContext context = Checks.on(backend).build()) {
      double actual = nullDeviance(context, gamma, labels, Naive.ones(ROWS), offsets);
      assertEquals(searched(gamma, labels, offsets), actual, 1e-7);

      // The inverse link mirrors negative labels.
      GlmCase inverse = GlmCase.of("gaussian", "inverse");
      double[] spread = new Random(2).doubles(inverse.offsets.length, 3, 9).toArray();
      double expected = searched(inverse, inverse.table.labels, spread);
      double[] negative = Arrays.stream(inverse.table.labels).map(it -> -it).toArray();
      Arrays.setAll(spread, row -> -spread[row]);
      actual = nullDeviance(context, inverse, negative, Naive.ones(spread.length), spread);
      assertEquals(expected, actual, 1e-9 * expected);
    }
  }

  /** Counts of 0 draw means to the end of their range, where a tiny step can lose much. */
  @OnBothBackEnds
  void noFitEndsWorseThanTheMeanOfTheLabels(Backend backend) {
    GlmCase poisson = GlmCase.of("poisson", "identity");
    GlmTrainer trainer = poisson.trainer();
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int seed : new int[] {50, 58, 75, 188, 238, 331, 547, 650}) {
        Random random = new Random(seed);
        double[] rows = random.doubles(12 * 8).map(it -> it < 0.7 ? 0 : 20 * it - 17).toArray();
        double[] labels = random.doubles(12).map(it -> Math.floor(5 * it * it)).toArray();
        double mean = Arrays.stream(labels).sum() / 12;
        double ceiling = Arrays.stream(labels).map(it -> poisson.deviance(it, mean)).sum();
        try (TrainingSet set = TrainingSet.builder(context, 8).add(rows, labels).build()) {
          double deviance = trainer.fit(set).deviance();
          assertTrue(deviance <= ceiling * (1 + 1e-8), seed + ": " + deviance);
        }
      }
    }
  }

  /** The null model has no means here, and ever larger coefficients take every mean to 0. */
  @OnBothBackEnds
  void coefficientsThatRunAwayAreRefused(Backend backend) {
    GlmTrainer trainer = new GlmTrainer().withLink("inverse").withFitIntercept(false);
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int seed : new int[] {2, 14, 15, 24}) {
        Random random = new Random(seed);
        double[] rows = random.doubles(60, -1, 1).toArray();
        double[] labels = random.doubles(30, 1, 3).toArray();
        try (TrainingSet set = TrainingSet.builder(context, 2).add(rows, labels).build()) {
          Exception refusal = assertThrows(IllegalArgumentException.class, () -> trainer.fit(set));
          assertTrue(refusal.getMessage().contains("diverged"), refusal.getMessage());
        }
      }
    }
  }
}
