package dev.firesteel.internal.spark.matrices;

import dev.firesteel.internal.jni.NativeBlas;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.apache.spark.mllib.linalg.BLAS;
import org.apache.spark.mllib.linalg.DenseMatrix;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.SparseMatrix;

/** One block of a product: the sum of the products of some pairs. No sparse block is made dense. */
final class BlockProduct {
  private final List<Matrix> lefts = new ArrayList<>();
  private final List<Matrix> rights = new ArrayList<>();
  private int rows;
  private int columns;

  void add(Matrix left, Matrix right) {
    if (lefts.isEmpty()) {
      rows = left.numRows();
      columns = right.numCols();
    }
    if (left.numCols() != right.numRows() || left.numRows() != rows || right.numCols() != columns) {
      throw new IllegalArgumentException(
          String.format(
              Locale.ROOT,
              "blocks of %d x %d and %d x %d do not multiply to one of %d x %d",
              left.numRows(),
              left.numCols(),
              right.numRows(),
              right.numCols(),
              rows,
              columns));
    }
    lefts.add(left);
    rights.add(right);
  }

  boolean isEmpty() {
    return lefts.isEmpty();
  }

  /** The sum is sparse if all the blocks are, unless it takes less memory dense. */
  Matrix compute(long context) {
    if (Stream.concat(lefts.stream(), rights.stream()).allMatch(SparseMatrix.class::isInstance)) {
      SparseMatrix sum = SparseProducts.sum(lefts, rights);
      return 1.5 * sum.numActives() > (double) rows * columns ? sum.toDense() : sum;
    }
    DenseMatrix sum = DenseMatrix.zeros(rows, columns);
    for (int term = 0; term < lefts.size(); term++) {
      Matrix left = lefts.get(term);
      Matrix right = rights.get(term);
      if (right instanceof SparseMatrix) {
        SparseProducts.addTo(sum.values(), left, right);
      } else if (left instanceof SparseMatrix) {
        BLAS.gemm(1, left, (DenseMatrix) right, 1, sum);
      } else {
        // The first product need not read the zeros.
        addDense(context, (DenseMatrix) left, (DenseMatrix) right, term == 0 ? 0 : 1, sum.values());
      }
    }
    return sum;
  }

  private void addDense(long context, DenseMatrix a, DenseMatrix b, double beta, double[] sum) {
    NativeBlas.gemm(
        context,
        false,
        1,
        rows,
        columns,
        a.numCols(),
        1,
        a.isTransposed(),
        a.values(),
        0,
        leading(a),
        0,
        b.isTransposed(),
        b.values(),
        0,
        leading(b),
        0,
        beta,
        sum,
        0,
        Math.max(rows, 1),
        0);
  }

  private static int leading(DenseMatrix block) {
    return Math.max(block.isTransposed() ? block.numCols() : block.numRows(), 1);
  }
}
