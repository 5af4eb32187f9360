package dev.firesteel.internal.spark.matrices;

import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.Iterators;
import dev.firesteel.internal.spark.dataset.FitContexts;
import dev.firesteel.internal.spark.dataset.FitSettings;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.Partition;
import org.apache.spark.Partitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.mllib.linalg.Matrices;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.distributed.BlockMatrix;
import org.apache.spark.mllib.linalg.distributed.GridPartitioner;
import org.apache.spark.rdd.RDD;
import org.apache.spark.util.TaskCompletionListener;
import scala.Option;
import scala.Tuple2;
import scala.collection.JavaConverters;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag$;

/**
 * The blocks of a product, in stock's partitions. A task reads one panel of each factor, and adds
 * each block's terms in place, so no partial product is shuffled unless the inner dimension is
 * split.
 */
public final class BlockMultiplication extends RDD<Tuple2<Tuple2<Object, Object>, Matrix>> {
  private static final long serialVersionUID = 1;

  private final FitSettings settings;
  private final GridPartitioner grid;
  private final int splits;
  private transient List<BlockMatrix> factors;

  /**
   * They are chosen for the first job, since a program may cache or drop its factors until then.
   */
  private Panels[] panels;

  private BlockMultiplication(
      FitSettings settings, BlockMatrix left, BlockMatrix right, int splits) {
    // The constructor that takes a list of parents differs between versions of Scala.
    super(left.blocks(), ClassTag$.MODULE$.apply(Tuple2.class));
    this.settings = settings;
    this.splits = splits;
    factors = List.of(left, right);
    int partitions = Math.max(left.blocks().getNumPartitions(), right.blocks().getNumPartitions());
    grid = GridPartitioner.apply(left.numRowBlocks(), right.numColBlocks(), partitions);
  }

  /** Whether the arguments pass stock's checks. */
  public static boolean suit(BlockMatrix left, BlockMatrix right, int splits) {
    return right != null
        && splits > 0
        && left.numCols() == right.numRows()
        && left.colsPerBlock() == right.rowsPerBlock();
  }

  @SuppressWarnings("serial")
  public static BlockMatrix of(MatrixCall call, BlockMatrix left, BlockMatrix right, int splits) {
    BlockMultiplication products = new BlockMultiplication(call.settings, left, right, splits);
    var blocks =
        splits == 1
            ? products
            : JavaPairRDD.fromJavaRDD(products.toJavaRDD())
                .reduceByKey(products.grid, BlockMultiplication::sum)
                .rdd();
    call.log.info("Firesteel {} multiplies blocks in {} tasks", call.uid, products.tasks());
    return new BlockMatrix(
        blocks, left.rowsPerBlock(), right.colsPerBlock(), left.numRows(), right.numCols());
  }

  private static Matrix sum(Matrix first, Matrix second) {
    // Each is a product with the identity, which keeps sparse parts sparse.
    BlockProduct sum = new BlockProduct();
    for (Matrix part : List.of(first, second)) {
      sum.add(part, Matrices.speye(part.numCols()));
    }
    return sum.compute(0);
  }

  private int tasks() {
    return Math.multiplyExact(grid.numPartitions(), splits);
  }

  private synchronized Panels[] panels() {
    if (panels == null) {
      panels = new Panels[2];
      Arrays.setAll(
          panels,
          side ->
              new Panels(
                  factors.get(side).blocks(), new Panels.Numbering(grid, side == 0, splits)));
    }
    return panels;
  }

  @Override
  public Option<Partitioner> partitioner() {
    return Option.apply(splits == 1 ? grid : null);
  }

  @Override
  public Partition[] getPartitions() {
    return IntStream.range(0, tasks())
        .mapToObj(task -> new Task(task, panels()))
        .toArray(Partition[]::new);
  }

  @Override
  public Seq<Dependency<?>> getDependencies() {
    return Internals.seq(
        List.of(
            new OnPanels<>(panels()[0].source, panels()[0]),
            new OnPanels<>(panels()[1].source, panels()[1])));
  }

  /** A checkpoint must end the lineage here too. */
  @Override
  public synchronized void clearDependencies() {
    super.clearDependencies();
    factors = null;
    panels = null;
  }

  @Override
  public scala.collection.Iterator<Tuple2<Tuple2<Object, Object>, Matrix>> compute(
      Partition partition, TaskContext context) {
    Task task = (Task) partition;
    var rows = panels()[0].read(task.index, task.parents[0], context);
    var columns = panels()[1].read(task.index, task.parents[1], context);
    FitContexts.Hold hold = settings.holdContext();
    context.addTaskCompletionListener((TaskCompletionListener) any -> hold.close());
    List<Tuple2<Tuple2<Object, Object>, BlockProduct>> products = new ArrayList<>();
    rows.forEach(
        (row, lefts) ->
            columns.forEach(
                (column, rights) -> {
                  BlockProduct product = productOf(lefts, rights);
                  if (!product.isEmpty()) {
                    products.add(new Tuple2<>(new Tuple2<>(row, column), product));
                  }
                }));
    return JavaConverters.asScalaIterator(
        Iterators.map(
            products.iterator(),
            it -> {
              context.killTaskIfInterrupted();
              return new Tuple2<>(it._1(), it._2().compute(hold.context()));
            }));
  }

  private static BlockProduct productOf(
      Map<Integer, List<Matrix>> lefts, Map<Integer, List<Matrix>> rights) {
    BlockProduct product = new BlockProduct();
    lefts.forEach(
        (inner, own) -> {
          for (Matrix right : rights.getOrDefault(inner, List.of())) {
            own.forEach(left -> product.add(left, right));
          }
        });
    return product;
  }

  /** An executor cannot ask an RDD for its partitions, so a task brings those that it reads. */
  private static final class Task implements Partition {
    private static final long serialVersionUID = 1;

    private final int index;
    private final Partition[][] parents;

    Task(int index, Panels[] panels) {
      this.index = index;
      parents = new Partition[][] {panels[0].partitionsFor(index), panels[1].partitionsFor(index)};
    }

    @Override
    public int index() {
      return index;
    }
  }

  private static final class OnPanels<T> extends NarrowDependency<T> {
    private static final long serialVersionUID = 1;

    private final Panels panels;

    OnPanels(RDD<T> source, Panels panels) {
      super(source);
      this.panels = panels;
    }

    @Override
    public Seq<Object> getParents(int task) {
      return Internals.seq(
          Stream.of(panels.partitionsFor(task)).map(Partition::index).collect(Collectors.toList()));
    }
  }
}
