package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.KMeansModel;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Small tables with known answers, on which plain sums in doubles go wrong. */
class AwkwardRowsTest {
  private static Table unlabelled(int width, double... values) {
    int count = values.length / width;
    return new Table(Naive.split(values, width), new double[count], Naive.ones(count));
  }

  private static void check(Backend backend, Table table, Consumer<TrainingSet> check) {
    try (ComputeContext context = Checks.on(backend).build()) {
      table.forEachKind(context, check);
    }
  }

  /** Only rows that are 1e22 times lighter than the latest tell the flag from the intercept. */
  @OnBothBackEnds
  void decayingWeightsKeepAFlagThatOnlyOldRowsLack(Backend backend) {
    Table table = new Table(new double[730][], new double[730], new double[730]);
    for (int day = 0; day < 730; day++) {
      table.rows[day] = new double[] {Math.sin(day * day), day < 350 ? 1 : 0, day > 400 ? 1 : 0};
      table.labels[day] = 1 + Naive.dot(table.rows[day], new double[] {2, 3, -1});
      table.weights[day] = Math.exp(-day / 7.0);
    }
    check(
        backend,
        table,
        set -> {
          LinearModel model = new LinearTrainer().fit(set);
          assertArrayEquals(new double[] {2, 3, -1}, model.coefficients(), 1e-8);
          assertEquals(1, model.intercept(), 1e-8);
        });
  }

  @OnBothBackEnds
  void timestampsClusterBesideRowsThatLackThem(Backend backend) {
    double now = 1.7e9;
    Table table = unlabelled(1, now, now + 1, now + 10, now + 11, 0, 0);
    KMeansTrainer trainer =
        new KMeansTrainer().withK(3).withInitialCenters(new double[] {now, now + 10, 0});
    check(
        backend,
        table,
        set -> {
          KMeansModel model = trainer.fit(set);
          assertArrayEquals(new double[] {now + 0.5, now + 10.5, 0}, model.clusterCenters());
          assertEquals(1, model.trainingCost());
          assertArrayEquals(
              new int[] {0, 0, 1, 1, 2, 2},
              model.predict(table.pointers(), table.columns(), table.nonZeros()));
        });
  }

  @OnBothBackEnds
  void smallValuesSurviveAmongMarkers(Backend backend) {
    check(
        backend,
        unlabelled(1, -1e18, -1e18, -1e18, -1e18, -1e18, 1, 2, 50, 51),
        set -> assertArrayEquals(new double[] {-1e18, 1.5, 50.5}, sortedCentres(set, 3)));
    float[] floats = {-999_999, -999_999, -999_999, -999_999, 0.25f, 0.5f, 20, 21};
    try (ComputeContext context = Checks.on(backend).build()) {
      assertArrayEquals(
          new double[] {-999_999, 0.375, 20.5},
          sortedCentres(TrainingSet.builder(context, 1).storeAsFloats().add(floats).build(), 3));
    }
  }

  private static double[] sortedCentres(TrainingSet set, int k) {
    return Arrays.stream(new KMeansTrainer().withK(k).fit(set).clusterCenters()).sorted().toArray();
  }

  @OnBothBackEnds
  void shortRowsKeepTheirDirection(Backend backend) {
    KMeansTrainer trainer =
        new KMeansTrainer()
            .withDistanceMeasure("cosine")
            .withInitialCenters(new double[] {1, 0, 1, 1});
    double root = Math.sqrt(0.5);
    check(
        backend,
        unlabelled(2, 1, 0, 1, 0, 1, 0, 1e-17, 1e-17, 2e-90, 2e-90),
        set ->
            assertArrayEquals(
                new double[] {1, 0, root, root}, trainer.fit(set).clusterCenters(), 1e-15));
    check(
        backend,
        unlabelled(2, 1, 0, 1, 0, 1e-200, 1e-200),
        set -> assertRefused("1 rows are too short for a cosine", () -> trainer.fit(set)));
  }

  @Test
  void unitsWhoseSquaresUnderflowAreRefusedByName() {
    double[][] rows = {{7, 1e-200}, {7, 2e-200}, {7, 3e-200}, {7, 4e-200}};
    check(
        Backend.CPU,
        new Table(rows, new double[] {0, 1, 0, 1}, Naive.ones(4)),
        set -> {
          String cause = "feature 1 varies too little";
          assertRefused(cause, () -> new LinearTrainer().fit(set));
          assertRefused(cause, () -> new LogisticTrainer().fit(set));
          assertRefused(cause, () -> new KMeansTrainer().fit(set));
          assertRefused(cause, () -> new PcaTrainer().fit(set));
        });
  }

  @Test
  void valuesAndWeightsThatUnderflowBesideOthersCountForNothing() {
    Table table = new Table(new double[6000][], new double[6000], new double[6000]);
    for (int day = 0; day < 6000; day++) {
      table.rows[day] = new double[] {day % 3, day > 5000 ? 1 : 0};
      table.labels[day] = 2 * (day % 3);
      table.weights[day] = Math.exp(-day / 7.0);
    }
    check(
        Backend.CPU,
        table,
        set ->
            assertArrayEquals(
                new double[] {2, 0}, new LinearTrainer().fit(set).coefficients(), 1e-12));
    check(
        Backend.CPU,
        unlabelled(2, 1, 1e-180, 1, 1e-200, 1, 1e-190, 1e-170, 1, 1e-210, 1, 1e-250, 1),
        set -> assertEquals(0, new KMeansTrainer().fit(set).trainingCost()));
  }

  @Test
  void floatsThatBlurOnlyLaterRowsAreRefusedByName() {
    // The first chunk is constant, so nothing warns the builder.
    double[] values =
        IntStream.range(0, 200_000).mapToDouble(at -> 1e9 + at / 150_000 * (at % 9)).toArray();
    try (TrainingSet set =
        TrainingSet.builder(ComputeContext.shared(), 1).storeAsFloats().add(values).build()) {
      assertRefused("feature 0 does not survive rounding", () -> new KMeansTrainer().fit(set));
    }
  }

  @OnBothBackEnds
  void aConstantFeatureStandsInForTheIntercept(Backend backend) {
    double[][] rows =
        IntStream.range(0, 6).mapToObj(x -> new double[] {1, x}).toArray(double[][]::new);
    Table line =
        new Table(
            rows, Arrays.stream(rows).mapToDouble(row -> 10 + 2 * row[1]).toArray(), Naive.ones(6));
    for (String solver : new String[] {"normal", "l-bfgs"}) {
      LinearTrainer trainer = new LinearTrainer().withSolver(solver).withFitIntercept(false);
      // Without standardization the constant has a penalty too, which here is too small to show.
      LinearTrainer ridge = trainer.withStandardization(false).withRegParam(1e-12);
      check(
          backend,
          line,
          set -> {
            assertArrayEquals(new double[] {10, 2}, trainer.fit(set).coefficients(), 1e-9);
            assertArrayEquals(new double[] {10, 2}, ridge.fit(set).coefficients(), 1e-9);
            assertEquals(0, trainer.fit(set).intercept());
          });
    }
    check(
        backend,
        new Table(rows, new double[] {0, 0, 1, 0, 1, 1}, line.weights),
        set -> {
          LogisticModel usual = new LogisticTrainer().fit(set);
          double[] expected = {usual.intercepts()[0], usual.coefficients()[1]};
          LogisticTrainer trainer = new LogisticTrainer().withFitIntercept(false);
          assertArrayEquals(expected, trainer.fit(set).coefficients(), 1e-6);
          assertArrayEquals(
              expected,
              trainer.withStandardization(false).withRegParam(1e-12).fit(set).coefficients(),
              1e-6);
        });
  }
}
