package dev.firesteel.bench;

import static dev.firesteel.bench.Timing.show;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Transpose;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Products of resident matrices, and a chain of small operations, against PyTorch and CuPy. */
final class ResidentProductBenchmark {
  private static final int ROUNDS = 5;

  /** Long enough that the one wait at the end of a round does not count. */
  private static final double ROUND_SECONDS = 0.04;

  private final ComputeContext context = ComputeContext.shared();
  private final PythonPeers python;
  private final Precision precision;
  private long seed;

  private ResidentProductBenchmark(PythonPeers python, Precision precision) {
    this.python = python;
    this.precision = precision;
  }

  static void run() throws IOException {
    try (PythonPeers python = new PythonPeers("resident.py", 1)) {
      Timing.header("Work", "Firesteel", "PyTorch", "CuPy", "Times the faster peer");
      for (Precision precision : Precision.values()) {
        ResidentProductBenchmark benchmark = new ResidentProductBenchmark(python, precision);
        for (int side = 2048; side <= 8192; side *= 2) {
          benchmark.gemm(1, side / Benchmarks.SHRINK);
        }
        benchmark.gemm(1000, 64);
        benchmark.sparse((1 << 20) / Benchmarks.SHRINK, 32);
        benchmark.chain(64, 1000);
      }
    }
  }

  private ResidentMatrix random(long rows, long columns) {
    return context.zeros(rows, columns, precision).fillUniform(seed++, 0, 1);
  }

  /** Tight enough to notice TF32. */
  private void check(double expected, double actual) {
    if (!(Math.abs(actual / expected - 1) < (precision == Precision.F32 ? 5e-6 : 1e-12))) {
      throw new AssertionError("a result is " + actual + ", not " + expected);
    }
  }

  private void gemm(int count, int side) throws IOException {
    long rows = (long) count * side;
    try (ResidentMatrix a = random(rows, side);
        ResidentMatrix b = random(rows, side);
        ResidentMatrix c = random(rows, side);
        ResidentMatrix lastB = b.rowRange(rows - side, rows);
        ResidentMatrix lastColumn = lastB.columnRange(side - 1, side)) {
      Runnable work =
          count == 1
              ? () -> c.gemm(1, a, b, 0)
              : () -> c.gemmStridedBatched(count, Transpose.NO, Transpose.NO, 1, a, b, 0);
      String name = (count == 1 ? "" : count + " x ") + side + " cubed";
      compare(name, work, c, 0.95, "gemm", (count == 1 ? "" : count + " ") + side);
      double[] row = new double[side];
      double[] column = lastColumn.toDoubleArray();
      a.readRows(rows - 1, row);
      check(
          IntStream.range(0, side).mapToDouble(i -> row[i] * column[i]).sum(),
          c.get(rows - 1, side - 1));
    }
  }

  /** A square matrix, with one random column in each equal band of a row. */
  private void sparse(int rows, int perRow) throws IOException {
    SplittableRandom random = new SplittableRandom(1);
    int band = rows / perRow;
    int[] pointers = IntStream.rangeClosed(0, rows).map(row -> row * perRow).toArray();
    int[] columns =
        IntStream.range(0, rows * perRow)
            .map(at -> at % perRow * band + random.nextInt(band))
            .toArray();
    double[] values = random.doubles(columns.length).toArray();
    try (ResidentSparseMatrix a =
        ResidentSparseMatrix.builder(context, rows, precision)
            .addRows(pointers, columns, values)
            .build()) {
      for (int width : new int[] {1, 16, 128}) {
        try (ResidentMatrix b = random(rows, width);
            ResidentMatrix c = random(rows, width)) {
          String name =
              String.format(
                  Locale.ROOT,
                  "CSR, %,d square, %d to a row, times %d columns",
                  rows,
                  perRow,
                  width);
          compare(
              name, () -> c.gemm(1, a, b, 0), c, 0.95, "sparse", rows + " " + perRow + " " + width);
          IntStream last = IntStream.range(values.length - perRow, values.length);
          check(
              last.mapToDouble(at -> values[at] * b.get(columns[at], 0)).sum(), c.get(rows - 1, 0));
        }
      }
    }
  }

  /** x = tanh(x W + bias) / 2, again and again, with a new matrix from each operation. */
  private void chain(int side, int operations) throws IOException {
    try (ResidentMatrix start = random(side, side);
        ResidentMatrix weights = random(side, side);
        ResidentMatrix bias = random(1, side)) {
      Runnable work =
          () -> {
            ResidentMatrix x = start.rowRange(0, side);
            for (int step = 0; step < operations / 4; step++) {
              try (ResidentMatrix old = x;
                  ResidentMatrix product = old.multiply(weights);
                  ResidentMatrix sum = product.add(bias);
                  ResidentMatrix squashed = sum.tanh()) {
                x = squashed.multiply(0.5);
              }
            }
            // The sums are near 16, where tanh is nearly 1.
            check(0.5, Math.rint(1e6 * x.get(0, 0)) / 1e6);
            x.close();
          };
      Timing.mean(30, work);
      compare(
          operations + " operations on " + side + " x " + side,
          work,
          start,
          1,
          "chain",
          side + " " + operations);
    }
  }

  /** Takes turns with the peers, so that all meet the same clocks. */
  private void compare(
      String name, Runnable work, ResidentMatrix result, double target, String kind, String sizes)
      throws IOException {
    Timing.queued(1, work, result);
    int calls = (int) Math.ceil(ROUND_SECONDS / Timing.queued(2, work, result));
    String request =
        String.join(
            " ", kind, precision == Precision.F32 ? "float32" : "float64", "" + calls, sizes);
    double[][] times = new double[3][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      times[0][round] = Timing.queued(calls, work, result);
      times[1][round] = python.time("PyTorch", request);
      times[2][round] = python.time("CuPy", request);
    }
    double[] medians = Arrays.stream(times).mapToDouble(Timing::median).toArray();
    double best =
        DoubleStream.of(medians).skip(1).filter(Double::isFinite).min().orElse(Double.NaN);
    Timing.row(
        precision.name().toLowerCase(Locale.ROOT) + " " + name,
        show(medians[0]),
        show(medians[1]),
        show(medians[2]),
        Timing.atLeast(best / medians[0], target));
  }
}
