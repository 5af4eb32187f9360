package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativeRows;
import dev.firesteel.internal.loading.NativeLibrary;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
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

  private enum Merge {
    SUMMARIES,
    SUMS,
    LISTS
  }

  private final Merge kind;
  private final int partitions;
  private final int groupSize;

  private Reduction(Merge kind, int partitions, boolean isSmall) {
    this.kind = kind;
    this.partitions = partitions;
    groupSize =
        isSmall || partitions <= FEW_PARTITIONS
            ? partitions
            : (int) Math.ceil(Math.sqrt(partitions));
  }

  /** The width is negative if the column's metadata does not state it. */
  static Reduction ofSummaries(int partitions, int width) {
    boolean isSmall =
        width < 0 ? partitions <= MOST_UNSIZED_SUMMARIES : isSmall(partitions, 3L * width);
    return new Reduction(Merge.SUMMARIES, partitions, isSmall);
  }

  static Reduction ofAnswers(int partitions, double[] question) {
    int sums = NativeRows.sums(question);
    return new Reduction(
        sums == 0 ? Merge.LISTS : Merge.SUMS, partitions, isSmall(partitions, sums));
  }

  private static boolean isSmall(int partitions, long values) {
    return partitions * values * Double.BYTES <= MOST_UNGROUPED_BYTES;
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

  /** May change {@code earlier}. */
  double[] merge(double[] earlier, double[] later) {
    if (kind == Merge.SUMMARIES) {
      NativeLibrary.load();
      return NativeRows.mergeSummaries(earlier, later);
    }
    if (kind == Merge.LISTS) {
      double[] both = Arrays.copyOf(earlier, earlier.length + later.length);
      System.arraycopy(later, 0, both, earlier.length, later.length);
      return both;
    }
    for (int index = 0; index < earlier.length; index++) {
      earlier[index] += later[index];
    }
    return earlier;
  }
}
