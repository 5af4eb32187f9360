package dev.firesteel.bench;

import dev.firesteel.ResidentMatrix;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.locks.LockSupport;

/** Takes times, in seconds, and prints them. */
final class Timing {
  private Timing() {}

  /** The mean of some calls in a row. */
  static double mean(int calls, Runnable work) {
    long start = System.nanoTime();
    for (int call = 0; call < calls; call++) {
      work.run();
    }
    return (System.nanoTime() - start) / 1e9 / calls;
  }

  /** The mean of some queued calls, with one wait at their end, for a matrix that they use. */
  static double queued(int calls, Runnable work, ResidentMatrix used) {
    long start = System.nanoTime();
    mean(calls, work);
    used.get(0, 0);
    return (System.nanoTime() - start) / 1e9 / calls;
  }

  /** The median of some calls in a row. */
  static double median(int calls, Runnable work) {
    double[] times = new double[calls];
    Arrays.setAll(times, call -> mean(1, work));
    return median(times);
  }

  static double median(double[] times) {
    return Arrays.stream(times).sorted().toArray()[times.length / 2];
  }

  /** Lets the threads of whatever ran last go to sleep. */
  static void settle(int millis) {
    LockSupport.parkNanos(millis * 1_000_000L);
  }

  static String show(double seconds) {
    if (Double.isNaN(seconds)) {
      return "absent";
    }
    if (seconds >= 2) {
      return String.format(Locale.ROOT, "%.2f s", seconds);
    }
    int thousands = seconds >= 1e-3 ? 1 : seconds >= 1e-6 ? 2 : 3;
    double value = seconds * Math.pow(1000, thousands);
    String digits = value >= 100 ? "%.0f" : value >= 10 ? "%.1f" : "%.2f";
    return String.format(
        Locale.ROOT, digits + " %s", value, new String[] {"ms", "us", "ns"}[thousands - 1]);
  }

  static String atLeast(double ratio, double target) {
    return verdict(ratio, ratio >= target, "at least " + target);
  }

  static String atMost(double ratio, double target) {
    return verdict(ratio, ratio <= target, "at most " + target);
  }

  private static String verdict(double ratio, boolean isMet, String target) {
    if (Double.isNaN(ratio)) {
      return "not measured";
    }
    return String.format(Locale.ROOT, "%.2f (%s: %s)", ratio, target, isMet ? "met" : "MISSED");
  }

  static void header(String... cells) {
    row((Object[]) cells);
    System.out.println("|---".repeat(cells.length) + "|");
  }

  static void row(Object... cells) {
    Arrays.stream(cells).forEach(cell -> System.out.print("| " + cell + " "));
    System.out.println("|");
  }
}
