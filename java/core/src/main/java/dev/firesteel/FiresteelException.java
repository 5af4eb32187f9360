package dev.firesteel;

/**
 * A failure that is not the caller's misuse. The subclass says what kind, and the message names the
 * native call and its code. The output of the failed call may be partly written.
 */
public abstract class FiresteelException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  FiresteelException(String message) {
    super(message);
  }
}
