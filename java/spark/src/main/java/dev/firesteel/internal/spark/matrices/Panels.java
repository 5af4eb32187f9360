package dev.firesteel.internal.spark.matrices;

import dev.firesteel.internal.spark.Internals;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.Partition;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.distributed.GridPartitioner;
import org.apache.spark.rdd.RDD;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;
import scala.reflect.ClassTag$;

/**
 * One factor's blocks, in panels: those that one row or one column of the result's partitions
 * needs, for one split of the inner dimension. Each block is shuffled once, however many tasks read
 * it.
 */
final class Panels implements Serializable {
  private static final long serialVersionUID = 1;

  /** A task that reads blocks in place brings every partition's description. */
  private static final int LONGEST_PARTITION_BYTES = 8 << 10;

  /**
   * Blocks with their panels' numbers. Or else it is a spare of the factor, which stays empty
   * unless Spark drops a cached partition, so that not every task computes that again.
   */
  final RDD<?> source;

  /** The factor, if its blocks are read in place, or else null. */
  private final RDD<?> cached;

  private final Numbering numbering;

  /** Says which panel a block is in. */
  static final class Numbering implements Serializable {
    private static final long serialVersionUID = 1;

    private final GridPartitioner grid;
    private final boolean isLeft;
    private final int splits;

    /** The rows of the result's grid of partitions. */
    private final int height;

    Numbering(GridPartitioner grid, boolean isLeft, int splits) {
      this.grid = grid;
      this.isLeft = isLeft;
      this.splits = splits;
      height = (grid.rows() - 1) / grid.rowsPerPart() + 1;
    }

    private int count() {
      return (isLeft ? height : grid.numPartitions() / height) * splits;
    }

    /**
     * The panel that a task needs. Tasks are numbered by the result's partition, and then by split.
     */
    int ofTask(int task) {
      return (isLeft ? task / splits % height : task / splits / height) * splits + task % splits;
    }

    private int ofBlock(Tuple2<Object, Object> place) {
      int partition =
          grid.getPartition(isLeft ? new Tuple2<>(place._1(), 0) : new Tuple2<>(0, place._2()));
      int inner = (Integer) (isLeft ? place._2() : place._1());
      return ofTask(partition * splits + Math.floorMod(inner, splits));
    }
  }

  @SuppressWarnings("serial")
  Panels(RDD<Tuple2<Tuple2<Object, Object>, Matrix>> blocks, Numbering numbering) {
    this.numbering = numbering;
    cached = areAtHand(blocks) && isLight(blocks) ? blocks : null;
    source =
        isShuffled()
            ? blocks
                .toJavaRDD()
                .keyBy(block -> numbering.ofBlock(block._1()))
                .partitionBy(new HashPartitioner(numbering.count()))
                .rdd()
            : blocks.toJavaRDD().map(block -> block).persist(StorageLevel.MEMORY_AND_DISK()).rdd();
  }

  private boolean isShuffled() {
    return cached == null;
  }

  /** Whether every block is an object in the memory of the one JVM that runs all tasks. */
  private static boolean areAtHand(RDD<?> blocks) {
    return blocks.context().isLocal()
        && blocks.getStorageLevel().deserialized()
        && IntStream.range(0, blocks.getNumPartitions()).allMatch(at -> isInMemory(blocks, at));
  }

  private static boolean isInMemory(RDD<?> blocks, int partition) {
    return SparkEnv.get()
        .blockManager()
        .memoryStore()
        .contains(new RDDBlockId(blocks.id(), partition));
  }

  /**
   * Whether tasks can bring the factor's lineage. A local collection is inside its partitions, and
   * a chain of products would nest without end if no shuffle cut it.
   */
  private static boolean isLight(RDD<?> blocks) {
    var serializer = SparkEnv.get().closureSerializer().newInstance();
    return !(blocks instanceof BlockMultiplication)
        && Internals.list(Internals.invoke(blocks, "getNarrowAncestors")).stream()
            .noneMatch(BlockMultiplication.class::isInstance)
        && Stream.of(blocks.partitions())
            .allMatch(
                it ->
                    serializer.serialize(it, ClassTag$.MODULE$.apply(Partition.class)).limit()
                        <= LONGEST_PARTITION_BYTES);
  }

  /** The partitions of the source that have a task's panel. */
  Partition[] partitionsFor(int task) {
    Partition[] all = source.partitions();
    return isShuffled() ? new Partition[] {all[numbering.ofTask(task)]} : all;
  }

  /**
   * A task's blocks by their outer index, and then by their inner one, so that sums have a fixed
   * order.
   */
  @SuppressWarnings("unchecked")
  TreeMap<Integer, TreeMap<Integer, List<Matrix>>> read(
      int task, Partition[] partitions, TaskContext context) {
    TreeMap<Integer, TreeMap<Integer, List<Matrix>>> panel = new TreeMap<>();
    for (Partition partition : partitions) {
      RDD<?> holder = !isShuffled() && isInMemory(cached, partition.index()) ? cached : source;
      for (var all = holder.iterator(partition, context); all.hasNext(); ) {
        Tuple2<?, ?> record = (Tuple2<?, ?>) all.next();
        var block = (Tuple2<Tuple2<Object, Object>, Matrix>) (isShuffled() ? record._2() : record);
        Tuple2<Object, Object> place = numbering.isLeft ? block._1() : block._1().swap();
        if (numbering.ofBlock(block._1()) == numbering.ofTask(task)) {
          panel
              .computeIfAbsent((Integer) place._1(), any -> new TreeMap<>())
              .computeIfAbsent((Integer) place._2(), any -> new ArrayList<>())
              .add(block._2());
        }
      }
    }
    return panel;
  }
}
