package dev.firesteel.internal.spark.matrices;

import dev.firesteel.internal.ml.Problem;
import dev.firesteel.internal.ml.ProductsProblem;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.Failures;
import dev.firesteel.internal.spark.FitFacts;
import dev.firesteel.internal.spark.Iterators;
import dev.firesteel.internal.spark.ObstacleException;
import dev.firesteel.internal.spark.Reports;
import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.Layout;
import dev.firesteel.internal.spark.dataset.RowKind;
import dev.firesteel.internal.spark.dataset.VectorWriter;
import dev.firesteel.internal.spark.fits.PosedFit;
import java.util.Iterator;
import java.util.function.Supplier;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;

/** The rows of a {@code RowMatrix}, which are read once for all the passes of one call. */
final class ResidentRowMatrix implements AutoCloseable {
  private final MatrixCall call;
  private final FitFacts facts;
  private final DistributedRows rows;
  private final RowSummary summary;

  @SuppressWarnings("serial")
  ResidentRowMatrix(MatrixCall call, RowMatrix matrix) {
    long start = System.nanoTime();
    this.call = call;
    long width = matrix.numCols();
    RDD<InternalRow> source =
        matrix.rows().toJavaRDD().mapPartitions(ResidentRowMatrix::labelled).rdd();
    Layout layout = new Layout(RowKind.FEATURES, 2, 0, null);
    rows = new DistributedRows(source, layout, call.settings, "Firesteel " + call.uid);
    summary = unlessRefused(() -> rows.loadOrClose(rows.allFolds()));
    if (summary.width() != width) {
      rows.close();
      throw new ObstacleException("its rows have " + summary.width() + " columns, not " + width);
    }
    facts = new FitFacts(call.uid);
    facts.rows = summary.rows();
    facts.features = summary.width();
    facts.readingNanos = System.nanoTime() - start;
  }

  private static Iterator<InternalRow> labelled(Iterator<Vector> vectors) {
    VectorWriter writer = new VectorWriter();
    GenericInternalRow row = new GenericInternalRow(new Object[] {null, 0.0});
    return Iterators.map(
        vectors,
        vector -> {
          row.update(0, vector == null ? null : writer.of(vector));
          return row;
        });
  }

  /** Stock gives NaN for some input that Firesteel refuses, and has its own words for the rest. */
  private static <T> T unlessRefused(Supplier<T> work) {
    try {
      return work.get();
    } catch (Exception e) {
      Throwable refusal = Failures.refusalIn(e);
      if (refusal != null) {
        throw new ObstacleException(refusal.getMessage());
      }
      throw e;
    }
  }

  int width() {
    return summary.width();
  }

  /** Makes one pass. */
  double[] solve(Problem<ProductsProblem.Solution> problem) {
    long start = System.nanoTime();
    var posed = new PosedFit<>(problem, summary, call.settings, call.log.getName());
    var solved = unlessRefused(() -> rows.solve(posed.over(rows.allFolds()), facts));
    facts.iterations++;
    facts.solvingNanos += System.nanoTime() - start;
    return problem.widen(solved).values;
  }

  /** Logs and reports the call, which has succeeded. */
  <T> T finish(T result) {
    facts.hasConverged = true;
    call.log.info(facts.toString());
    Reports.add(facts);
    return result;
  }

  @Override
  public void close() {
    rows.close();
  }
}
