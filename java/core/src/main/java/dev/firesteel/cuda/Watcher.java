package dev.firesteel.cuda;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeCuda;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Completes the futures of one stream, on a thread that it has only while any is pending.
 *
 * <p>It polls. A callback from CUDA would hold the stream up, could not copy, and is never made
 * after a fault.
 */
final class Watcher {
  private static final long SHORTEST_NAP_NANOS = 20_000;
  private static final long LONGEST_NAP_NANOS = 1_000_000;

  /** A nap is this part of the wait so far. */
  private static final int NAPS_PER_WAIT = 32;

  private static final Executor THREADS =
      new ThreadPoolExecutor(
          0, Integer.MAX_VALUE, 1, TimeUnit.SECONDS, new SynchronousQueue<>(), Watcher::daemon);

  /** Keeps the context from the cleaner while a future is pending. */
  private final Gpu gpu;

  private final PriorityQueue<Watch> pending =
      new PriorityQueue<>(Comparator.comparingLong(watch -> watch.order));
  private boolean isRunning;
  private volatile Thread thread;

  Watcher(Gpu gpu) {
    this.gpu = gpu;
  }

  private static Thread daemon(Runnable task) {
    Thread thread = new Thread(task, "firesteel-stream");
    thread.setDaemon(true);
    return thread;
  }

  /** The future for a program, whose stages and cancelling cannot hold a watcher up. */
  static <T> CompletableFuture<T> detached(CompletableFuture<T> own) {
    return own.whenCompleteAsync((result, failure) -> {}, THREADS);
  }

  /**
   * Takes charge of an event, and runs {@code then} once it is reached and the downloads before it
   * are over, however they ended.
   *
   * @param order the event's position in the stream
   */
  synchronized CompletableFuture<Void> watch(
      long event, long order, Downloads before, Runnable then) {
    Watch watch = new Watch(new Handle(event, NativeCuda::closeEvent, null), order, before, then);
    if (!isRunning) {
      THREADS.execute(this::run);
      isRunning = true;
    }
    pending.add(watch);
    wake();
    return watch.done;
  }

  /** Ends a nap, for a caller who knows that the wait is over. */
  void wake() {
    LockSupport.unpark(thread);
  }

  private synchronized Watch first() {
    isRunning = !pending.isEmpty();
    thread = isRunning ? Thread.currentThread() : null;
    return pending.peek();
  }

  private synchronized void remove(Watch watch) {
    pending.remove(watch);
  }

  private void run() {
    long since = System.nanoTime();
    for (Watch watch = first(); watch != null; watch = first()) {
      if (watch.poll()) {
        remove(watch);
        since = System.nanoTime();
      } else {
        long nap = (System.nanoTime() - since) / NAPS_PER_WAIT;
        LockSupport.parkNanos(Math.min(Math.max(nap, SHORTEST_NAP_NANOS), LONGEST_NAP_NANOS));
      }
    }
  }

  private final class Watch {
    final Handle event;
    final long order;
    final Downloads before;
    final Runnable then;
    final CompletableFuture<Void> done = new CompletableFuture<>();

    Watch(Handle event, long order, Downloads before, Runnable then) {
      this.event = event;
      this.order = order;
      this.before = before;
      this.then = then;
    }

    /** Returns whether it is over. */
    boolean poll() {
      try {
        if (!tryToFinish()) {
          return false;
        }
        done.complete(null);
      } catch (RuntimeException | Error failure) {
        done.completeExceptionally(failure);
      }
      event.close();
      return true;
    }

    private boolean tryToFinish() {
      try {
        boolean isDue = NativeCuda.isReached(event) && before.areOver();
        if (isDue) {
          then.run();
        }
        return isDue;
      } catch (IllegalStateException closed) {
        // Names the context, and not an event or buffer that the program never made.
        gpu.checkOpen();
        throw closed;
      }
    }
  }
}
