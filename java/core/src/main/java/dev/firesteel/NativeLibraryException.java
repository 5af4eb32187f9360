package dev.firesteel;

/** Firesteel's own native library could not be unpacked or loaded. */
public final class NativeLibraryException extends FiresteelException {
  private static final long serialVersionUID = 1L;

  /**
   * Creates the exception.
   *
   * @param message each place that was tried, and why it failed
   */
  public NativeLibraryException(String message) {
    super(message);
  }
}
