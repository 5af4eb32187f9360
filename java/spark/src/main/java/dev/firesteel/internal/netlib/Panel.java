package dev.firesteel.internal.netlib;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Triangle;
import java.lang.reflect.Array;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;

/** A column-major matrix in part of a caller's array of doubles, floats or ints. */
final class Panel {
  private final Object array;
  private final int offset;
  private final int leading;
  private final int rows;
  private final int columns;

  Panel(Object array, int offset, int leading, int rows, int columns) {
    this.array = array;
    this.offset = offset;
    this.leading = leading;
    this.rows = rows;
    this.columns = columns;
  }

  static Panel vector(Object array, int offset, int length) {
    return new Panel(array, offset, length, length, 1);
  }

  /**
   * Whether all are inside their arrays. netlib asks that of the whole of the last column's step.
   */
  static boolean fit(Panel... all) {
    for (Panel it : all) {
      if (it.array == null
          || it.offset < 0
          || it.rows < 1
          || it.leading < it.rows
          || it.offset + (long) it.leading * it.columns > Array.getLength(it.array)) {
        return false;
      }
    }
    return true;
  }

  /** What an operation on an array's elements costs, beside one on doubles. */
  static double cost(Object array) {
    return array instanceof float[] ? 0.5 : 1;
  }

  /** Whether an option is this letter, in either case. */
  static boolean is(String letter, String option) {
    return option != null && option.regionMatches(true, 0, letter, 0, 1);
  }

  /** Returns null for an option that names no triangle. */
  static Triangle triangle(String option) {
    return is("L", option) ? Triangle.LOWER : is("U", option) ? Triangle.UPPER : null;
  }

  /** Copies the elements into a new matrix, of which it returns a view. */
  ResidentMatrix read(ComputeContext context) {
    int length = leading * columns;
    ResidentMatrix padded =
        array instanceof double[]
            ? context.matrix(columns, leading, DoubleBuffer.wrap((double[]) array, offset, length))
            : context.matrix(columns, leading, FloatBuffer.wrap((float[]) array, offset, length));
    return padded.columnRange(0, rows).transpose();
  }

  /** Fetches a result, and returns what then writes it, or one triangle of it. That cannot fail. */
  Runnable fetch(ResidentMatrix result, Triangle triangle) {
    // A GPU transposes far sooner than the host.
    ResidentMatrix byColumns = result.transpose().copy();
    Object values =
        array instanceof double[] ? byColumns.toDoubleArray() : byColumns.toFloatArray();
    return () -> {
      for (int column = 0; column < columns; column++) {
        int first = triangle == Triangle.LOWER ? column : 0;
        int end = triangle == Triangle.UPPER ? column + 1 : rows;
        System.arraycopy(
            values, column * rows + first, array, offset + column * leading + first, end - first);
      }
    };
  }

  /** Sets the first element, in which LAPACK reports a workspace's size. */
  void setFirst(int value) {
    Array.setInt(array, offset, value);
  }
}
