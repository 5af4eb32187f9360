package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

/** What a reduction gives one result for. */
public enum Axis {
  /** The whole matrix. The result is 1 x 1. */
  ALL,
  /** Each row. The result is one column. */
  EACH_ROW,
  /** Each column. The result is one row. */
  EACH_COLUMN;

  static int number(Axis axis) {
    return notNull(axis, "axis").ordinal();
  }
}
