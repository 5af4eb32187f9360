package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

/** One half of a square matrix, with the diagonal. */
public enum Triangle {
  /** The elements whose column is at most their row. */
  LOWER,
  /** The elements whose column is at least their row. */
  UPPER;

  static boolean isLower(Triangle triangle) {
    return notNull(triangle, "triangle") == LOWER;
  }
}
