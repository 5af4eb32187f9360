package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

/** Whether an operation uses a matrix as it is stored, or its transpose. */
public enum Transpose {
  /** The matrix as it is stored. */
  NO,
  /** The matrix's transpose. */
  YES;

  static boolean isYes(Transpose transpose, String name) {
    return notNull(transpose, name) == YES;
  }
}
