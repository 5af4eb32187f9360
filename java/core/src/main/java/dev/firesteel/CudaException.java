package dev.firesteel;

/**
 * A call into the CUDA driver or a CUDA library failed. For CUDA C that does not compile, the
 * message has the compiler's log. After a kernel has faulted, it starts "the CUDA context is
 * poisoned".
 */
public final class CudaException extends FiresteelException {
  private static final long serialVersionUID = 1L;

  // The native code calls this.
  CudaException(String message) {
    super(message);
  }
}
