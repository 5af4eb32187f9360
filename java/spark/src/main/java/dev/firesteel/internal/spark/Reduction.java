package dev.firesteel.internal.spark;

import dev.firesteel.internal.NativeLibrary;
import dev.firesteel.internal.NativeRows;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;

/**
 * Merges the results of a pass in a fixed order: neighbouring partitions within a group, and then
 * the groups. Several groups are merged on executors, through a shuffle, to spare the driver.
 */
final class Reduction implements Serializable {
  private static final long serialVersionUID = 1;

  /** The driver takes the results of this many partitions itself, or of any that are this small. */
  private static final int MOST_UNGROUPED = 16;

  private static final long MOST_UNGROUPED_BYTES = 32 << 20;

  private final boolean isSummary;
  private final int partitions;
  private final int groupSize;

  private Reduction(boolean isSummary, int partitions, boolean isSmall) {
    this.isSummary = isSummary;
    this.partitions = partitions;
    groupSize =
        isSmall || partitions <= MOST_UNGROUPED
            ? partitions
            : (int) Math.ceil(Math.sqrt(partitions));
  }

  /** Their size is unknown until the rows have been read. */
  static Reduction ofSummaries(int partitions) {
    return new Reduction(true, partitions, false);
  }

  static Reduction ofSums(int partitions, double[] point) {
    long bytes = (long) partitions * point.length * Double.BYTES;
    return new Reduction(false, partitions, bytes <= MOST_UNGROUPED_BYTES);
  }

  int groupOf(int partition) {
    return partition / groupSize;
  }

  Part run(RDD<Object> work, PassTask task) {
    List<Part> parts = new ArrayList<>();
    if (groupSize == partitions) {
      for (byte[] result : Jobs.run(work, element -> task.run(element).toArray(Part[]::new))) {
        parts.addAll(List.of(Part.<Part[]>decode(result)));
      }
    } else {
      work.toJavaRDD()
          .flatMapToPair(element -> task.run(element).map(this::inGroup).iterator())
          .groupByKey(groupOf(partitions - 1) + 1)
          .map(group -> Part.encode(mergeEncoded(group._2())))
          .collect()
          .forEach(group -> parts.add(Part.decode(group)));
    }
    return Part.merge(parts, this::merge);
  }

  private Tuple2<Integer, byte[]> inGroup(Part part) {
    return new Tuple2<>(groupOf(part.firstPartition), Part.encode(part));
  }

  private Part mergeEncoded(Iterable<byte[]> group) {
    List<Part> parts = new ArrayList<>();
    group.forEach(part -> parts.add(Part.decode(part)));
    return Part.merge(parts, this::merge);
  }

  /** May change {@code earlier}. */
  double[] merge(double[] earlier, double[] later) {
    if (isSummary) {
      NativeLibrary.load();
      return NativeRows.mergeSummaries(earlier, later);
    }
    for (int index = 0; index < earlier.length; index++) {
      earlier[index] += later[index];
    }
    return earlier;
  }
}
