package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

/** The type of a resident matrix's elements. */
public enum Precision {
  /** As {@code float}. */
  F32,
  /** As {@code double}. */
  F64;

  static boolean isF32(Precision precision) {
    return notNull(precision, "precision") == F32;
  }
}
