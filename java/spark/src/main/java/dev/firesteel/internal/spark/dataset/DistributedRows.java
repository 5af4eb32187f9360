package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativePasses;
import dev.firesteel.internal.ml.RowId;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.FitFacts;
import java.io.Serializable;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;

/** The driver's view of a data set whose partitions stay resident on their executors. */
public final class DistributedRows implements AutoCloseable {
  private static final long LEAST_PATIENCE_NANOS = 1_000_000_000;

  /** A solver that is one task starts again if its executor dies, up to this many times in all. */
  private static final int MOST_SOLVER_TASKS = 3;

  private final Jobs jobs;
  private final Lease lease;
  private final Holdings holdings;
  private final int partitions;
  private final RDD<InternalRow> source;
  private final Layout layout;

  private final BitSet allFolds = new BitSet();
  private byte[][] summaries;
  private Rounds rounds;

  public DistributedRows(RDD<InternalRow> rows, Layout layout, FitSettings settings, String title) {
    source = rows;
    this.layout = layout;
    partitions = rows.getNumPartitions();
    jobs = new Jobs(rows, title);
    lease = new Lease(rows.sparkContext());
    ReadTask task = new ReadTask(lease, settings, layout, partitions);
    holdings = new Holdings(jobs, rows, task);
    allFolds.set(0, task.foldCount());
  }

  /** Reads and keeps every row, and returns the summary. */
  public RowSummary load() {
    long start = System.nanoTime();
    summaries = holdings.load();
    // A busy executor is awaited for about as long as reading its rows elsewhere would take.
    rounds =
        new Rounds(
            jobs, lease, holdings, Math.max(System.nanoTime() - start, LEAST_PATIENCE_NANOS));
    return summaryOf(allFolds);
  }

  /**
   * Loads for a caller that has nothing to close if this throws, and returns some folds' summary.
   */
  public RowSummary loadOrClose(BitSet folds) {
    boolean isLoaded = false;
    try {
      RowSummary all = load();
      RowSummary summary = folds.equals(allFolds) ? all : summaryOf(folds);
      isLoaded = true;
      return summary;
    } finally {
      if (!isLoaded) {
        close();
      }
    }
  }

  /** The folds, of which there is one if the rows are not divided. */
  public BitSet allFolds() {
    return (BitSet) allFolds.clone();
  }

  /** Returns the summary of some folds, or throws if they have no rows. */
  public RowSummary summaryOf(BitSet folds) {
    byte[][] parts =
        folds.stream()
            .mapToObj(it -> summaries[it])
            .filter(Objects::nonNull)
            .toArray(byte[][]::new);
    if (parts.length == 0) {
      throw new IllegalArgumentException("there are no rows to train on");
    }
    return new RowSummary(parts.length == 1 ? parts[0] : NativePasses.mergeSummaries(parts));
  }

  /** How many executors hold rows. */
  public int executors() {
    return holdings.executors();
  }

  /**
   * The features and the carried columns, from where they are resident. The rows must have no
   * folds, all have weight, and be stored as doubles.
   */
  public RDD<InternalRow> readBack() {
    int width = summaryOf(allFolds).width();
    return new ResidentRdd(source, layout, width, lease.name, holdings.locations());
  }

  /** Shows another fit's title on the jobs from now on. */
  public void retitle(String title) {
    jobs.title = title;
  }

  public int partitions() {
    return partitions;
  }

  /** See {@link RowSample#of}. Only the rows that have weight are numbered. */
  public RowId[] sample(int count, long seed) {
    return RowSample.of(holdings.keptRows(), count, seed);
  }

  /** Does work beside the rows if one JVM has them all, and else here. It notes where that was. */
  public <T extends Serializable> T solve(Site.Work<T> work, FitFacts facts) {
    byte[] solution = solveBeside(work);
    T found = solution == null ? work.apply(new DriverSite(rounds)) : Jobs.decode(solution);
    holdings.describe(facts);
    rounds.describe(facts);
    return found;
  }

  /** Returns the encoded solution, or null if no one executor has found it. */
  private byte[] solveBeside(Site.Work<?> work) {
    for (int tasks = 0; tasks < MOST_SOLVER_TASKS; tasks++) {
      List<Share> shares = holdings.shares(holdings.occupied(allFolds), "solving");
      byte[] solution = shares.size() == 1 ? solveOn(shares.get(0), work) : null;
      if (solution != null || shares.size() > 1 || shares.get(0).holder.takesTasks(jobs.spark)) {
        return solution;
      }
    }
    return null;
  }

  private byte[] solveOn(Share all, Site.Work<?> work) {
    AtomicReference<Parcel> solution = new AtomicReference<>();
    jobs.runAt(
        "solving",
        List.of(all.holder.location()),
        new SolveTask(lease, all, work),
        (index, parcel) -> solution.set(parcel),
        () -> all.holder.hasDied(jobs.spark));
    return solution.get() == null ? null : solution.get().open();
  }

  /** Frees the rows. */
  @Override
  public void close() {
    try {
      if (rounds != null) {
        rounds.close();
      }
    } finally {
      lease.end();
    }
  }
}
