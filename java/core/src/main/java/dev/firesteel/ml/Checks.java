package dev.firesteel.ml;

import java.util.Locale;

/** Argument checks that this package's classes share. */
final class Checks {
  private Checks() {}

  static <T> T notNull(T value, String name) {
    if (value == null) {
      throw new NullPointerException(name + " is null");
    }
    return value;
  }

  static void require(boolean condition, String format, Object... values) {
    if (!condition) {
      throw refusal(format, values);
    }
  }

  /** For loops, where {@link #require} would box its values on every turn. */
  static IllegalArgumentException refusal(String format, Object... values) {
    return new IllegalArgumentException(String.format(Locale.ROOT, format, values));
  }

  /** Checks the lengths of compressed sparse rows, and counts the rows. */
  static int sparseRows(int[] rowPointers, int[] columnIndices, int values) {
    int rows = notNull(rowPointers, "rowPointers").length - 1;
    int columns = notNull(columnIndices, "columnIndices").length;
    require(columns == values, "columnIndices has length %d, but values has %d", columns, values);
    require(rows >= 0, "rowPointers is empty, but needs one element more than there are rows");
    require(
        rowPointers[0] == 0 && rowPointers[rows] == values,
        "rowPointers runs from %d to %d, but must run from 0 to the %d values",
        rowPointers[0],
        rowPointers[rows],
        values);
    return rows;
  }
}
