package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Stats;
import dev.firesteel.ml.KMeansModel;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.PcaModel;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.Rows;
import dev.firesteel.ml.TrainingSet;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.function.IntToDoubleFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Loading a {@link TrainingSet} and predicting from arrays, beside the upload of a matrix. */
final class LoadingBenchmark {
  private static final int DENSE_ROWS = 2_097_152 / Benchmarks.SHRINK;
  private static final int WIDTH = 256;
  private static final int SPARSE_ROWS = 4_194_304 / Benchmarks.SHRINK;
  private static final int STORED = 39;
  private static final int CENTRES = 1000;
  private static final int COMPONENTS = 32;
  private static final int CALLS = 5;

  /** A naive loop checks about this many rows of each result. */
  private static final int CHECKED = 500;

  private final ComputeContext context = ComputeContext.shared();
  private final double[] dense = numbers(DENSE_ROWS * WIDTH);

  /** The seconds that the dense rows take to upload as a matrix. */
  private final double upload;

  private LoadingBenchmark() {
    upload =
        time(
            () -> {
              try (ResidentMatrix matrix = context.matrix(DENSE_ROWS, WIDTH, dense)) {
                return matrix.get(DENSE_ROWS - 1, 0);
              }
            });
    System.out.printf("A matrix's upload takes %s.%n%n", show(upload, 8.0 * dense.length));
  }

  static void run() {
    LoadingBenchmark benchmark = new LoadingBenchmark();
    Timing.header("Rows", "Loading", "Share of the upload's rate", "Memory over the data's bytes");
    benchmark.loadDense();
    for (int width : new int[] {1 << 16, 1 << 20}) {
      benchmark.loadSparse(width, false);
      benchmark.loadSparse(width, true);
    }
    System.out.println();
    Timing.header("Prediction from the dense arrays", "Time", "Times the upload");
    benchmark.predict();
  }

  private static double[] numbers(int count) {
    return new SplittableRandom(count).doubles(count, -1, 1).parallel().toArray();
  }

  private static double time(Supplier<?> work) {
    Timing.mean(2, work::get);
    return Timing.median(CALLS, work::get);
  }

  private void loadDense() {
    double[] labels = new double[DENSE_ROWS];
    double[] model = numbers(WIDTH);
    load(
        String.format(Locale.ROOT, "%,d x %d", DENSE_ROWS, WIDTH),
        8.0 * (dense.length + labels.length),
        0.7,
        () -> TrainingSet.builder(context, WIDTH).add(dense, labels).build(),
        model,
        row -> dot(row, model, 0));
  }

  /** A row has a column in each of some bands. Skewed rows favour the first columns of a band. */
  private void loadSparse(int width, boolean isSkewed) {
    double[] values = numbers(SPARSE_ROWS * STORED);
    double[] labels = new double[SPARSE_ROWS];
    int[] pointers = IntStream.rangeClosed(0, SPARSE_ROWS).map(row -> row * STORED).toArray();
    int[] columns = new int[values.length];
    int band = width / STORED;
    Arrays.parallelSetAll(
        columns,
        at -> {
          double place = new SplittableRandom(at).nextDouble();
          return at % STORED * band + (int) (isSkewed ? Math.pow(band, place) - 1 : band * place);
        });
    double[] model = numbers(width);
    load(
        String.format(
            Locale.ROOT,
            "%,d x %,d, %d to a row, %s",
            SPARSE_ROWS,
            width,
            STORED,
            isSkewed ? "skewed" : "uniform"),
        12.0 * (values.length + labels.length),
        0.3,
        () ->
            TrainingSet.builder(context, width)
                .addSparse(pointers, columns, values, labels)
                .build(),
        model,
        row ->
            IntStream.range(pointers[row], pointers[row + 1])
                .mapToDouble(at -> values[at] * model[columns[at]])
                .sum());
  }

  /** The set must give the margins that a naive loop finds for a model. */
  private void load(
      String name,
      double bytes,
      double target,
      Supplier<TrainingSet> load,
      double[] model,
      IntToDoubleFunction margin) {
    context.releasePooledMemory();
    double[] times = new double[CALLS];
    double held;
    try (TrainingSet set = load.get()) {
      Stats stats = context.stats();
      // Staging is the fixed amount, which does not grow with the rows.
      held = stats.deviceBytes() + stats.hostBytes() - stats.pageLockedBytes();
      double[] margins = LinearModel.of(model, 0).predict(set);
      check(name, margins.length, row -> margins[row], margin);
    }
    for (int call = 0; call < CALLS; call++) {
      long start = System.nanoTime();
      TrainingSet set = load.get();
      times[call] = (System.nanoTime() - start) / 1e9;
      set.close();
    }
    double time = Timing.median(times);
    double share = bytes / time / (8.0 * dense.length / upload);
    Timing.row(
        name, show(time, bytes), Timing.atLeast(share, target), Timing.atMost(held / bytes, 1.15));
  }

  private void predict() {
    Rows rows = Rows.dense(context, dense);
    double[] coefficients = numbers(WIDTH);
    LogisticModel logistic = LogisticModel.of(coefficients, 0);
    int[] classes = report("Logistic classes", () -> logistic.predict(rows));
    check("a class", DENSE_ROWS, row -> classes[row], row -> dot(row, coefficients, 0) > 0 ? 1 : 0);
    double[] chances = report("Logistic probabilities", () -> logistic.probabilities(rows));
    check(
        "a probability",
        DENSE_ROWS,
        row -> chances[2 * row + 1],
        row -> 1 / (1 + Math.exp(-dot(row, coefficients, 0))));

    double[] centres = numbers(CENTRES * WIDTH);
    KMeansModel means = KMeansModel.of(centres, WIDTH, "euclidean");
    int[] clusters = report("k-means, k = " + CENTRES, () -> means.predict(rows));
    check("a cluster", DENSE_ROWS, row -> clusters[row], row -> nearest(row, centres));

    PcaModel pca;
    double[] sample = Arrays.copyOf(dense, Math.min(DENSE_ROWS, 4096) * WIDTH);
    try (TrainingSet set = TrainingSet.builder(context, WIDTH).add(sample).build()) {
      pca = new PcaTrainer().withK(COMPONENTS).fit(set);
    }
    double[] components = pca.components();
    double[] scores = report("PCA to " + COMPONENTS, () -> pca.transform(rows));
    check(
        "a score",
        DENSE_ROWS,
        row -> scores[row * COMPONENTS + row % COMPONENTS],
        row -> dot(row, components, row % COMPONENTS));
  }

  private <T> T report(String name, Supplier<T> prediction) {
    double time = time(prediction);
    Timing.row(name, Timing.show(time), Timing.atMost(time / upload, 1.5));
    return prediction.get();
  }

  private double dot(int row, double[] vectors, int vector) {
    double sum = 0;
    for (int feature = 0; feature < WIDTH; feature++) {
      sum += dense[row * WIDTH + feature] * vectors[vector * WIDTH + feature];
    }
    return sum;
  }

  private int nearest(int row, double[] centres) {
    double[] distances = new double[CENTRES];
    int best = 0;
    for (int centre = 0; centre < CENTRES; centre++) {
      for (int feature = 0; feature < WIDTH; feature++) {
        double gap = dense[row * WIDTH + feature] - centres[centre * WIDTH + feature];
        distances[centre] += gap * gap;
      }
      best = distances[centre] < distances[best] ? centre : best;
    }
    return best;
  }

  private static void check(
      String what, int rows, IntToDoubleFunction actual, IntToDoubleFunction expected) {
    for (int row = rows - 1; row >= 0; row -= rows / CHECKED + 1) {
      if (!(Math.abs(actual.applyAsDouble(row) - expected.applyAsDouble(row)) < 1e-10)) {
        throw new AssertionError(what + " is wrong in row " + row);
      }
    }
  }

  private static String show(double seconds, double bytes) {
    return String.format(Locale.ROOT, "%s, %.1f GB/s", Timing.show(seconds), bytes / seconds / 1e9);
  }
}
