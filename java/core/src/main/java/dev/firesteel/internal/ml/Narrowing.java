package dev.firesteel.internal.ml;

import dev.firesteel.internal.Arguments;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Gives the solution of renumbered rows the user's columns. A narrow row has the columns that
 * occur, and then a spare one that stands for all the absent columns.
 */
final class Narrowing implements Serializable {
  private static final long serialVersionUID = 1;

  /** The width that the user gave. */
  int width;

  /** The columns that occur, which rise. */
  private int[] columns;

  /** Widens whole rows, which are 0 in the absent columns. */
  double[] widen(double[] narrow) {
    long rows = narrow.length / narrowWidth();
    return widenInto(
        new double[Arguments.arrayLength(rows * width, "use a smaller model")], narrow);
  }

  /** Writes the occurring columns of whole rows into a wide array, and returns that array. */
  double[] widenInto(double[] wide, double[] narrow) {
    for (int row = 0; row < narrow.length / narrowWidth(); row++) {
      for (int at = 0; at < columns.length; at++) {
        wide[row * width + columns[at]] = narrow[row * narrowWidth() + at];
      }
    }
    return wide;
  }

  /**
   * Writes a square's elements for each pair of occurring columns into a wide one, and returns
   * that.
   */
  double[] widenSquareInto(double[] wide, double[] narrow) {
    for (int row = 0; row < columns.length; row++) {
      for (int col = 0; col < columns.length; col++) {
        wide[columns[row] * width + columns[col]] = narrow[row * narrowWidth() + col];
      }
    }
    return wide;
  }

  /**
   * Widens the diagonal of the normal equations' inverse, which may be empty or end with the
   * intercept's element. Every absent column gets the spare column's element.
   */
  double[] widenDiagonal(double[] narrow) {
    if (narrow.length == 0) {
      return narrow;
    }
    double[] wide = new double[width + narrow.length - narrowWidth()];
    Arrays.fill(wide, spare(narrow, 0));
    wide[wide.length - 1] = narrow[narrow.length - 1];
    return widenInto(wide, narrow);
  }

  /** The columns as native code reads them. */
  byte[] packedColumns() {
    ByteBuffer bytes = ByteBuffer.allocate(Integer.BYTES * columns.length);
    bytes.order(ByteOrder.LITTLE_ENDIAN).asIntBuffer().put(columns);
    return bytes.array();
  }

  int column(int place) {
    return place < columns.length ? columns[place] : -1;
  }

  int narrowWidth() {
    return columns.length + 1;
  }

  double spare(double[] narrow, int row) {
    return narrow[row * narrowWidth() + columns.length];
  }

  /** Returns the first of the columns that never occur. */
  int[] absent(int count) {
    return IntStream.range(0, width)
        .filter(column -> Arrays.binarySearch(columns, column) < 0)
        .limit(count)
        .toArray();
  }
}
