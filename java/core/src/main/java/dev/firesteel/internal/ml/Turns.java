package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.NativeContext;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Decides whether a thread may wait for memory that a running fit holds. */
public final class Turns {
  /** A listener that is blocked for this long may be waiting for the thread that waits for it. */
  private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(10);

  private static final long GLANCE_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

  private static final Map<Thread, Long> LISTENING_SINCE = new ConcurrentHashMap<>();
  private static final ThreadLocal<Boolean> IS_NEEDED = new ThreadLocal<>();

  /** For each context, the one wide fit that has started but does not have its memory yet. */
  private static final Map<Long, Object> NEXT = new ConcurrentHashMap<>();

  private Turns() {}

  /**
   * Waits until a fit is next in line. A solver copies its summary before it knows what to reserve,
   * so many that waited in native code would hold many copies.
   *
   * @param poll throws if the fit is cancelled
   */
  public static void queue(long context, Object fit, Runnable poll) {
    while (NEXT.putIfAbsent(context, fit) != null) {
      boolean mayWait = mayWait() && !NativeContext.isInTurn(context);
      poll.run();
      if (!mayWait) {
        return;
      }
      LockSupport.parkNanos(GLANCE_NANOS);
    }
  }

  /** Makes way for the next fit, once this one has its memory or has failed. */
  public static void leaveQueue(long context, Object fit) {
    NEXT.remove(context, fit);
  }

  /** Runs a program's listener, while its fit holds memory. */
  public static void listen(Runnable listener) {
    boolean isOutermost =
        LISTENING_SINCE.putIfAbsent(Thread.currentThread(), System.nanoTime()) == null;
    try {
      listener.run();
    } finally {
      if (isOutermost) {
        LISTENING_SINCE.remove(Thread.currentThread());
      }
    }
  }

  /** Runs work that fails rather than wait for a fit, because that fit may need this thread. */
  public static <T> T withoutWaiting(Supplier<T> work) {
    IS_NEEDED.set(true);
    try {
      return work.get();
    } finally {
      IS_NEEDED.remove();
    }
  }

  /** Native code calls this again and again while it waits. */
  static boolean mayWait() {
    long now = System.nanoTime();
    return !Thread.currentThread().isInterrupted()
        && IS_NEEDED.get() == null
        && LISTENING_SINCE.entrySet().stream()
            .noneMatch(
                entry ->
                    now - entry.getValue() > PATIENCE_NANOS
                        && entry.getKey().getState() != Thread.State.RUNNABLE);
  }
}
