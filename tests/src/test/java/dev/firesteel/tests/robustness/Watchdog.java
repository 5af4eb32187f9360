package dev.firesteel.tests.robustness;

import java.time.Duration;

/** For a child JVM: ends it with a dump of its threads if it fails, or stops making progress. */
final class Watchdog {
  private static final Duration PATIENCE = Duration.ofSeconds(90);
  private static volatile long lastProgress;

  private Watchdog() {}

  static void start() {
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          System.err.print(thread.getName() + " failed: ");
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
    noteProgress();
    startDaemon("watchdog", Watchdog::watch);
  }

  static void startDaemon(String name, Runnable work) {
    Thread thread = new Thread(work, name);
    thread.setDaemon(true);
    thread.start();
  }

  /** Returns the nanoseconds since the last time. */
  static long noteProgress() {
    long before = lastProgress;
    lastProgress = System.nanoTime();
    return lastProgress - before;
  }

  static void sleep(long millis) {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  private static void watch() {
    while (System.nanoTime() - lastProgress < PATIENCE.toNanos()) {
      sleep(500);
    }
    Thread.getAllStackTraces()
        .forEach(
            (thread, frames) -> {
              System.err.println(thread.getName() + ", " + thread.getState());
              for (StackTraceElement frame : frames) {
                System.err.println("\tat " + frame);
              }
            });
    throw new AssertionError("hung: no progress in " + PATIENCE.toSeconds() + " s");
  }
}
