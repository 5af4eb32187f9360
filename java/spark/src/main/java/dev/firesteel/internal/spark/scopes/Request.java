package dev.firesteel.internal.spark.scopes;

import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.dataset.Jobs;
import dev.firesteel.internal.spark.dataset.Layout;
import dev.firesteel.internal.spark.dataset.RowKind;
import dev.firesteel.internal.spark.dataset.Scan;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;

/** The rows that one fit or metric needs. */
public final class Request {
  /** The data set that the program gave. */
  final Dataset<?> whole;

  /** Only the columns that are needed. */
  final Dataset<?> selected;

  final FitSettings settings;
  final String title;

  /** It is null for a scan. */
  RowKind kind;

  /** Whether the fit can take one label for class 1, and all the others for class 0. */
  boolean isBinary;

  /** Whether a scope has run the data set's query for this request. */
  boolean hasRunQuery;

  private boolean wereKept;

  public Request(Dataset<?> whole, Column[] columns, FitSettings settings, String title) {
    this.whole = whole;
    this.settings = settings;
    this.title = title;
    selected = whole.select(columns);
  }

  /** Returns the rows resident. The columns are a fit's, as in a {@link Layout}. */
  public Loan toFit(RowKind wanted, boolean isBinaryFit) {
    kind = wanted;
    isBinary = isBinaryFit;
    OneVsRestCall call = isBinary ? OneVsRestCall.of(this) : null;
    return call == null ? lend(null) : call.lend(this::lend);
  }

  /** The last scope to be asked may be null. */
  private Loan lend(Scope last) {
    for (Scope scope : Scopes.visibleIn(whole.sparkSession(), last)) {
      Loan loan = scope.lend(this);
      if (loan != null) {
        wereKept = !hasRunQuery;
        return loan;
      }
    }
    Layout layout = new Layout(kind, selected.columns().length, 0, null);
    DistributedRows rows =
        new DistributedRows(Jobs.plannedToKeep(selected, settings, title), layout, settings, title);
    return new Loan(rows, rows.loadOrClose(rows.allFolds()), rows::close);
  }

  /** Whether the rows were had without running the data set's query. */
  public boolean wereKept() {
    return wereKept;
  }

  /** Returns the rows to look at. A stage of a pipeline has them loaded for the stages after it. */
  public Scan toScan(boolean isStage) {
    for (Scope scope : Scopes.visibleIn(whole.sparkSession(), null)) {
      RDD<InternalRow> rows = scope.scan(this, isStage || scope.purpose != Scope.Purpose.STAGES);
      if (rows != null) {
        wereKept = !hasRunQuery;
        return new Scan(rows, title);
      }
    }
    return new Scan(Jobs.planned(selected, title), title);
  }
}
