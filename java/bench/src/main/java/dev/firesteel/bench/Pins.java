package dev.firesteel.bench;

import dev.firesteel.internal.loading.NativeLibrary;
import java.util.Arrays;

/** How long Firesteel has kept Java arrays pinned in this process. */
final class Pins {
  private Pins() {}

  static void report() {
    long[] histogram = NativeLibrary.pinHistogram();
    double p99 = percentile(histogram, 0.99);
    System.out.printf(
        "%n%d pins: half under %s, all under %s. The 99th percentile, in ms: %s%n",
        Arrays.stream(histogram).sum(),
        Timing.show(percentile(histogram, 0.5)),
        Timing.show(percentile(histogram, 1)),
        Timing.atMost(p99 * 1e3, 10));
  }

  /** The upper edge of the bucket, in seconds. The last bucket has none. */
  private static double percentile(long[] histogram, double fraction) {
    double wanted = fraction * Arrays.stream(histogram).sum();
    for (int bucket = 0; bucket < histogram.length - 1; bucket++) {
      wanted -= histogram[bucket];
      if (wanted <= 0) {
        return (bucket + 1) * NativeLibrary.PIN_BUCKET_MICROS / 1e6;
      }
    }
    return Double.POSITIVE_INFINITY;
  }
}
