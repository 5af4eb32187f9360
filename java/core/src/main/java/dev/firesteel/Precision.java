package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

/** The type of a resident matrix's elements. */
public enum Precision {
  /** Elements are stored as {@code float}. */
  F32,
  /** Elements are stored as {@code double}. */
  F64;

  static boolean isF32(Precision precision) {
    return notNull(precision, "precision") == F32;
  }
}
