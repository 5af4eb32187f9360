package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativePasses;
import dev.firesteel.internal.loading.NativeLibrary;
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

  /** The driver takes results up to this size itself, and any of this few partitions. */
  private static final long MOST_UNGROUPED_BYTES = 32 << 20;

  private static final int FEW_PARTITIONS = 4;

  /** It also takes this many summaries of rows whose width is not known beforehand. */
  private static final int MOST_UNSIZED_SUMMARIES = 16;

  /** About the size of one partition's result, or 0 if that is not known. */
  final long resultBytes;

  private final boolean mergesSummaries;
  private final int partitions;
  private final int groupSize;

  private Reduction(boolean mergesSummaries, int partitions, long resultBytes, boolean isSmall) {
    this.mergesSummaries = mergesSummaries;
    this.partitions = partitions;
    this.resultBytes = resultBytes;
    groupSize =
        isSmall || partitions <= FEW_PARTITIONS
            ? partitions
            : (int) Math.ceil(Math.sqrt(partitions));
  }

  /** The width is negative if the column's metadata does not state it. */
  static Reduction ofSummaries(int partitions, int width) {
    long bytes = Math.max(0, 3L * Double.BYTES * width);
    boolean isSmall = width < 0 ? partitions <= MOST_UNSIZED_SUMMARIES : isSmall(partitions, bytes);
    return new Reduction(true, partitions, bytes, isSmall);
  }

  static Reduction ofResults(int partitions, long resultBytes) {
    return new Reduction(false, partitions, resultBytes, isSmall(partitions, resultBytes));
  }

  private static boolean isSmall(int partitions, long resultBytes) {
    return partitions * resultBytes <= MOST_UNGROUPED_BYTES;
  }

  int groupOf(int partition) {
    return partition / groupSize;
  }

  PartialResult run(RDD<Object> work, PassTask task) {
    List<PartialResult> partials = new ArrayList<>();
    if (groupSize == partitions) {
      for (byte[] result :
          Jobs.run(work, element -> task.run(element).toArray(PartialResult[]::new))) {
        partials.addAll(List.of(PartialResult.<PartialResult[]>decode(result)));
      }
    } else {
      work.toJavaRDD()
          .flatMapToPair(element -> task.run(element).map(this::inGroup).iterator())
          .groupByKey(groupOf(partitions - 1) + 1)
          .map(group -> PartialResult.encode(mergeEncoded(group._2())))
          .collect()
          .forEach(group -> partials.add(PartialResult.decode(group)));
    }
    return PartialResult.merge(partials, this::merge);
  }

  private Tuple2<Integer, byte[]> inGroup(PartialResult partial) {
    return new Tuple2<>(groupOf(partial.firstPartition), PartialResult.encode(partial));
  }

  private PartialResult mergeEncoded(Iterable<byte[]> group) {
    List<PartialResult> partials = new ArrayList<>();
    group.forEach(partial -> partials.add(PartialResult.decode(partial)));
    return PartialResult.merge(partials, this::merge);
  }

  private byte[] merge(byte[][] messages) {
    NativeLibrary.load();
    return mergesSummaries
        ? NativePasses.mergeSummaries(messages)
        : NativePasses.mergeResults(messages);
  }
}
