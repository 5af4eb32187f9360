package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.internal.spark.dataset.Fingerprint;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HashSet;
import java.util.Random;
import java.util.Set;
import org.apache.spark.unsafe.Platform;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The check that a partition gave the same rows again, for short arrays and long ones. */
class FingerprintTest {
  private static long of(byte[]... rows) {
    Fingerprint fingerprint = new Fingerprint();
    for (byte[] row : rows) {
      fingerprint.update(row, Platform.BYTE_ARRAY_OFFSET, row.length);
      fingerprint.endRow(9, 0, 1);
    }
    return fingerprint.value();
  }

  @ParameterizedTest
  @ValueSource(ints = {4, 44, 160, 164, 2000})
  void everyBitCounts(int bytes) {
    Set<Long> seen = new HashSet<>(Set.of(of(new byte[bytes])));
    for (int bit = 0; bit < 8 * bytes; bit++) {
      byte[] row = new byte[bytes];
      row[bit / 8] = (byte) (1 << bit % 8);
      assertTrue(seen.add(of(row)), "bit " + bit);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {12, 20_000})
  void neitherTheRowsOrderNorTheirPlaceInMemoryCounts(int bytes) {
    byte[] first = new byte[bytes];
    byte[] second = new byte[bytes];
    new Random(1).nextBytes(first);
    assertEquals(of(first, second), of(second, first));

    int[] ints = new int[bytes / Integer.BYTES];
    ByteBuffer.wrap(first).order(ByteOrder.nativeOrder()).asIntBuffer().get(ints);
    Fingerprint elsewhere = new Fingerprint();
    elsewhere.update(ints, Platform.INT_ARRAY_OFFSET, bytes);
    elsewhere.endRow(9, 0, 1);
    assertEquals(of(first), elsewhere.value());
  }
}
