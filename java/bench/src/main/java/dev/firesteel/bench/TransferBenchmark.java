package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.function.Function;

/** 512 MiB between a Java array and a resident matrix, against one copy of the pinned array. */
final class TransferBenchmark {
  private static final int COLUMNS = 8192;
  private static final int ROWS = 8192 / Benchmarks.SHRINK;
  private static final int CALLS = 15;

  private TransferBenchmark() {}

  static void run() throws IOException {
    NativePeers.load();
    ComputeContext context = ComputeContext.shared();
    double[] values = new SplittableRandom(1).doubles(ROWS * COLUMNS).toArray();
    double[] back = new double[values.length];
    Timing.header("Copy", "Firesteel", "Plain", "Times as fast");
    compare(
        "Upload into a new matrix",
        () -> context.matrix(ROWS, COLUMNS, values).close(),
        () -> NativePeers.plainCopy(values, true),
        6);
    try (ResidentMatrix matrix = context.matrix(ROWS, COLUMNS, values)) {
      compare(
          "Download into an existing array",
          () -> matrix.readRows(0, back),
          () -> NativePeers.plainCopy(back, false),
          3);
      Arrays.fill(back, 0);
      matrix.readRows(0, back);
    }
    if (!Arrays.equals(values, back)) {
      throw new AssertionError("the values changed on their way");
    }
    overlap(context, Arrays.copyOf(values, values.length / 4));
    Pins.report();
  }

  /** Batches that are written into one matrix, and each then multiplied. */
  private static void overlap(ComputeContext context, double[] batch) {
    try (ResidentMatrix x = context.matrix(ROWS / 4, COLUMNS, batch);
        ResidentMatrix weights = context.zeros(COLUMNS, ROWS, Precision.F64).fillUniform(1, 0, 1);
        ResidentMatrix y = x.multiply(weights)) {
      Runnable write = () -> x.writeRows(0, batch);
      Runnable multiply = () -> y.gemm(1, x, weights, 0);
      Function<List<Runnable>, String> time =
          steps -> {
            double[] times = new double[3];
            Arrays.setAll(
                times, round -> Timing.queued(CALLS, () -> steps.forEach(Runnable::run), y));
            return Timing.show(Timing.median(times));
          };
      System.out.printf(
          "%nA batch takes %s to write, %s to multiply, and %s for both.%n",
          time.apply(List.of(write)),
          time.apply(List.of(multiply)),
          time.apply(List.of(write, multiply)));
    }
  }

  private static void compare(String name, Runnable ours, Runnable plain, double target) {
    Timing.mean(3, ours);
    double time = Timing.median(CALLS, ours);
    Timing.settle(20);
    Timing.mean(1, plain);
    double peer = Timing.median(CALLS, plain);
    Timing.row(name, show(time), show(peer), Timing.atLeast(peer / time, target));
  }

  private static String show(double seconds) {
    return String.format(
        Locale.ROOT, "%s, %.1f GB/s", Timing.show(seconds), 8e-9 * ROWS * COLUMNS / seconds);
  }
}
