package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativeBatches;
import java.util.Arrays;
import java.util.function.Consumer;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Matrix;

/**
 * Multiplies rows by one matrix. Dense rows wait for a batch, which goes to whichever back end is
 * faster. A sparse row is multiplied at once, at the cost of what it stores.
 */
public final class RowProducts {
  /** A batch and its products stay in a core's cache. */
  private static final int BATCH_VALUES = 96 << 10;

  private static final int MOST_ROWS = 1 << 10;

  /** Each row's product with each column of the matrix, once the batch is multiplied. */
  public final double[] products;

  /** Each row's squared length, if the rows are ranked. */
  public final double[] squares;

  public final boolean[] isSparse;

  private final double[] matrix;
  private final double[] constants;
  private final double[] ranks;
  private final int width;
  private final int columns;

  /** The place in the batch of each dense row. */
  private final int[] places;

  private double[] dense = new double[0];
  private double[] denseResults;
  private int denseRows;
  private int rows;

  /**
   * The matrix has a row for each feature. Unless the constants are null, each row's columns are
   * ranked by their scores, which are the products plus those constants.
   */
  public RowProducts(double[] matrix, int columns, double[] constants) {
    this.matrix = matrix;
    this.constants = constants;
    this.columns = columns;
    width = matrix.length / columns;
    // Each batch packs or uploads the matrix, so one is as large as that, even beyond the cache.
    int least = Math.min(MOST_ROWS, columns);
    places = new int[Math.max(least, Math.min(BATCH_VALUES / (width + columns), MOST_ROWS))];
    products = new double[places.length * columns];
    squares = constants == null ? null : new double[places.length];
    ranks = constants == null ? null : new double[NativeBatches.RANKS * places.length];
    isSparse = new boolean[places.length];
  }

  /**
   * The numbers of a matrix that has a column for each feature, in the order that is needed here.
   */
  public static double[] byFeature(Matrix matrix) {
    if (!(matrix instanceof DenseMatrix && matrix.isTransposed())) {
      return matrix.toDenseColMajor().values();
    }
    // Every task does this, and Spark's own way calls a function for each number.
    double[] byRow = ((DenseMatrix) matrix).values();
    double[] values = new double[byRow.length];
    int rows = matrix.numRows();
    int features = matrix.numCols();
    for (int feature = 0; feature < features; feature++) {
      for (int row = 0; row < rows; row++) {
        values[feature * rows + row] = byRow[row * features + feature];
      }
    }
    return values;
  }

  public int capacity() {
    return places.length;
  }

  /** Takes a row of the matrix's width, and returns its place in the batch. */
  public int add(SparkVector row) {
    isSparse[rows] = row.indices != null;
    if (row.indices == null) {
      addDense(row);
    } else {
      addSparse(row);
    }
    return rows++;
  }

  public boolean isFull() {
    return rows == places.length;
  }

  private void addDense(SparkVector row) {
    if (dense.length == 0) {
      dense = new double[places.length * width];
      denseResults = new double[products.length];
    }
    row.copyValues(dense, denseRows * width);
    places[denseRows++] = rows;
  }

  private void addSparse(SparkVector row) {
    int start = rows * columns;
    Arrays.fill(products, start, start + columns, 0);
    double sum = 0;
    for (int entry = 0; entry < row.values.numElements(); entry++) {
      double value = row.values.getDouble(entry);
      int feature = row.indices.getInt(entry) * columns;
      sum += value * value;
      for (int column = 0; column < columns; column++) {
        products[start + column] += value * matrix[feature + column];
      }
    }
    if (squares != null) {
      squares[rows] = sum;
    }
  }

  /**
   * Completes the products, and returns how many rows they have. The next row starts a new batch.
   */
  public int multiply(long context) {
    if (denseRows > 0) {
      forDenseRows(
          products,
          columns,
          to -> NativeBatches.multiply(context, denseRows, columns, width, dense, matrix, to));
      if (squares != null) {
        forDenseRows(squares, 1, to -> NativeBatches.square(denseRows, width, dense, to));
      }
    }
    if (ranks != null) {
      NativeBatches.rank(rows, products, constants, ranks);
    }
    int count = rows;
    rows = 0;
    denseRows = 0;
    return count;
  }

  /** Puts the numbers that are computed for each dense row at that row's place in the batch. */
  private void forDenseRows(double[] all, int each, Consumer<double[]> compute) {
    compute.accept(denseRows == rows ? all : denseResults);
    for (int row = 0; denseRows < rows && row < denseRows; row++) {
      System.arraycopy(denseResults, row * each, all, places[row] * each, each);
    }
  }

  /** A row's least score, or NaN if any of its scores is not finite. */
  public double least(int place) {
    return ranks[NativeBatches.RANKS * place];
  }

  /** A row's second least score, or NaN if any of its scores is not finite. */
  public double second(int place) {
    return ranks[NativeBatches.RANKS * place + 1];
  }

  /** The first column that has a row's least score. */
  public int best(int place) {
    return (int) ranks[NativeBatches.RANKS * place + 2];
  }
}
