package dev.firesteel.cuda;

/**
 * Device, page-locked or managed memory, from {@link Gpu}. It is the slice of all its elements.
 *
 * @param <A> the Java array that holds such elements
 */
public final class CudaBuffer<A> extends Slice<A> implements AutoCloseable {
  CudaBuffer(Allocation allocation, ElementType<A> type, long length) {
    super(allocation, type, 0, length);
  }

  /**
   * Ends all use of this buffer and its slices. Its memory is freed after the work queued on it.
   */
  @Override
  public void close() {
    allocation.close();
  }
}
