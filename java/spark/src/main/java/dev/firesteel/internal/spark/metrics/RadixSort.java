package dev.firesteel.internal.spark.metrics;

/** Orders numbers and tells where each came from, which Java's own sort cannot without boxing. */
final class RadixSort {
  private static final int DIGIT_BITS = 11;
  private static final int DIGITS = 1 << DIGIT_BITS;

  private RadixSort() {}

  /**
   * Returns the indices of some records from the highest first number down, in the order of {@link
   * Double#compare}. Equal ones keep their order.
   */
  static int[] descending(double[] records, int recordLength, int count) {
    long[] keys = new long[count];
    int[] order = new int[count];
    for (int at = 0; at < count; at++) {
      long bits = Double.doubleToLongBits(records[at * recordLength]);
      keys[at] = bits < 0 ? bits : bits ^ Long.MAX_VALUE;
      order[at] = at;
    }
    long[] nextKeys = new long[count];
    int[] nextOrder = new int[count];
    for (int shift = 0; shift < Long.SIZE; shift += DIGIT_BITS) {
      distribute(keys, order, shift, nextKeys, nextOrder);
      long[] oldKeys = keys;
      keys = nextKeys;
      nextKeys = oldKeys;
      int[] oldOrder = order;
      order = nextOrder;
      nextOrder = oldOrder;
    }
    return order;
  }

  /** Orders the keys by one digit. */
  private static void distribute(
      long[] keys, int[] order, int shift, long[] toKeys, int[] toOrder) {
    int[] starts = new int[DIGITS + 1];
    for (long key : keys) {
      starts[digit(key, shift) + 1]++;
    }
    for (int digit = 0; digit < DIGITS; digit++) {
      starts[digit + 1] += starts[digit];
    }
    for (int at = 0; at < keys.length; at++) {
      int place = starts[digit(keys[at], shift)]++;
      toKeys[place] = keys[at];
      toOrder[place] = order[at];
    }
  }

  private static int digit(long key, int shift) {
    return (int) (key >>> shift) & DIGITS - 1;
  }
}
