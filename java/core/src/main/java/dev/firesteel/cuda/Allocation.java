package dev.firesteel.cuda;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeCuda;
import java.nio.ByteBuffer;

/** The native buffer that a {@link CudaBuffer} shares with its slices. */
final class Allocation {
  /** Keeps the context from the cleaner. */
  private final Gpu gpu;

  private final Handle handle;
  private volatile ByteBuffer borrowed;

  Allocation(Gpu gpu, long id, ByteBuffer borrowed) {
    this.gpu = gpu;
    this.borrowed = borrowed;
    handle = gpu.own(id, NativeCuda::closeBuffer, "CudaBuffer");
  }

  /**
   * Throws for the buffer of a memory segment whose arena is closed, which JNI would not notice.
   */
  static void checkAlive(ByteBuffer buffer) {
    buffer.get(0);
  }

  Handle handle() {
    ByteBuffer buffer = borrowed;
    if (buffer != null) {
      checkAlive(buffer);
    }
    return handle;
  }

  /** Synchronized, so that a second caller too returns only once borrowed memory is let go. */
  synchronized void close() {
    handle.close();
    borrowed = null;
  }
}
