package dev.firesteel.internal.spark.agent;

import dev.firesteel.internal.spark.ClassTable;
import dev.firesteel.internal.spark.Rehearsal;
import dev.firesteel.internal.spark.Replacement;
import dev.firesteel.internal.spark.Versions;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.fits.CorrelationFit;
import dev.firesteel.internal.spark.matrices.BlockMultiplication;
import dev.firesteel.internal.spark.matrices.MatrixCall;
import dev.firesteel.internal.spark.matrices.RowMatrices;
import dev.firesteel.internal.spark.matrices.RowMultiplication;
import dev.firesteel.internal.spark.metrics.Evaluation;
import dev.firesteel.internal.spark.plans.Planner;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.mllib.linalg.distributed.BlockMatrix;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.ExperimentalMethods;

/** What stock's methods call first, once the agent has patched them. */
public final class StockCalls {
  private StockCalls() {}

  /** Returns the method's result, or null to let stock's own code run. */
  public static Object replace(Object instance, Object rows) {
    Replacement<?, ?> replacement = replacement(instance, rows);
    return replacement == null ? null : replacement.run().orElse(null);
  }

  /** The same for an evaluator's method of this name. */
  public static Object getMetrics(Object evaluator, Object rows) {
    Replacement<?, ?> replacement = replacement(evaluator, rows);
    return replacement == null ? null : ((Evaluation<?>) replacement).allMetrics();
  }

  /** The same for {@code Correlation.corr}. */
  public static Object corr(Object module, Object rows, Object column, Object method) {
    if (rows == null || column == null || Rehearsal.isOf(module) || !"pearson".equals(method)) {
      return null;
    }
    Dataset<?> dataset = (Dataset<?>) rows;
    Replacement<?, ?> replacement = admitted(new CorrelationFit(dataset, (String) column), dataset);
    return replacement == null ? null : replacement.run().orElse(null);
  }

  /** The same for the methods of {@code RowMatrix} that have these names. */
  public static Object computeGramianMatrix(Object matrix) {
    return onRows("gram", matrix, call -> RowMatrices.products(call, (RowMatrix) matrix, false));
  }

  public static Object computeCovariance(Object matrix) {
    return onRows("cov", matrix, call -> RowMatrices.products(call, (RowMatrix) matrix, true));
  }

  public static Object computeSVD(
      Object matrix,
      Object count,
      Object needsU,
      Object cutoff,
      Object steps,
      Object tolerance,
      Object mode) {
    RowMatrix rows = (RowMatrix) matrix;
    if (!"auto".equals(mode) || !RowMatrices.wouldIterate(rows, (Integer) count)) {
      return null;
    }
    return onRows(
        "svd",
        matrix,
        call ->
            RowMatrices.decompose(
                call,
                rows,
                chosen ->
                    rows.computeSVD(
                        (Integer) count,
                        (Boolean) needsU,
                        (Double) cutoff,
                        (Integer) steps,
                        (Double) tolerance,
                        chosen)));
  }

  public static Object multiplyGramianMatrixBy(Object matrix, Object vector) {
    return RowMatrices.gramTimes(vector);
  }

  public static Object multiply(Object matrix, Object factor) {
    var dense =
        factor instanceof org.apache.spark.mllib.linalg.DenseMatrix
            ? (org.apache.spark.mllib.linalg.DenseMatrix) factor
            : null;
    RowMatrix rows = (RowMatrix) matrix;
    boolean suits = dense != null && dense.values().length > 0 && dense.numRows() == rows.numCols();
    return suits ? onRows("mul", matrix, call -> RowMultiplication.of(call, rows, dense)) : null;
  }

  /** The same for {@code BlockMatrix.multiply}. */
  public static Object multiply(Object matrix, Object other, Object splits) {
    BlockMatrix left = (BlockMatrix) matrix;
    BlockMatrix right = (BlockMatrix) other;
    return BlockMultiplication.suit(left, right, (Integer) splits)
        ? on(
            "blockMul",
            left.blocks().context(),
            call -> BlockMultiplication.of(call, left, right, (Integer) splits))
        : null;
  }

  private static Object onRows(String name, Object matrix, Function<MatrixCall, Object> work) {
    // A rehearsal is there to hear what stock says of the rows.
    return Rehearsal.isRunning() ? null : on(name, ((RowMatrix) matrix).rows().context(), work);
  }

  private static Object on(String name, SparkContext spark, Function<MatrixCall, Object> work) {
    return new MatrixCall(name, spark)
        .run(
            call -> {
              ExecutorJar.send(spark, FitSettings.sessionOf(spark));
              return work.apply(call);
            });
  }

  /** A new session's {@code ExperimentalMethods} call this last. */
  public static void extend(Object methods) {
    if (Versions.IS_KNOWN) {
      Planner.install((ExperimentalMethods) methods);
    }
  }

  private static Replacement<?, ?> replacement(Object instance, Object rows) {
    ClassTable.Entry entry = ClassTable.forInstance(instance);
    // Firesteel's own classes reach stock's code only when they have left their work to it.
    if (rows == null || Rehearsal.isOf(instance) || entry.isOwn(instance)) {
      return null;
    }
    return admitted(entry.replace(instance, (Dataset<?>) rows), (Dataset<?>) rows);
  }

  private static Replacement<?, ?> admitted(Replacement<?, ?> replacement, Dataset<?> dataset) {
    if (!Versions.IS_KNOWN) {
      replacement.leaveToStock("the agent does not know Spark " + Versions.OF_SPARK);
      return null;
    }
    ExecutorJar.send(dataset.sparkSession());
    return replacement;
  }
}
