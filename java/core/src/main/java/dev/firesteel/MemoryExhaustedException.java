package dev.firesteel;

/** Device memory or native host memory ran out. The context stays usable. */
public final class MemoryExhaustedException extends FiresteelException {
  private static final long serialVersionUID = 1L;

  /**
   * Creates the exception.
   *
   * @param message what was asked for, or the limit that stood in the way
   */
  public MemoryExhaustedException(String message) {
    super(message);
  }
}
