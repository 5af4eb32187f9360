package dev.firesteel.internal.spark.matrices;

import dev.firesteel.internal.ml.GramTimesProblem;
import dev.firesteel.internal.ml.ProductsProblem;
import dev.firesteel.internal.spark.Internals;
import java.util.function.Function;
import org.apache.spark.mllib.linalg.DenseMatrix;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.SingularValueDecomposition;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;

/**
 * The passes over a {@code RowMatrix}. Stock's own code takes their small results on to singular
 * vectors and principal components, which so keep its signs and its rules.
 */
public final class RowMatrices {
  /**
   * Up to this width, one pass for the Gram matrix costs less than a pass for each of ARPACK's
   * steps.
   */
  private static final int WIDEST_FOR_GRAM = 2048;

  /** The rows of the decomposition that this thread is in, if it takes a pass for each step. */
  private static final ThreadLocal<ResidentRowMatrix> ITERATED = new ThreadLocal<>();

  private RowMatrices() {}

  /** The Gram matrix, or else the covariance. */
  public static Matrix products(MatrixCall call, RowMatrix matrix, boolean isCovariance) {
    try (ResidentRowMatrix rows = new ResidentRowMatrix(call, matrix)) {
      double[] values = rows.solve(new ProductsProblem(isCovariance));
      return rows.finish(new DenseMatrix(rows.width(), rows.width(), values));
    }
  }

  /** Whether stock would read the rows for each of ARPACK's steps, and not take the Gram matrix. */
  public static boolean wouldIterate(RowMatrix matrix, int count) {
    long width = matrix.numCols();
    return count > 0 && count < width && width >= 100 && (count <= width / 2 || width > 15_000);
  }

  /** The function is stock's decomposition in one of its modes. */
  public static SingularValueDecomposition<RowMatrix, Matrix> decompose(
      MatrixCall call,
      RowMatrix matrix,
      Function<String, SingularValueDecomposition<RowMatrix, Matrix>> inMode) {
    if (matrix.numCols() <= WIDEST_FOR_GRAM) {
      return inMode.apply("local-eigs");
    }
    try (ResidentRowMatrix rows = new ResidentRowMatrix(call, matrix)) {
      ITERATED.set(rows);
      return rows.finish(inMode.apply("dist-eigs"));
    } finally {
      ITERATED.remove();
    }
  }

  /** Returns the Gram matrix times one of Breeze's vectors, or null outside {@link #decompose}. */
  public static Object gramTimes(Object vector) {
    ResidentRowMatrix rows = ITERATED.get();
    if (rows == null) {
      return null;
    }
    Vector own =
        Internals.invoke(org.apache.spark.mllib.linalg.Vectors$.MODULE$, "fromBreeze", vector);
    double[] product = rows.solve(new GramTimesProblem(own.toArray()));
    return Internals.invoke(org.apache.spark.mllib.linalg.Vectors.dense(product), "asBreeze");
  }
}
