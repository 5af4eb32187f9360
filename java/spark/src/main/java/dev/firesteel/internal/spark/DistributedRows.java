package dev.firesteel.internal.spark;

import dev.firesteel.internal.spark.Place.State;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.collection.Iterator;
import scala.runtime.AbstractFunction2;

/**
 * The driver's view of a data set whose partitions stay resident on their executors.
 *
 * <p>A pass sends one task, with no lineage, to each executor that holds partitions. If they are
 * not there, because the executor died or stays busy and the task ran elsewhere, the pass runs
 * again, and reads those partitions through Spark's own lineage.
 */
final class DistributedRows implements AutoCloseable {
  /** A longer question is broadcast, since Spark warns of every large task. */
  private static final int LONGEST_INLINE_QUESTION = 64 << 10;

  private static final long LEAST_PATIENCE_NANOS = 1_000_000_000;
  private static final long RETRY_NANOS = 10_000_000;

  private final SparkContext spark;
  private final RowKind kind;
  private final FitSettings settings;
  private final String title;
  private final RDD<Object> sources;
  private final Place[] places;
  private final String name = UUID.randomUUID().toString();
  private final Broadcast<String> lease;
  private final int statedWidth;
  private final Map<Integer, Reading> readings = new HashMap<>();
  private int passes;
  private int laterReadings;

  /**
   * How long to wait for a busy executor: about as long as reading its rows elsewhere would take.
   */
  private long patienceNanos;

  /** Work that asks all the rows questions of its own choosing. */
  interface Solver<T> extends Function<UnaryOperator<double[]>, T>, Serializable {}

  /** The columns are the features, the label and perhaps the weight. */
  DistributedRows(Dataset<?> dataset, RowKind kind, FitSettings settings, String title) {
    spark = dataset.sparkSession().sparkContext();
    this.kind = kind;
    this.settings = settings;
    this.title = title;
    statedWidth = AttributeGroup.fromStructField(dataset.schema().fields()[0]).size();
    // Planning may run the jobs of a shuffle.
    RDD<InternalRow> rows =
        Jobs.described(spark, title + ": planning", () -> dataset.queryExecution().toRdd());
    sources = rows.mapPartitionsWithIndex(new ToSource(), false, Jobs.OBJECTS);
    places = new Place[sources.getNumPartitions()];
    Arrays.fill(places, new Place(State.UNREAD));
    lease = new JavaSparkContext(spark).broadcast(name);
  }

  /** Reads every row, keeps what fits, and returns the summary. */
  double[] load() {
    long start = System.nanoTime();
    Reduction reduction = Reduction.ofSummaries(places.length, statedWidth);
    double[] summary =
        places.length == 0 ? Part.NOTHING : attempt(null, reduction, "reading rows", false);
    patienceNanos = Math.max(System.nanoTime() - start, LEAST_PATIENCE_NANOS);
    if (summary.length == 0) {
      throw new IllegalArgumentException("there are no rows to train on");
    }
    return summary;
  }

  /** Negative if the column's metadata does not state it. */
  int statedWidth() {
    return statedWidth;
  }

  int partitions() {
    return places.length;
  }

  /** See {@link RowSample#of}. Only the rows that have weight are numbered. */
  double[] sample(int count, long seed) {
    long[] sizes =
        IntStream.range(0, places.length).mapToLong(at -> readings.get(at).keptRows).toArray();
    return Jobs.described(
        spark, title + ": sampling", () -> RowSample.of(spark, sizes, count, seed));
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
    return solver.apply(this::ask);
  }

  private double[] ask(double[] question) {
    Broadcast<double[]> shipped =
        question.length > LONGEST_INLINE_QUESTION
            ? new JavaSparkContext(spark).broadcast(question)
            : null;
    try {
      PassTask.Question supplier = shipped == null ? () -> question : shipped::value;
      Reduction reduction = Reduction.ofAnswers(places.length, question);
      String step = "pass " + ++passes;
      long start = System.nanoTime();
      double[] answer = attempt(supplier, reduction, step, true);
      for (int rereadings = 0; answer == null; ) {
        boolean isPatient = System.nanoTime() - start < patienceNanos;
        boolean hasLost = partitions(State.UNREAD).findAny().isPresent();
        if (!hasLost) {
          LockSupport.parkNanos(RETRY_NANOS);
        } else if (++rereadings > 2) {
          // Tasks keep landing on the wrong executors. Reading everything cannot miss.
          partitions(State.RESIDENT).forEach(index -> places[index] = new Place(State.UNREAD));
        }
        answer =
            attempt(
                supplier,
                reduction,
                step + (hasLost ? ", reading lost rows" : ", again"),
                isPatient);
      }
      return answer;
    } finally {
      destroy(shipped);
    }
  }

  /**
   * Returns null after a miss. A patient attempt blames that on a busy executor, if it is alive.
   */
  private double[] attempt(
      PassTask.Question question, Reduction reduction, String step, boolean isPatient) {
    TreeMap<String, int[]> holdings = holdings();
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
    PassTask task = new PassTask(lease, settings, kind, question, holdings, recomputed);
    Part total = Jobs.described(spark, title + ": " + step, () -> reduction.run(all, task));
    total.readings.forEach(this::checkReading);
    Set<String> busy =
        isPatient && total.values == null
            ? holdings.keySet().stream().filter(Residence::isAlive).collect(Collectors.toSet())
            : Set.of();
    total.news.forEach(
        (partition, place) -> {
          if (place.state != State.UNREAD || !busy.contains(places[partition].location)) {
            places[partition] = place;
          }
        });
    return total.values;
  }

  private void checkReading(int partition, Reading reading) {
    Reading first = readings.putIfAbsent(partition, reading);
    laterReadings += first == null ? 0 : 1;
    if (first != null && first.fingerprint != reading.fingerprint) {
      throw new ChangedRowsException(partition);
    }
  }

  private IntStream partitions(State state) {
    return IntStream.range(0, places.length).filter(index -> places[index].state == state);
  }

  /** The resident partitions of each executor. */
  private TreeMap<String, int[]> holdings() {
    TreeMap<String, int[]> holdings = new TreeMap<>();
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
        "partitions: %d on GPUs, %d on CPUs, %d recomputed, %d later readings; %d MiB on devices"
            + " and %d MiB on hosts; %s",
        count(place -> place.isOnGpu),
        count(place -> place.state == State.RESIDENT && !place.isOnGpu),
        count(place -> place.state == State.RECOMPUTED),
        laterReadings,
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
