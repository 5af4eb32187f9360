package dev.firesteel.bench;

import dev.firesteel.Axis;
import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Element-wise operations and reductions on 1 GiB, against a copy within the device. */
final class BandwidthBenchmark {
  private static final long BYTES = (1L << 30) / Benchmarks.SHRINK;
  private static final int CALLS = 20;
  private static final int[] WIDTHS = {4096, 100};

  /** For each operation, its bytes per second in each precision and at each width. */
  private final Map<String, List<Double>> speeds = new LinkedHashMap<>();

  private ResidentMatrix x;

  static void run() throws IOException {
    NativePeers.load();
    BandwidthBenchmark benchmark = new BandwidthBenchmark();
    double[] copies = new double[5];
    Arrays.setAll(copies, round -> NativePeers.copyOnDevice(BYTES, CALLS));
    double copy = 2 * BYTES / Timing.median(copies);
    List<String> header = new ArrayList<>(List.of("Operation"));
    for (Precision precision : Precision.values()) {
      for (int width : WIDTHS) {
        header.add(precision.name().toLowerCase(Locale.ROOT) + ", " + width + " wide");
        benchmark.measure(precision, width);
      }
    }
    System.out.printf(
        Locale.ROOT, "A copy reads and writes %.2f TB/s. Shares of that:%n%n", copy / 1e12);
    header.add("The lowest");
    Timing.header(header.toArray(String[]::new));
    benchmark.speeds.forEach(
        (name, all) -> {
          List<String> cells = new ArrayList<>(List.of(name));
          all.forEach(speed -> cells.add(String.format(Locale.ROOT, "%.2f", speed / copy)));
          cells.add(Timing.atLeast(all.stream().min(Double::compare).orElseThrow() / copy, 0.85));
          Timing.row(cells.toArray());
        });
    System.out.println();
    IntStream.of(32_000, 128_000).forEach(width -> wideSoftmax(width, copy));
  }

  /** Such rows are read twice, but the share counts one read, as above. */
  private static void wideSoftmax(int width, double copy) {
    long rows = BYTES / Float.BYTES / width;
    try (ResidentMatrix x = ComputeContext.shared().zeros(rows, width, Precision.F32)) {
      x.fillNormal(1, 0, 1);
      double[] times = new double[3];
      Arrays.setAll(times, round -> Timing.queued(CALLS, () -> x.softmax().close(), x));
      x.inPlace().softmax();
      check("softmax", rows, x.sum(), 1e-6);
      double share = 2.0 * Float.BYTES * rows * width / Timing.median(times) / copy;
      System.out.printf(Locale.ROOT, "softmax, f32, %d wide: %.2f%n", width, share);
    }
  }

  private void measure(Precision precision, int width) {
    ComputeContext context = ComputeContext.shared();
    long rows = BYTES / (precision == Precision.F32 ? 4 : 8) / width;
    try (ResidentMatrix first = context.zeros(rows, width, precision).fillUniform(1, 0.5, 2);
        ResidentMatrix y = context.zeros(rows, width, precision).fillUniform(2, 1, 2);
        ResidentMatrix row = y.rowRange(rows - 1, rows);
        ResidentMatrix column = y.max(Axis.EACH_ROW);
        ResidentMatrix turned = first.transpose()) {
      x = first;
      double other = y.get(rows - 1, width - 1);
      map("x + y", 3, () -> x.add(y), value -> value + other);
      map("x / y", 3, () -> x.divide(y), value -> value / other);
      map("x * scalar", 2, () -> x.multiply(3), value -> value * 3);
      map("x + row", 2, () -> x.add(row), value -> value + other);
      map("x - column", 2, () -> x.subtract(column), value -> value - column.get(rows - 1, 0));
      map("exp", 2, x::exp, Math::exp);
      map("log", 2, x::log, Math::log);
      map("sqrt", 2, x::sqrt, Math::sqrt);
      map("sigmoid", 2, x::sigmoid, value -> 1 / (1 + Math.exp(-value)));
      map("tanh", 2, x::tanh, Math::tanh);
      map("relu", 2, x::relu, value -> value);
      map("Transposed copy", 2, turned::copy, value -> value);
      double[] last = new double[width];
      x.readRows(rows - 1, last);
      map(
          "softmax",
          2,
          x::softmax,
          value -> Math.exp(value) / Arrays.stream(last).map(Math::exp).sum());
      time("axpy", 3, () -> y.axpy(1e-3, x));

      for (Axis axis : Axis.values()) {
        String over = ", " + axis.name().toLowerCase(Locale.ROOT).replace('_', ' ');
        time("sum" + over, 1, () -> x.sum(axis).close());
        time("max" + over, 1, () -> x.max(axis).close());
      }
      read("mean, read", 1, x::mean, 1.25, 1e-2);
      read("min, read", 1, x::min, 0.5, 1e-3);
      read("argmax, read", 1, () -> x.argmax() < rows * width ? 1 : 0, 1, 0);
      read("countNonZeros, read", 1, x::countNonZeros, rows * width, 0);
      read("normL2, read", 1, x::normL2, Math.sqrt(1.75 * rows * width), 1e-2);
      read("dot, read", 2, () -> x.dot(y), 1.25 * y.mean() * rows * width, 0.1);
    }
  }

  private static void check(String name, double expected, double actual, double tolerance) {
    if (!(Math.abs(actual - expected) <= tolerance * Math.max(1, Math.abs(expected)))) {
      throw new AssertionError(name + " gave " + actual + ", not " + expected);
    }
  }

  private static double last(ResidentMatrix matrix) {
    return matrix.get(matrix.rows() - 1, matrix.columns() - 1);
  }

  private void map(
      String name, int passes, Supplier<ResidentMatrix> work, DoubleUnaryOperator expected) {
    try (ResidentMatrix result = work.get()) {
      check(name, expected.applyAsDouble(last(x)), last(result), 1e-6);
    }
    time(name, passes, () -> work.get().close());
  }

  private void read(
      String name, int passes, DoubleSupplier work, double expected, double tolerance) {
    check(name, expected, work.getAsDouble(), tolerance);
    time(name, passes, work::getAsDouble);
  }

  /** The work reads or writes {@code passes} matrices of x's size. */
  private void time(String name, int passes, Runnable work) {
    double[] times = new double[3];
    Arrays.setAll(times, round -> Timing.queued(CALLS, work, x));
    double bytes = passes * x.rows() * x.columns() * (x.precision() == Precision.F32 ? 4.0 : 8);
    speeds.computeIfAbsent(name, first -> new ArrayList<>()).add(bytes / Timing.median(times));
  }
}
