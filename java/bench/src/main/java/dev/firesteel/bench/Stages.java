package dev.firesteel.bench;

import java.util.Arrays;
import java.util.Locale;
import java.util.function.DoubleSupplier;

/** Times the stages of a job, and prints each one's name, shape, seconds and result. */
final class Stages {
  private final String shape;
  private final int rounds;

  Stages(long rows, long columns, int rounds) {
    shape = String.format(Locale.ROOT, "%,d x %,d", rows, columns);
    this.rounds = rounds;
  }

  /** Prints and returns the median of the rounds after the first, or else the only one. */
  double time(String stage, DoubleSupplier work) {
    double result = 0;
    double[] seconds = new double[rounds];
    for (int round = 0; round < rounds; round++) {
      long start = System.nanoTime();
      result = work.getAsDouble();
      seconds[round] = (System.nanoTime() - start) / 1e9;
    }
    Arrays.sort(seconds, 1, rounds);
    print(stage, seconds[rounds / 2], result);
    return seconds[rounds / 2];
  }

  void print(String stage, double seconds, double result) {
    String shown = Double.isNaN(result) ? "" : String.format(Locale.ROOT, "%.7f", result);
    System.out.println(String.join("\t", stage, shape, "" + seconds, shown));
  }
}
