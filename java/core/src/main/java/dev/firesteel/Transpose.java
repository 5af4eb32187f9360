package dev.firesteel;

/** Whether an operation uses a matrix as it is stored, or its transpose. */
public enum Transpose {
  /** The matrix as it is stored. */
  NO,
  /** Its transpose. */
  YES;

  static boolean isYes(Transpose transpose, String name) {
    if (transpose == null) {
      throw new NullPointerException(name + " is null");
    }
    return transpose == YES;
  }
}
