package dev.firesteel.tests.support;

import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;

/** Runs a test's work on several threads. */
public final class Threads {
  private Threads() {}

  /** Runs {@code work} on this many new threads at once, and passes on any failure. */
  public static void inParallel(int threads, IntConsumer work) {
    CompletableFuture<?>[] all = new CompletableFuture<?>[threads];
    for (int thread = 0; thread < threads; thread++) {
      int index = thread;
      all[thread] =
          CompletableFuture.runAsync(() -> work.accept(index), task -> new Thread(task).start());
    }
    CompletableFuture.allOf(all).join();
  }
}
