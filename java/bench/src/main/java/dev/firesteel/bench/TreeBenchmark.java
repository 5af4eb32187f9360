package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import dev.firesteel.ml.GbtTrainer;
import dev.firesteel.ml.RandomForestTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.ml.TreeClassifierModel;
import dev.firesteel.ml.TreeTrainer;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Fits of trees from a program's arrays, loading and binning included, beside XGBoost on the GPU.
 */
final class TreeBenchmark {
  private static final int WIDTH = TabularRows.WIDTH;

  private final double[] values;
  private final double[] labels;

  private TreeBenchmark(int first, int count) {
    values = new double[count * WIDTH];
    labels = new double[count];
    Arrays.parallelSetAll(labels, row -> TabularRows.draw(first + row, values, row * WIDTH));
  }

  static void run() throws IOException {
    int count = (2 << 20) / Benchmarks.SHRINK;
    TreeBenchmark rows = new TreeBenchmark(0, count);
    TreeBenchmark heldOut = new TreeBenchmark(count, TabularRows.HELD_OUT);
    Timing.header(
        "Fit", "Rows", "Firesteel", "Of which loading", "XGBoost", "Times as fast", "Error");
    try (PythonPeers peers = new PythonPeers("trees.py", 1)) {
      rows.compare("GBT", new GbtTrainer().withMaxIter(50).withMaxDepth(6), 1, heldOut, peers);
      rows.compare(
          "Forest", new RandomForestTrainer().withNumTrees(50).withMaxDepth(10), 3, heldOut, peers);
    }
  }

  private TrainingSet load() {
    return TrainingSet.builder(ComputeContext.shared(), WIDTH).add(values, labels).build();
  }

  private void compare(
      String name, TreeTrainer<?> trainer, double target, TreeBenchmark heldOut, PythonPeers peers)
      throws IOException {
    Supplier<TreeClassifierModel> fit =
        () -> {
          try (TrainingSet set = load()) {
            return trainer.fitClassifier(set);
          }
        };
    int[] predicted = fit.get().predict(heldOut.values);
    double error =
        IntStream.range(0, predicted.length)
            .mapToDouble(row -> Math.abs(predicted[row] - heldOut.labels[row]))
            .average()
            .orElseThrow();
    double seconds = Timing.median(5, fit::get);
    double loading = Timing.median(3, () -> load().close());
    double peer = peers.time("XGBoost", name + " " + labels.length);
    Timing.row(
        name,
        String.format(Locale.ROOT, "%,d x %,d", labels.length, WIDTH),
        Timing.show(seconds),
        Timing.show(loading),
        Timing.show(peer),
        Timing.atLeast(peer / seconds, target),
        String.format(Locale.ROOT, "%.4f", error));
  }
}
