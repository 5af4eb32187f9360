package dev.firesteel;

/** A fault in Firesteel itself, such as a panic in its native code. */
public final class InternalException extends FiresteelException {
  private static final long serialVersionUID = 1L;

  // The native code calls this.
  InternalException(String message) {
    super(message);
  }
}
