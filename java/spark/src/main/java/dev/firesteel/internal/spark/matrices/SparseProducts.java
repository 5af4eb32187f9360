package dev.firesteel.internal.spark.matrices;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.SparseMatrix;

/** Products whose right factor is sparse, a column at a time, at the cost of what is stored. */
final class SparseProducts {
  private SparseProducts() {}

  private static org.apache.spark.ml.linalg.SparseMatrix byColumns(Matrix block) {
    var own = (org.apache.spark.ml.linalg.SparseMatrix) block.asML();
    return own.isTransposed() ? own.toSparseColMajor() : own;
  }

  /** Adds a product to a dense column-major block. */
  static void addTo(double[] sum, Matrix left, Matrix right) {
    var b = byColumns(right);
    var sparse = left instanceof SparseMatrix ? byColumns(left) : null;
    double[] dense = sparse == null ? left.asML().toDenseColMajor().values() : null;
    int rows = left.numRows();
    for (int column = 0; column < b.numCols(); column++) {
      for (int entry = b.colPtrs()[column]; entry < b.colPtrs()[column + 1]; entry++) {
        int inner = b.rowIndices()[entry];
        double factor = b.values()[entry];
        if (sparse == null) {
          for (int row = 0; row < rows; row++) {
            sum[column * rows + row] += factor * dense[inner * rows + row];
          }
        } else {
          for (int at = sparse.colPtrs()[inner]; at < sparse.colPtrs()[inner + 1]; at++) {
            sum[column * rows + sparse.rowIndices()[at]] += factor * sparse.values()[at];
          }
        }
      }
    }
  }

  /** The sum of the products of sparse pairs, by Gustavson's method. */
  static SparseMatrix sum(List<Matrix> lefts, List<Matrix> rights) {
    var as = lefts.stream().map(SparseProducts::byColumns).collect(Collectors.toList());
    var bs = rights.stream().map(SparseProducts::byColumns).collect(Collectors.toList());
    int[] pointers = new int[bs.get(0).numCols() + 1];
    Columns result = new Columns(as.get(0).numRows());
    for (int column = 0; column + 1 < pointers.length; column++) {
      for (int term = 0; term < as.size(); term++) {
        var a = as.get(term);
        var b = bs.get(term);
        for (int entry = b.colPtrs()[column]; entry < b.colPtrs()[column + 1]; entry++) {
          int inner = b.rowIndices()[entry];
          for (int at = a.colPtrs()[inner]; at < a.colPtrs()[inner + 1]; at++) {
            result.add(a.rowIndices()[at], b.values()[entry] * a.values()[at]);
          }
        }
      }
      pointers[column + 1] = result.endColumn();
    }
    return result.toMatrix(pointers);
  }

  /** The entries of the finished columns, and the sums of the one that is open. */
  private static final class Columns {
    private final double[] sums;
    private final boolean[] isTouched;
    private int[] rows = new int[16];
    private double[] values = new double[16];
    private int start;
    private int end;

    Columns(int height) {
      sums = new double[height];
      isTouched = new boolean[height];
    }

    void add(int row, double term) {
      if (!isTouched[row]) {
        if (end == rows.length) {
          rows = Arrays.copyOf(rows, Math.addExact(end, end / 2));
          values = Arrays.copyOf(values, rows.length);
        }
        isTouched[row] = true;
        rows[end++] = row;
      }
      sums[row] += term;
    }

    /** Returns how many entries there now are. */
    int endColumn() {
      Arrays.sort(rows, start, end);
      for (; start < end; start++) {
        values[start] = sums[rows[start]];
        sums[rows[start]] = 0;
        isTouched[rows[start]] = false;
      }
      return end;
    }

    SparseMatrix toMatrix(int[] pointers) {
      return new SparseMatrix(
          sums.length,
          pointers.length - 1,
          pointers,
          Arrays.copyOf(rows, end),
          Arrays.copyOf(values, end));
    }
  }
}
