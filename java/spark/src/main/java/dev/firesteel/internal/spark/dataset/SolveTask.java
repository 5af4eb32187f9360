package dev.firesteel.internal.spark.dataset;

import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.internal.jni.NativeRows;
import dev.firesteel.internal.ml.Turns;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.TaskContext;
import org.apache.spark.broadcast.Broadcast;

/**
 * A whole solver in one task, on the executor that holds every row. Being a task, it shows in the
 * UI and can be cancelled. Its answers have the same bits as those of a job for each pass.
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
    long[] rows = Arrays.stream(resident).mapToLong(PartitionCache.of(lease)::get).toArray();
    if (Arrays.stream(rows).anyMatch(handle -> handle == 0)) {
      return null;
    }
    int threads = FitSettings.executorCores();
    try {
      // A fit that has the memory may need this task's slot, so only the driver waits its turn.
      return Turns.withoutWaiting(() -> solver.apply(question -> ask(rows, question, threads)));
    } catch (MemoryExhaustedException | IllegalArgumentException e) {
      // The driver may have the memory, and otherwise throws the same without Spark's retries.
      return null;
    }
  }

  private double[] ask(long[] rows, double[] question, int threads) {
    Reduction reduction = Reduction.ofAnswers(partitions, question);
    double[] total = null;
    int start = 0;
    for (int end = 1; end <= rows.length; end++) {
      if (end == rows.length
          || reduction.groupOf(resident[end]) != reduction.groupOf(resident[start])) {
        TaskContext.get().killTaskIfInterrupted();
        double[] answer = NativeRows.ask(Arrays.copyOfRange(rows, start, end), question, threads);
        total = total == null ? answer : reduction.merge(total, answer);
        start = end;
      }
    }
    return total;
  }
}
