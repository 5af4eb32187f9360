package dev.firesteel.bench;

import java.util.Arrays;
import java.util.Locale;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;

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
    return time(stage, work::getAsDouble, result -> result);
  }

  /** The same, where the result is a measure of what the work makes, and is not timed. */
  <T> double time(String stage, Supplier<T> work, ToDoubleFunction<T> measure) {
    T made = null;
    double[] seconds = new double[rounds];
    for (int round = 0; round < rounds; round++) {
      long start = System.nanoTime();
      made = work.get();
      seconds[round] = (System.nanoTime() - start) / 1e9;
    }
    Arrays.sort(seconds, 1, rounds);
    print(stage, seconds[rounds / 2], measure.applyAsDouble(made));
    return seconds[rounds / 2];
  }

  void print(String stage, double seconds, double result) {
    String shown = Double.isNaN(result) ? "" : String.format(Locale.ROOT, "%.7f", result);
    System.out.println(String.join("\t", stage, shape, "" + seconds, shown));
  }
}
