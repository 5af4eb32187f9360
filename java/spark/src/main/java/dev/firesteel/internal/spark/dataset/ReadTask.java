package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.Footprint;
import dev.firesteel.internal.jni.NativeRows;
import dev.firesteel.internal.jni.RowOptions;
import java.io.Serializable;
import java.util.Arrays;
import java.util.function.ToIntFunction;
import java.util.stream.DoubleStream;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.collection.Iterator;
import scala.runtime.AbstractFunction1;

/** Reads one partition from Spark, and keeps it on this executor. */
final class ReadTask extends AbstractFunction1<Iterator<InternalRow>, byte[]>
    implements Serializable {
  private static final long serialVersionUID = 1;

  /** The heap is asked for room for this many rows' targets at a time. */
  private static final int TARGETS_AT_ONCE = 1 << 12;

  private final Lease lease;
  private final FitSettings settings;
  private final Layout layout;
  private final int partitions;

  ReadTask(Lease lease, FitSettings settings, Layout layout, int partitions) {
    this.lease = lease;
    this.settings = settings;
    this.layout = layout;
    this.partitions = partitions;
  }

  int foldCount() {
    return layout.foldCount();
  }

  /** Returns an encoded {@link Reading}. */
  @Override
  public byte[] apply(Iterator<InternalRow> rows) {
    int partition = TaskContext.getPartitionId();
    PartitionCache cache = PartitionCache.of(lease);
    PartitionReader[] readers = new PartitionReader[foldCount()];
    Arrays.setAll(
        readers,
        fold ->
            new PartitionReader(
                partition,
                layout.kind,
                layout.fields,
                width -> open(cache, partition, fold, width)));
    try {
      double[][] targets = new double[readers.length][];
      if (layout.carried > 0 || layout.folds != null) {
        targets = readCarrying(rows, readers, cache);
      }
      while (rows.hasNext()) {
        readers[0].add(rows.next());
      }
      return Jobs.encode(keep(readers, targets, cache));
    } finally {
      Arrays.stream(readers).forEach(PartitionReader::close);
    }
  }

  /** Returns each fold's {@link Piece#carried}. */
  private double[][] readCarrying(
      Iterator<InternalRow> rows, PartitionReader[] readers, PartitionCache cache) {
    int end = layout.fields + layout.carried;
    ToIntFunction<InternalRow> foldOf =
        layout.folds == null
            ? row -> 0
            : layout.folds.ofPartition(TaskContext.getPartitionId(), end);
    DoubleStream.Builder[] targets = new DoubleStream.Builder[readers.length];
    Arrays.setAll(targets, fold -> DoubleStream.builder());
    for (long count = 0; rows.hasNext(); count++) {
      if (count % TARGETS_AT_ONCE == 0) {
        cache.countHeap((long) layout.carried * Double.BYTES * TARGETS_AT_ONCE);
      }
      InternalRow row = rows.next();
      int fold = foldOf.applyAsInt(row);
      readers[fold].add(row);
      for (int field = layout.fields; field < end; field++) {
        targets[fold].add(row.isNullAt(field) ? Piece.NULL : row.getDouble(field));
      }
    }
    return Arrays.stream(targets).map(it -> it.build().toArray()).toArray(double[][]::new);
  }

  private static Reading keep(PartitionReader[] readers, double[][] targets, PartitionCache cache) {
    Reading reading = new Reading();
    reading.summaries = new byte[readers.length][];
    for (int fold = 0; fold < readers.length; fold++) {
      long handle = readers[fold].finish();
      reading.fingerprint = 31 * reading.fingerprint + readers[fold].fingerprint();
      reading.keptRows += readers[fold].keptRows();
      if (handle != 0) {
        reading.summaries[fold] = NativeRows.finish(handle);
        reading.folds.set(fold);
      }
    }
    if (reading.folds.isEmpty()) {
      return reading;
    }
    Piece[] pieces = new Piece[readers.length];
    reading.folds.stream()
        .forEach(it -> pieces[it] = new Piece(readers[it].release(), targets[it]));
    for (Piece piece : cache.keep(TaskContext.getPartitionId(), pieces)) {
      Footprint where = piece == null ? null : NativeRows.footprint(piece.handle);
      if (where != null) {
        reading.place(Holder.here(), where);
      } else if (piece != null) {
        throw new IllegalStateException("the fit has ended");
      }
    }
    return reading;
  }

  private long open(PartitionCache cache, int partition, int fold, int width) {
    RowOptions options = new RowOptions(width, settings.storesFloats());
    options.threads = 1;
    options.labels = layout.kind.labels;
    options.gpuOrdinal = GpuAssignment.ordinalFor(TaskContext.get(), partition);
    options.partition = fold * partitions + partition;
    options.partitions = foldCount() * partitions;
    options.spill = LocalDisks.forFit(lease.name);
    return NativeRows.open(cache.context(settings), options);
  }
}
