package dev.firesteel.internal.spark.scopes;

import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.dataset.Layout;
import dev.firesteel.internal.spark.dataset.RowKind;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;

/** Rows that a scope has loaded, and what they are the rows of. */
final class Load implements AutoCloseable {
  final DistributedRows rows;
  final RowSummary summary;

  private final Query query;
  private final RowKind kind;
  private final FitSettings settings;

  /** The features, and then the carried columns. */
  private final List<Expression> parts = new ArrayList<>();

  /** The RDD has the query's columns, and then the carried ones. */
  Load(
      Query query,
      List<Expression> carried,
      RDD<InternalRow> source,
      RowKind kind,
      FitSettings settings,
      String title) {
    this.query = query;
    this.kind = kind;
    this.settings = settings;
    parts.add(query.columns.get(0));
    parts.addAll(carried);
    Layout layout = new Layout(kind, query.columns.size(), carried.size(), null);
    rows = new DistributedRows(source, layout, settings, title);
    summary = rows.loadOrClose(rows.allFolds());
  }

  /** Whether a fit can use these rows as they are. */
  boolean serves(Query wanted, RowKind wantedKind, FitSettings wantedSettings) {
    List<Expression> own = query.expressions();
    List<Expression> theirs = wanted.expressions();
    boolean hasNoLabels = wantedKind.isPoints() || wantedKind == RowKind.FEATURES;
    // Rows of other kinds have all that such a fit reads, but points have no moments of a label.
    boolean isLenient = hasNoLabels && (wantedKind.isPoints() || !kind.isPoints()) && isWhole();
    if (isLenient) {
      own.set(1, wanted.columns.get(1));
    }
    return (isLenient || kind == wantedKind)
        && isOf(wanted, wantedSettings)
        && query.columns.size() == wanted.columns.size()
        && own.size() == theirs.size()
        && IntStream.range(0, own.size())
            .allMatch(at -> own.get(at).semanticEquals(theirs.get(at)));
  }

  /** Whether these inputs of a query can be read back. */
  boolean supplies(Query wanted, List<Expression> inputs, FitSettings wantedSettings) {
    return isOf(wanted, wantedSettings)
        && isWhole()
        && !settings.storesFloats()
        && inputs.stream().allMatch(input -> Query.indexIn(parts, input) >= 0);
  }

  RDD<InternalRow> readBack(Query wanted, String title) {
    return wanted.over(rows.readBack(), parts).rows(title);
  }

  private boolean isOf(Query wanted, FitSettings wantedSettings) {
    return wanted.source == query.source && settings.agreesWith(wantedSettings);
  }

  /** Whether every row has weight. A row with no features is kept as one 0, so that is in doubt. */
  private boolean isWhole() {
    return summary.keptRows() == summary.rows()
        && (kind != RowKind.RESPONSES || summary.width() > 1);
  }

  @Override
  public void close() {
    rows.close();
  }
}
