package dev.firesteel;

/** How a matrix lies in an array. */
public enum Layout {
  /** Element (i, j) is at {@code offset + i * ld + j}. */
  ROW_MAJOR,
  /** Element (i, j) is at {@code offset + i + j * ld}. */
  COLUMN_MAJOR
}
