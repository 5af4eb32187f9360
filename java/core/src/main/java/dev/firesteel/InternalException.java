package dev.firesteel;

/** A fault in Firesteel itself, such as a panic in its native code. */
public final class InternalException extends FiresteelException {
  private static final long serialVersionUID = 1L;

  /**
   * Creates the exception.
   *
   * @param message what went wrong
   */
  public InternalException(String message) {
    super(message);
  }
}
