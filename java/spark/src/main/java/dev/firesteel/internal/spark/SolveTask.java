package dev.firesteel.internal.spark;

import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.internal.NativeLogistic;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.TaskContext;
import org.apache.spark.broadcast.Broadcast;

/**
 * A whole solver in one task, on the executor that holds every row. Being a task, it shows in the
 * UI and can be cancelled. Its sums have the same bits as those of a job for each pass.
 */
final class SolveTask implements Jobs.Task {
  private static final long serialVersionUID = 1;

  private final Broadcast<String> lease;
  private final int[] resident;
  private final int partitions;
  private final DistributedRows.Solver<? extends Serializable> solver;

  SolveTask(
      Broadcast<String> lease,
      int[] resident,
      int partitions,
      DistributedRows.Solver<? extends Serializable> solver) {
    this.lease = lease;
    this.resident = resident;
    this.partitions = partitions;
    this.solver = solver;
  }

  /** Returns null if the rows are not here, or the solver cannot run here. */
  @Override
  public Serializable apply(Object element) {
    long[] rows = Arrays.stream(resident).mapToLong(Residence.of(lease)::get).toArray();
    if (Arrays.stream(rows).anyMatch(handle -> handle == 0)) {
      return null;
    }
    int threads = FitSettings.executorCores();
    try {
      return solver.apply(point -> sum(rows, point, threads));
    } catch (MemoryExhaustedException | IllegalArgumentException e) {
      // The driver may have the memory, and otherwise throws the same without Spark's retries.
      return null;
    }
  }

  private double[] sum(long[] rows, double[] point, int threads) {
    Reduction reduction = Reduction.ofSums(partitions, point);
    double[] total = null;
    int start = 0;
    for (int end = 1; end <= rows.length; end++) {
      if (end == rows.length
          || reduction.groupOf(resident[end]) != reduction.groupOf(resident[start])) {
        TaskContext.get().killTaskIfInterrupted();
        double[] sums = NativeLogistic.sum(Arrays.copyOfRange(rows, start, end), point, threads);
        total = total == null ? sums : reduction.merge(total, sums);
        start = end;
      }
    }
    return total;
  }
}
