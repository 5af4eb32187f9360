package dev.firesteel.cuda;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeCuda;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/**
 * A point in a stream, from {@link CudaStream#record()}. It is done once the work before it has
 * run. It cannot be recorded again, and it outlives the closing of its stream.
 */
public final class CudaEvent implements AutoCloseable {
  final Handle handle;
  final Downloads before;
  private final long order;
  private final Watcher watcher;

  CudaEvent(Handle handle, long order, Downloads before, Watcher watcher) {
    this.handle = handle;
    this.order = order;
    this.before = before;
    this.watcher = watcher;
  }

  /**
   * Asks, without waiting.
   *
   * @return whether the work before it has run
   */
  public boolean isDone() {
    return NativeCuda.isReached(handle) && before.areDone();
  }

  /** Waits until it is done. */
  public void synchronize() {
    NativeCuda.await(handle);
    watcher.wake();
    before.await();
  }

  /**
   * Makes a future, which closing this event does not affect. Its stages run on a thread that may
   * block and call anything. Cancelling it stops no work.
   *
   * @return one that completes soon after this is done, or fails if a kernel faults or the context
   *     is closed first
   */
  public CompletableFuture<Void> completion() {
    return Watcher.detached(watcher.watch(NativeCuda.share(handle), order, before, before::await));
  }

  /**
   * Waits for two events, and gives the time between them by the GPU's clock, to about a
   * microsecond.
   *
   * @param start an event of the same GPU and context
   * @return the time from that to this, which is negative if this came first
   */
  public Duration elapsedSince(CudaEvent start) {
    double millis = NativeCuda.millisBetween(notNull(start, "start").handle, handle);
    return Duration.ofNanos(Math.round(millis * 1e6));
  }

  /** Frees the event. Streams that are waiting for it still do. */
  @Override
  public void close() {
    handle.close();
  }
}
