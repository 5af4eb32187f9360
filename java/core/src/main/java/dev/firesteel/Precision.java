package dev.firesteel;

import java.util.Objects;

/** The type of a resident matrix's elements. */
public enum Precision {
  /** As {@code float}. */
  F32,
  /** As {@code double}. */
  F64;

  static boolean isF32(Precision precision) {
    return Objects.requireNonNull(precision, "precision is null") == F32;
  }
}
