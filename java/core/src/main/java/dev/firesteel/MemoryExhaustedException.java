package dev.firesteel;

/** Device memory or native host memory ran out. The context stays usable. */
public final class MemoryExhaustedException extends FiresteelException {
  private static final long serialVersionUID = 1L;

  // The native code calls this.
  MemoryExhaustedException(String message) {
    super(message);
  }
}
