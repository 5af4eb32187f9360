package dev.firesteel.cuda;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * The downloads to arrays that come before a point in a stream. A host thread finishes each, so the
 * GPU can reach the point before they are done. Immutable.
 */
final class Downloads {
  static final Downloads NONE = new Downloads(List.of());

  private final List<Download> all;

  private Downloads(List<Download> all) {
    this.all = all;
  }

  static Downloads of(Object array, CompletableFuture<?> done) {
    Download download = new Download(array, done);
    done.whenComplete((result, failure) -> download.array = null);
    return new Downloads(List.of(download));
  }

  /**
   * These downloads and the others, less those that have succeeded or whose failure a wait has
   * thrown.
   */
  Downloads and(Downloads others) {
    Set<Download> both = new LinkedHashSet<>(all);
    both.addAll(others.all);
    both.removeIf(Download::isSettled);
    return new Downloads(List.copyOf(both));
  }

  Downloads unsettled() {
    return all.isEmpty() ? this : and(NONE);
  }

  boolean areOver() {
    return all.stream().allMatch(it -> it.done.isDone());
  }

  /** Whether all have succeeded. Once they are over, it throws what one failed with. */
  boolean areDone() {
    boolean areOver = areOver();
    if (areOver) {
      await();
    }
    return areOver;
  }

  void await() {
    all.forEach(Download::await);
  }

  void awaitThoseTo(Object array) {
    all.stream().filter(it -> it.array == array).forEach(Download::await);
  }

  private static final class Download {
    /** The array is null once the download is over. */
    volatile Object array;

    final CompletableFuture<?> done;

    private volatile boolean isReported;

    Download(Object array, CompletableFuture<?> done) {
      this.array = array;
      this.done = done;
    }

    boolean isSettled() {
      return isReported || done.isDone() && !done.isCompletedExceptionally();
    }

    void await() {
      try {
        done.join();
      } catch (CompletionException failure) {
        isReported = true;
        throw failure.getCause() instanceof RuntimeException
            ? (RuntimeException) failure.getCause()
            : failure;
      }
    }
  }
}
