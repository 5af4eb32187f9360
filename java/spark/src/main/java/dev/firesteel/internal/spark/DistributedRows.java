package dev.firesteel.internal.spark;

import dev.firesteel.internal.NativeLibrary;
import dev.firesteel.internal.spark.Place.State;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;
import scala.collection.Iterator;
import scala.runtime.AbstractFunction2;

/**
 * The driver's view of a data set whose partitions stay resident on their executors.
 *
 * <p>A pass sends one task, with no lineage, to each executor that holds partitions. If they are
 * not there, because the executor died or the task ran elsewhere, the pass runs again, and reads
 * those partitions through Spark's own lineage.
 */
final class DistributedRows implements AutoCloseable {
  /** A longer point is broadcast, since Spark warns of every large task. */
  private static final int LONGEST_INLINE_POINT = 64 << 10;

  private final SparkContext spark;
  private final FitSettings settings;
  private final String title;
  private final RDD<Object> sources;
  private final Place[] places;
  private final String name = UUID.randomUUID().toString();
  private final Broadcast<String> lease;
  private int passes;

  /** Work that sums all the rows many times, at points of its own choosing. */
  interface Solver<T> extends Function<UnaryOperator<double[]>, T>, Serializable {}

  /** The columns are the features, the label and perhaps the weight. */
  DistributedRows(Dataset<?> dataset, List<String> columns, FitSettings settings, String title) {
    spark = dataset.sparkSession().sparkContext();
    this.settings = settings;
    this.title = title;
    Column[] selected = columns.stream().map(functions::col).toArray(Column[]::new);
    // Planning may run the jobs of a shuffle.
    RDD<InternalRow> rows =
        Jobs.described(
            spark, title + ": planning", () -> dataset.select(selected).queryExecution().toRdd());
    sources = rows.mapPartitionsWithIndex(new ToSource(), false, Jobs.OBJECTS);
    places = new Place[sources.getNumPartitions()];
    Arrays.fill(places, new Place(State.UNREAD));
    lease = new JavaSparkContext(spark).broadcast(name);
  }

  /** Reads every row, keeps what fits, and returns the summary. */
  double[] load() {
    NativeLibrary.load();
    Reduction reduction = Reduction.ofSummaries(places.length);
    double[] summary = places.length == 0 ? Part.NOTHING : attempt(null, reduction, "reading rows");
    if (summary.length == 0) {
      throw new IllegalArgumentException("there are no rows to train on");
    }
    return summary;
  }

  /** Runs a solver beside the rows if one JVM has them all, and else here, with a job each pass. */
  <T extends Serializable> T solve(Solver<T> solver) {
    Map<String, int[]> holdings = holdings();
    if (holdings.size() == 1 && !isPartlyRecomputed()) {
      Jobs.Task task =
          new SolveTask(lease, partitions(State.RESIDENT).toArray(), places.length, solver);
      RDD<Object> there = Jobs.onExecutors(spark, new ArrayList<>(holdings.keySet()));
      T result =
          Part.decode(Jobs.described(spark, title + ": solving", () -> Jobs.run(there, task))[0]);
      if (result != null) {
        return result;
      }
    }
    return solver.apply(this::sum);
  }

  private double[] sum(double[] point) {
    Broadcast<double[]> shipped =
        point.length > LONGEST_INLINE_POINT ? new JavaSparkContext(spark).broadcast(point) : null;
    try {
      PassTask.Point supplier = shipped == null ? () -> point : shipped::value;
      Reduction reduction = Reduction.ofSums(places.length, point);
      String step = "pass " + ++passes;
      double[] sums = attempt(supplier, reduction, step);
      for (int retries = 0; sums == null; retries++) {
        // If tasks keep landing on the wrong executors, read everything, which cannot miss.
        if (retries > 1) {
          partitions(State.RESIDENT).forEach(index -> places[index] = new Place(State.UNREAD));
        }
        sums = attempt(supplier, reduction, step + ", reading lost rows");
      }
      return sums;
    } finally {
      destroy(shipped);
    }
  }

  private double[] attempt(PassTask.Point point, Reduction reduction, String step) {
    Map<String, int[]> holdings = holdings();
    BitSet recomputed = new BitSet();
    partitions(State.RECOMPUTED).forEach(recomputed::set);
    BitSet toRead = (BitSet) recomputed.clone();
    partitions(State.UNREAD).forEach(toRead::set);

    RDD<Object> work = toRead.isEmpty() ? null : Jobs.only(sources, toRead);
    if (work == null || !holdings.isEmpty()) {
      RDD<Object> holders = Jobs.onExecutors(spark, new ArrayList<>(holdings.keySet()));
      work = work == null ? holders : holders.union(work);
    }
    RDD<Object> all = work;
    PassTask task =
        new PassTask(lease, settings, point, holdings.values().toArray(int[][]::new), recomputed);
    Part total = Jobs.described(spark, title + ": " + step, () -> reduction.run(all, task));
    total.news.forEach((partition, place) -> places[partition] = place);
    return total.values;
  }

  private IntStream partitions(State state) {
    return IntStream.range(0, places.length).filter(index -> places[index].state == state);
  }

  /** The resident partitions of each executor. */
  private Map<String, int[]> holdings() {
    Map<String, int[]> holdings = new TreeMap<>();
    partitions(State.RESIDENT)
        .boxed()
        .collect(Collectors.groupingBy(index -> places[index].location))
        .forEach(
            (location, all) -> holdings.put(location, all.stream().mapToInt(i -> i).toArray()));
    return holdings;
  }

  /** Says where the partitions are, for the log. */
  String describe() {
    return String.format(
        Locale.ROOT,
        "partitions: %d on GPUs, %d on CPUs, %d recomputed; %d MiB on devices and %d MiB on hosts;"
            + " %s",
        count(place -> place.isOnGpu),
        count(place -> place.state == State.RESIDENT && !place.isOnGpu),
        count(place -> place.state == State.RECOMPUTED),
        Arrays.stream(places).mapToLong(place -> place.deviceBytes).sum() >> 20,
        Arrays.stream(places).mapToLong(place -> place.hostBytes).sum() >> 20,
        passes == 0 ? "solved in one JVM" : "a job for each pass, executors: " + holdings().size());
  }

  boolean isPartlyRecomputed() {
    return partitions(State.RECOMPUTED).findAny().isPresent();
  }

  private long count(Predicate<Place> condition) {
    return Arrays.stream(places).filter(condition).count();
  }

  /** Frees the rows: here at once, and on other executors within moments. */
  @Override
  public void close() {
    try {
      destroy(lease);
    } finally {
      Residence.closeHere(name);
    }
  }

  private void destroy(Broadcast<?> broadcast) {
    if (broadcast == null || spark.isStopped()) {
      return;
    }
    // Spark's calls refuse an interrupted thread, and a fit may have been stopped just so.
    boolean wasInterrupted = Thread.interrupted();
    try {
      broadcast.destroy();
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private static final class ToSource
      extends AbstractFunction2<Object, Iterator<InternalRow>, Iterator<Object>>
      implements Serializable {
    private static final long serialVersionUID = 1;

    @Override
    public Iterator<Object> apply(Object partition, Iterator<InternalRow> rows) {
      return scala.collection.Iterator$.MODULE$.single(
          new PassTask.Source((Integer) partition, rows));
    }
  }
}
