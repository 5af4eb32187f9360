package dev.firesteel.internal.spark.dataset;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.function.Function;

/** What a pass found in one partition, or in several that follow each other. */
final class PartialResult implements Serializable {
  private static final long serialVersionUID = 1;

  /** The message of no rows. */
  static final byte[] NOTHING = {};

  final int firstPartition;

  /** The partitions whose status has changed. */
  final HashMap<Integer, PartitionStatus> news = new HashMap<>();

  /** What was found in each partition that was read from Spark. */
  final HashMap<Integer, Reading> readings = new HashMap<>();

  /** The pass's result or the summary, or null if a partition was not where it was expected. */
  byte[] message;

  PartialResult(int partition, byte[] message, PartitionStatus newStatus) {
    firstPartition = partition;
    this.message = message;
    if (newStatus != null) {
      news.put(partition, newStatus);
    }
  }

  /**
   * Merges in the partitions' order, never in that of arrival, which would change the last bits.
   */
  static PartialResult merge(List<PartialResult> partials, Function<byte[][], byte[]> merge) {
    partials.sort(Comparator.comparingInt(partial -> partial.firstPartition));
    PartialResult total =
        new PartialResult(partials.isEmpty() ? 0 : partials.get(0).firstPartition, NOTHING, null);
    for (PartialResult partial : partials) {
      total.news.putAll(partial.news);
      total.readings.putAll(partial.readings);
    }
    byte[][] messages = partials.stream().map(it -> it.message).toArray(byte[][]::new);
    if (Arrays.asList(messages).contains(null)) {
      total.message = null;
      return total;
    }
    messages = Arrays.stream(messages).filter(it -> it.length > 0).toArray(byte[][]::new);
    if (messages.length > 0) {
      total.message = messages.length == 1 ? messages[0] : merge.apply(messages);
    }
    return total;
  }

  /** Spark is handed bytes, so its serializer need know nothing of our classes. */
  static byte[] encode(Serializable value) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(value);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  @SuppressWarnings("unchecked")
  static <T> T decode(byte[] bytes) {
    try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes))) {
      return (T) in.readObject();
    } catch (IOException | ClassNotFoundException e) {
      throw new IllegalStateException("a task's result cannot be read", e);
    }
  }
}
