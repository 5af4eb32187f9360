package dev.firesteel.internal.spark;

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
final class Part implements Serializable {
  private static final long serialVersionUID = 1;

  /** The values of no rows. */
  static final double[] NOTHING = {};

  final int firstPartition;

  /** The partitions whose place has changed. */
  final HashMap<Integer, Place> news = new HashMap<>();

  /** Those of the partitions that were read from Spark. */
  final HashMap<Integer, Reading> readings = new HashMap<>();

  /** Null if a partition was not where it was expected. */
  double[] values;

  Part(int partition, double[] values, Place newPlace) {
    firstPartition = partition;
    this.values = values;
    if (newPlace != null) {
      news.put(partition, newPlace);
    }
  }

  /**
   * Merges in the partitions' order, never in that of arrival, which would change the last bits.
   */
  static Part merge(List<Part> parts, BinaryOperator<double[]> merge) {
    parts.sort(Comparator.comparingInt(part -> part.firstPartition));
    Part total = new Part(parts.isEmpty() ? 0 : parts.get(0).firstPartition, NOTHING, null);
    for (Part part : parts) {
      total.news.putAll(part.news);
      total.readings.putAll(part.readings);
      if (total.values == null || part.values == null) {
        total.values = null;
      } else if (part.values.length > 0) {
        total.values =
            total.values.length == 0 ? part.values : merge.apply(total.values, part.values);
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
