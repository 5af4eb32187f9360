package dev.firesteel.internal.spark.agent;

import dev.firesteel.internal.spark.Rehearsal;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.matrices.BlockMultiplication;
import dev.firesteel.internal.spark.matrices.MatrixCall;
import dev.firesteel.internal.spark.matrices.RowMatrices;
import dev.firesteel.internal.spark.matrices.RowMultiplication;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.mllib.linalg.distributed.BlockMatrix;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;

/**
 * What the methods of these names in Spark's distributed matrices call first. Each returns the
 * result, or null to let stock's own code run. {@link StockCalls} must load without their classes.
 */
public final class MatrixCalls {
  private MatrixCalls() {}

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

  /** This one is that of {@code BlockMatrix}. */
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
}
