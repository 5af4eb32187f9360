package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.arrayLength;
import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Transpose;
import java.util.function.IntToDoubleFunction;

/** Multiplies one batch of rows by some vectors. Dense rows go through the shared context. */
final class RowProducts {
  /** Floats are widened about this many at a time. */
  private static final int WIDENED = 1 << 18;

  private final double[] vectors;
  private final int features;
  private final int sets;
  private final int pitch;
  private double[] products;

  /** Each row gets {@code pitch} results: zeros, and last of all one product for each vector. */
  RowProducts(double[] vectors, int features, int pitch) {
    this.vectors = vectors;
    this.features = features;
    this.pitch = pitch;
    sets = vectors.length / features;
  }

  double[] of(double[] rows) {
    multiply(rows, 0, allocateForDense(notNull(rows, "rowMajorRows").length));
    return products;
  }

  double[] of(float[] rows) {
    int count = allocateForDense(notNull(rows, "rowMajorRows").length);
    int step = Math.min(count, Math.max(1, WIDENED / features));
    double[] widened = new double[step * features];
    for (int first = 0; first < count; first += step) {
      int taken = Math.min(step, count - first);
      for (int at = 0; at < taken * features; at++) {
        widened[at] = rows[first * features + at];
      }
      multiply(widened, first, taken);
    }
    return products;
  }

  double[] of(int[] pointers, int[] columns, double[] values) {
    return ofSparse(pointers, columns, notNull(values, "values").length, at -> values[at]);
  }

  double[] of(int[] pointers, int[] columns, float[] values) {
    return ofSparse(pointers, columns, notNull(values, "values").length, at -> values[at]);
  }

  private double[] ofSparse(int[] pointers, int[] columns, int stored, IntToDoubleFunction values) {
    int count = Checks.sparseRows(pointers, columns, stored);
    allocate(count);
    for (int row = 0; row < count; row++) {
      if (pointers[row] > pointers[row + 1] || pointers[row + 1] > stored) {
        throw Checks.refusal(
            "rowPointers has row %d from %d to %d, but must rise within the %d values",
            row, pointers[row], pointers[row + 1], stored);
      }
      for (int at = pointers[row]; at < pointers[row + 1]; at++) {
        int column = columns[at];
        if (column < 0 || column >= features) {
          throw Checks.refusal(
              "row %d has column %d, but there are %d features", row, column, features);
        }
        double value = values.applyAsDouble(at);
        for (int set = 0; set < sets; set++) {
          products[row * pitch + pitch - sets + set] += value * vectors[set * features + column];
        }
      }
    }
    return products;
  }

  private int allocateForDense(int values) {
    allocate(Checks.wholeRows(values, features, "rowMajorRows"));
    return values / features;
  }

  private void allocate(int rows) {
    products = new double[arrayLength((long) rows * pitch, "score fewer rows at once")];
  }

  private void multiply(double[] rows, int firstRow, int count) {
    if (count > 0) {
      int start = firstRow * pitch + pitch - sets;
      ComputeContext.shared()
          .blas()
          .gemm(
              Layout.ROW_MAJOR,
              Transpose.NO,
              Transpose.YES,
              count,
              sets,
              features,
              1,
              rows,
              0,
              features,
              vectors,
              0,
              features,
              0,
              products,
              start,
              pitch);
    }
  }
}
