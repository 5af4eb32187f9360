package dev.firesteel.internal.spark.dataset;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.function.BinaryOperator;

/** What a pass found in one partition, or in several that follow each other. */
final class PartialResult implements Serializable {
  private static final long serialVersionUID = 1;

  /** The values of no rows. */
  static final double[] NOTHING = {};

  final int firstPartition;

  /** The partitions whose status has changed. */
  final HashMap<Integer, PartitionStatus> news = new HashMap<>();

  /** Those of the partitions that were read from Spark. */
  final HashMap<Integer, Reading> readings = new HashMap<>();

  /** Null if a partition was not where it was expected. */
  double[] values;

  PartialResult(int partition, double[] values, PartitionStatus newStatus) {
    firstPartition = partition;
    this.values = values;
    if (newStatus != null) {
      news.put(partition, newStatus);
    }
  }

  /**
   * Merges in the partitions' order, never in that of arrival, which would change the last bits.
   */
  static PartialResult merge(List<PartialResult> partials, BinaryOperator<double[]> merge) {
    partials.sort(Comparator.comparingInt(partial -> partial.firstPartition));
    PartialResult total =
        new PartialResult(partials.isEmpty() ? 0 : partials.get(0).firstPartition, NOTHING, null);
    for (PartialResult partial : partials) {
      total.news.putAll(partial.news);
      total.readings.putAll(partial.readings);
      if (total.values == null || partial.values == null) {
        total.values = null;
      } else if (partial.values.length > 0) {
        total.values =
            total.values.length == 0 ? partial.values : merge.apply(total.values, partial.values);
      }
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
