package dev.firesteel;

import java.util.Objects;

/** One half of a square matrix, with the diagonal. */
public enum Triangle {
  /** The elements whose column is at most their row. */
  LOWER,
  /** The elements whose column is at least their row. */
  UPPER;

  static boolean isLower(Triangle triangle) {
    return Objects.requireNonNull(triangle, "triangle is null") == LOWER;
  }
}
