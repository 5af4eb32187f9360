package dev.firesteel.internal.jni;

import java.util.function.LongPredicate;

/**
 * The id of a native object, which is freed when this is closed or forgotten. Natives take the
 * handle rather than the id, so that it stays reachable during their call.
 */
public final class Handle {
  private final long id;
  private final Runnable close;
  private volatile boolean isClosed;
  private volatile String whyClosed;

  /**
   * @param close frees the object, and says whether it was still there
   * @param tracedAs what to call it if it is forgotten, or null to say nothing
   */
  public Handle(long id, LongPredicate close, String tracedAs) {
    this.id = id;
    Throwable origin =
        tracedAs == null
            ? null
            : new Throwable("A " + tracedAs + " was never closed. It was made here:");
    this.close = Cleaners.register(this, () -> close.test(id), origin);
  }

  /** Keep this handle reachable while using the id. */
  public long id() {
    return id;
  }

  public void close() {
    close.run();
    isClosed = true;
  }

  /** Closes the object, unless it is closed already. A later use then throws this message. */
  public void close(String message) {
    if (!isClosed) {
      whyClosed = message;
      close();
    }
  }

  public boolean isClosed() {
    return isClosed;
  }

  /** Native code calls this when it finds the object closed. */
  void explain() {
    if (whyClosed != null) {
      throw new IllegalStateException(whyClosed);
    }
  }
}
