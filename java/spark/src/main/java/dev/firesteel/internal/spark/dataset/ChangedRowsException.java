package dev.firesteel.internal.spark.dataset;

/** A data set gave other rows when it was read again, so no solver could converge on it. */
public final class ChangedRowsException extends IllegalStateException {
  private static final long serialVersionUID = 1;

  ChangedRowsException(int partition) {
    super(
        "partition "
            + partition
            + " gave other rows when it was read again: cache or checkpoint the data set");
  }
}
