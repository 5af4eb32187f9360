package dev.firesteel.internal.spark.scopes;

import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.dataset.DistributedRows;

/** Resident rows that one fit may use until it closes this. */
public final class Loan implements AutoCloseable {
  public final DistributedRows rows;
  public final RowSummary summary;

  private final Runnable giveBack;

  public Loan(DistributedRows rows, RowSummary summary, Runnable giveBack) {
    this.rows = rows;
    this.summary = summary;
    this.giveBack = giveBack;
  }

  /** The same loan, which does something more when it is closed. */
  Loan andThen(Runnable more) {
    return new Loan(
        rows,
        summary,
        () -> {
          try {
            close();
          } finally {
            more.run();
          }
        });
  }

  @Override
  public void close() {
    giveBack.run();
  }
}
