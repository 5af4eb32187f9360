package dev.firesteel.internal.spark;

import java.util.zip.CRC32C;
import org.apache.spark.unsafe.Platform;

/**
 * A hash of every bit of a partition's rows, which does not depend on their order.
 *
 * <p>A row's arrays go through CRC-32C, which processors compute several times as fast as any loop
 * in Java. A CRC is linear, so each row's is scrambled before it is added to the others.
 */
final class Fingerprint {
  private final CRC32C row = new CRC32C();
  private byte[] scratch;
  private long total;

  /** Takes a part of the current row, addressed as for {@link Platform}. */
  void update(Object base, long offset, long bytes) {
    if (base instanceof byte[]) {
      row.update((byte[]) base, (int) (offset - Platform.BYTE_ARRAY_OFFSET), (int) bytes);
      return;
    }
    if (scratch == null) {
      scratch = new byte[8 << 10];
    }
    for (long done = 0; done < bytes; done += scratch.length) {
      int length = (int) Math.min(scratch.length, bytes - done);
      Platform.copyMemory(base, offset + done, scratch, Platform.BYTE_ARRAY_OFFSET, length);
      row.update(scratch, 0, length);
    }
  }

  void endRow(int width, double label, double weight) {
    long hash = scramble(row.getValue() | (long) width << 32);
    hash = scramble(hash + Double.doubleToRawLongBits(label));
    total += scramble(hash + Double.doubleToRawLongBits(weight));
    row.reset();
  }

  long value() {
    return total;
  }

  private static long scramble(long bits) {
    long product = (bits ^ bits >>> 32) * 0x9E3779B97F4A7C15L;
    return product ^ product >>> 29;
  }
}
