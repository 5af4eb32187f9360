package dev.firesteel.internal.spark.dataset;

import java.util.zip.CRC32C;
import org.apache.spark.unsafe.Platform;

/**
 * A hash of every bit of a partition's rows, which does not depend on their order.
 *
 * <p>A long array goes through CRC-32C, which processors compute several times as fast as any loop
 * in Java. A CRC is linear, so each row's is scrambled before it is added to the others.
 */
public final class Fingerprint {
  /** Up to here, a loop is quicker than starting a CRC. */
  private static final int MOST_LOOPED_BYTES = 160;

  private static final long GOLDEN_RATIO = 0x9E3779B97F4A7C15L;

  private final CRC32C crc = new CRC32C();
  private byte[] scratch = {};
  private long row;
  private long total;

  /** Takes an array of doubles or ints of the current row, addressed as for {@link Platform}. */
  public void update(Object base, long offset, long bytes) {
    int length = Math.toIntExact(bytes);
    if (base instanceof byte[]) {
      update((byte[]) base, (int) (offset - Platform.BYTE_ARRAY_OFFSET), length);
      return;
    }
    if (scratch.length < length) {
      scratch = new byte[length];
    }
    Platform.copyMemory(base, offset, scratch, Platform.BYTE_ARRAY_OFFSET, length);
    update(scratch, 0, length);
  }

  private void update(byte[] bytes, int start, int length) {
    long sum = 0;
    if (length > MOST_LOOPED_BYTES) {
      crc.reset();
      crc.update(bytes, start, length);
      sum = crc.getValue();
    } else {
      long at = Platform.BYTE_ARRAY_OFFSET + (long) start;
      long key = 0;
      for (int pair = 0; pair < length / 16; pair++, at += 16) {
        key += GOLDEN_RATIO;
        long first = Platform.getLong(bytes, at) + key;
        sum += fold(first, Platform.getLong(bytes, at + 8) + Long.rotateLeft(key, 21));
      }
      for (int rest = 0; rest < length % 16; rest += Integer.BYTES) {
        sum = scramble(sum + Platform.getInt(bytes, at + rest));
      }
    }
    row = scramble(row + sum);
  }

  /** Takes one more number of the current row. */
  public void update(double number) {
    row = scramble(row + Double.doubleToRawLongBits(number));
  }

  public void endRow(int width, double label, double weight) {
    long hash = scramble(row + width + Double.doubleToRawLongBits(label));
    total += scramble(hash + Double.doubleToRawLongBits(weight));
    row = 0;
  }

  public long value() {
    return total;
  }

  private static long scramble(long bits) {
    return fold(bits, GOLDEN_RATIO);
  }

  /** Both halves of the product, so that every bit of either factor moves many. */
  private static long fold(long left, long right) {
    return left * right ^ Math.multiplyHigh(left, right);
  }
}
