package dev.firesteel.tests.ml;

import static dev.firesteel.tests.ml.StoredRowsTest.alternating;
import static dev.firesteel.tests.ml.StoredRowsTest.withSmallChunks;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.Stats;
import dev.firesteel.ml.KMeansModel;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.PcaModel;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.Rows;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.Floats;
import dev.firesteel.tests.support.NeedsGpu;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.math.BigDecimal;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Every model on every form of rows, against naive loops. */
class PredictionTest {
  private static final int WIDTH = 20;

  /** Its values are floats, so that every form has the same rows. Some weights are 0. */
  private static final Table TABLE = Table.random(1, 6000, WIDTH, 2, 0.5).rounded();

  private static double[] numbers(int count) {
    return new Random(count).doubles(count, -1, 1).toArray();
  }

  private static double[] margins(Table table, double[] coefficients, double... intercepts) {
    int sets = intercepts.length;
    double[] margins = new double[table.rows.length * sets];
    for (int at = 0; at < margins.length; at++) {
      margins[at] = intercepts[at % sets];
      for (int feature = 0; feature < table.width(); feature++) {
        margins[at] +=
            table.rows[at / sets][feature] * coefficients[at % sets * table.width() + feature];
      }
    }
    return margins;
  }

  private static int[] largest(double[] scores, int each) {
    int[] best = new int[scores.length / each];
    for (int at = 0; at < scores.length; at++) {
      int row = at / each;
      best[row] = scores[at] > scores[row * each + best[row]] ? at % each : best[row];
    }
    return best;
  }

  private static int[] nearest(Table table, double[] centres) {
    int count = centres.length / table.width();
    double[] nearness = new double[table.rows.length * count];
    for (int at = 0; at < nearness.length; at++) {
      for (int feature = 0; feature < table.width(); feature++) {
        double centre = centres[at % count * table.width() + feature];
        nearness[at] -= Math.pow(table.rows[at / count][feature] - centre, 2);
      }
    }
    return largest(nearness, count);
  }

  private static List<Rows> arrays(ComputeContext context, Table table) {
    return List.of(
        Rows.dense(context, table.rowMajor()),
        Rows.dense(context, Floats.narrow(table.rowMajor())),
        Rows.sparse(context, table.pointers(), table.columns(), table.nonZeros()),
        Rows.sparse(context, table.pointers(), table.columns(), Floats.narrow(table.nonZeros())));
  }

  /** The same rows as arrays and as sets. */
  private static final class Forms {
    private final List<Rows> arrays;
    private final List<TrainingSet> sets;

    /** Closing the context closes the sets. */
    Forms(ComputeContext context, Table table) {
      arrays = arrays(context, table);
      TrainingSet.Builder floats = TrainingSet.builder(context, table.width()).storeAsFloats();
      sets =
          List.of(
              table.toSet(context, false),
              table.toSet(context, true),
              table.toSet(floats, 2000),
              alternating(context, table, 1),
              alternating(context, table, 700));
    }

    void check(
        double[] expected, Function<Rows, double[]> onRows, Function<TrainingSet, double[]> onSet) {
      arrays.forEach(rows -> assertArrayEquals(expected, onRows.apply(rows), 1e-12));
      sets.forEach(set -> assertArrayEquals(expected, onSet.apply(set), 1e-12));
    }

    void check(int[] expected, Function<Rows, int[]> onRows, Function<TrainingSet, int[]> onSet) {
      arrays.forEach(rows -> assertArrayEquals(expected, onRows.apply(rows)));
      sets.forEach(set -> assertArrayEquals(expected, onSet.apply(set)));
    }
  }

  private static void checkEveryModel(ComputeContext context) {
    Forms forms = new Forms(context, TABLE);
    LinearModel linear = LinearModel.of(numbers(WIDTH), 0.25);
    forms.check(margins(TABLE, numbers(WIDTH), 0.25), linear::predict, linear::predict);
    for (int sets : new int[] {1, 3}) {
      double[] coefficients = numbers(sets * WIDTH);
      double[] intercepts = numbers(sets);
      LogisticModel logistic = LogisticModel.of(coefficients, intercepts);
      double[] expected =
          Arrays.stream(TABLE.rows)
              .flatMapToDouble(
                  row -> Arrays.stream(Table.probabilities(row, coefficients, intercepts)))
              .toArray();
      forms.check(expected, logistic::probabilities, logistic::probabilities);
      forms.check(largest(expected, logistic.numClasses()), logistic::predict, logistic::predict);
    }
    PcaModel pca = new PcaTrainer().withK(5).fit(forms.sets.get(0));
    forms.check(margins(TABLE, pca.components(), new double[5]), pca::transform, pca::transform);
    KMeansModel means = KMeansModel.of(numbers(9 * WIDTH), WIDTH, "euclidean");
    forms.check(nearest(TABLE, means.clusterCenters()), means::predict, means::predict);
  }

  @OnBothBackEnds
  void everyModelPredictsOnEveryFormInTheRowsOrder(Backend backend) {
    try (ComputeContext context = withSmallChunks(backend).build()) {
      checkEveryModel(context);
    }
  }

  @NeedsGpu
  void theOrderHoldsOverSeveralGpus() {
    try (ComputeContext context =
        withSmallChunks(Backend.GPU).deviceMemoryLimit(2 << 20).devices(0, 0).build()) {
      checkEveryModel(context);
    }
  }

  @OnBothBackEnds
  void theGivenContextDoesTheWork(Backend backend) {
    LinearModel linear = LinearModel.of(numbers(WIDTH), 0);
    KMeansModel means = KMeansModel.of(numbers(2 * WIDTH), WIDTH, "euclidean");
    List<Function<Rows, Object>> models = List.of(linear::predict, means::predict);
    List<Rows> all;
    TrainingSet set;
    try (ComputeContext context = Checks.on(backend).build()) {
      all = arrays(context, TABLE.slice(0, 50));
      for (Rows rows : all) {
        for (Function<Rows, Object> model : models) {
          long before = calls(context.stats());
          model.apply(rows);
          assertTrue(calls(context.stats()) > before);
        }
      }
      assertEquals(0, resident(context));
      set = TABLE.toSet(context, false);
    }
    for (Rows rows : all) {
      models.forEach(model -> assertThrows(IllegalStateException.class, () -> model.apply(rows)));
    }
    assertThrows(IllegalStateException.class, () -> linear.predict(set));
  }

  private static long calls(Stats stats) {
    return stats.cpuCalls() + Arrays.stream(stats.deviceCalls()).sum();
  }

  @OnBothBackEnds
  void arraysFarBeyondTheMemoryLimitsArePredictedOn(Backend backend) {
    Table table = Table.random(2, 150_000, 8, 2, 0.6).rounded();
    KMeansModel means = KMeansModel.of(numbers(3 * 8), 8, "euclidean");
    LogisticModel logistic = LogisticModel.of(numbers(3 * 8), numbers(3));
    int[] nearest = nearest(table, means.clusterCenters());
    int[] classes = largest(margins(table, numbers(3 * 8), numbers(3)), 3);
    try (ComputeContext context =
        Checks.on(backend).hostMemoryLimit(4 << 20).deviceMemoryLimit(2 << 20).build()) {
      for (Rows rows : arrays(context, table)) {
        assertArrayEquals(nearest, means.predict(rows));
        assertArrayEquals(classes, logistic.predict(rows));
      }
      double[] spoilt = table.rowMajor();
      spoilt[8 * 140_000 + 2] = Double.NaN;
      Rows rows = Rows.dense(context, spoilt);
      assertRefused("feature 2 of row 140000 is NaN", () -> means.predict(rows));
      assertRefused("row 140000 has no class", () -> logistic.predict(rows));
      int[] columns = table.columns();
      int[] pointers = table.pointers();
      int row =
          IntStream.range(120_000, 150_000)
              .filter(at -> pointers[at] < pointers[at + 1])
              .min()
              .orElseThrow();
      Arrays.fill(columns, pointers[row], columns.length, -3);
      Rows sparse = Rows.sparse(context, pointers, columns, table.nonZeros());
      assertRefused("row " + row + " has column -3", () -> means.predict(sparse));
      assertRefused("row " + row + " has column -3", () -> logistic.predict(sparse));
      assertEquals(0, resident(context));
    }
  }

  @OnBothBackEnds
  void aSetsMarginsKeepTheirDigitsBesideALargeMean(Backend backend) {
    Table table = TABLE.slice(0, 300).unweighted().offset(0, 1e12);
    double[] coefficients = numbers(WIDTH);
    double intercept = -1e12 * coefficients[0];
    double[] exact = new double[300];
    for (int row = 0; row < 300; row++) {
      BigDecimal sum = new BigDecimal(intercept);
      for (int at = 0; at < WIDTH; at++) {
        sum =
            sum.add(new BigDecimal(table.rows[row][at]).multiply(new BigDecimal(coefficients[at])));
      }
      exact[row] = sum.doubleValue();
    }
    LinearModel model = LinearModel.of(coefficients, intercept);
    try (ComputeContext context = Checks.on(backend).build()) {
      table.forEachKind(context, set -> assertArrayEquals(exact, model.predict(set), 1e-12));
    }
  }

  @OnBothBackEnds
  void rowsOfWeightZeroMayBeUnlikeTheOthers(Backend backend) {
    // The rows that have weight all store feature 0, near 1000, and nothing else.
    double[][] rows = {{1000, 0, 0}, {1001, 0, 0}, {0, 900, 900}, {1000.9, 1e-3, 1e-3}, {0, 0, 0}};
    double[] centres = {1000, 0, 0, 1001, 0, 0, 1002, 900, 900};
    KMeansModel means = KMeansModel.of(centres, 3, "euclidean");
    LinearModel linear = LinearModel.of(new double[] {1, 2, 3}, 4);
    try (ComputeContext context = Checks.on(backend).build()) {
      for (double[] weights : new double[][] {{1, 1, 0, 0, 0}, new double[5]}) {
        Table table = new Table(rows, new double[5], weights);
        table.forEachKind(
            context,
            set -> {
              assertArrayEquals(nearest(table, centres), means.predict(set));
              assertArrayEquals(
                  margins(table, linear.coefficients(), 4), linear.predict(set), 1e-9);
              assertRefused(
                  "the cosine distance is not defined",
                  () -> KMeansModel.of(centres, 3, "cosine").predict(set));
            });
      }
      Table huge =
          new Table(new double[][] {{1, 0, 0}, {1e300, 0, 0}}, new double[2], new double[] {1, 0});
      TrainingSet set = huge.toSet(context, false);
      assertArrayEquals(new double[] {5, 1e300}, linear.predict(set));
      assertRefused("a row of weight 0 is too large", () -> means.predict(set));
    }
  }

  @OnBothBackEnds
  void denseArraysAreAssignedAndRefusedAsSetsAre(Backend backend) {
    int width = 37;
    double[] sound = new Random(3).doubles(60_001L * width, 1000, 1001).toArray();
    double[] centres = Arrays.copyOf(sound, 21 * width);
    try (ComputeContext context = Checks.on(backend).deviceMemoryLimit(64 << 20).build()) {
      for (String measure : List.of("euclidean", "cosine")) {
        KMeansModel means = KMeansModel.of(centres, width, measure);
        for (double odd : new double[] {1, 0, 1e-170, 1e150, -1e200, Double.POSITIVE_INFINITY}) {
          double[] values = sound.clone();
          Arrays.fill(values, 50_000 * width, 50_001 * width, odd);
          Supplier<int[]> onSet =
              () -> {
                try (TrainingSet set = TrainingSet.builder(context, width).add(values).build()) {
                  return means.predict(set);
                }
              };
          assertEquals(
              outcome(onSet),
              outcome(() -> means.predict(Rows.dense(context, values))),
              measure + " " + odd);
        }
      }
    }
  }

  private static Object outcome(Supplier<int[]> prediction) {
    try {
      return IntBuffer.wrap(prediction.get());
    } catch (IllegalArgumentException refusal) {
      return refusal.getMessage();
    }
  }

  @Test
  void edgesAndBadInput() {
    ComputeContext context = ComputeContext.shared();
    LinearModel linear = LinearModel.of(new double[] {1, 2}, 3);
    KMeansModel means = KMeansModel.of(new double[] {1, 2}, 2, "euclidean");
    try (TrainingSet empty = TrainingSet.builder(context, 2).build();
        TrainingSet narrow = TrainingSet.builder(context, 1).add(new double[] {7}).build()) {
      assertArrayEquals(new double[0], linear.predict(empty));
      assertArrayEquals(new int[0], means.predict(empty));
      assertRefused("the set has 1 features, but the model has 2", () -> linear.predict(narrow));
      assertRefused("the set has 1 features, but the model has 2", () -> means.predict(narrow));
      LogisticModel certain = LogisticModel.of(new double[] {1}, Double.NEGATIVE_INFINITY);
      assertArrayEquals(new double[] {1, 0}, certain.probabilities(narrow));
    }
    assertArrayEquals(
        new double[] {Double.NaN, 3, 9},
        linear.predict(
            new int[] {0, 1, 1, 3}, new int[] {0, 1, 1}, new double[] {Double.NaN, 1, 2}));
    Rows one = Rows.dense(context, new double[] {1, 1});
    assertArrayEquals(new double[] {6}, linear.predict(one.withOffsets(new double[] {50})));
    assertRefused(
        "offsets has length 2, but there are 1 rows",
        () -> linear.predict(one.withOffsets(new double[2])));
    assertRefused("offsets is null", () -> one.withOffsets(null));
    assertRefused("context is null", () -> Rows.dense(null, new double[2]));
    assertRefused("rows is null", () -> linear.predict((Rows) null));
    assertRefused("rows is null", () -> means.predict((Rows) null));
    assertRefused("set is null", () -> means.predict((TrainingSet) null));
  }

  @Test
  void reflectionReachesTheInheritedMethods() throws ReflectiveOperationException {
    LinearModel model = LinearModel.of(new double[] {2}, 1);
    Object rows = new double[] {3};
    assertArrayEquals(
        new double[] {7},
        (double[]) LinearModel.class.getMethod("predict", double[].class).invoke(model, rows));
  }
}
