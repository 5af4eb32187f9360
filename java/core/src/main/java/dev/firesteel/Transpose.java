package dev.firesteel;

/** Whether an operation uses a matrix as it is stored, or its transpose. */
public enum Transpose {
  /** The matrix as it is stored. */
  NO,
  /** Its transpose. */
  YES
}
