package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;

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
    Pins.report();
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
