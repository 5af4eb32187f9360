package dev.firesteel.internal.netlib;

import dev.firesteel.ComputeContext;
import dev.firesteel.MatrixScope;
import dev.firesteel.cuda.Gpu;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * Decides who computes each call of one routine.
 *
 * <p>Firesteel beats Java code from a modest size on, and a native library only with a GPU. It
 * starts in the background, and calls stay where they were until it is ready, unless one would take
 * longer than the start. Both sides are timed, and a size at which Firesteel keeps losing is given
 * back.
 */
final class Routine {
  private static final boolean TAKES_ALL = Redirection.mode().equals("always");
  private static final double LONGEST_START_SECONDS = 2;

  // Work is counted in the operations of a product that takes as long. These rates are for a
  // second.
  private static final double JAVA_RATE = 5e9;
  private static final double NATIVE_RATE = 3e10 * Runtime.getRuntime().availableProcessors();

  /**
   * A native library that is slower than this is the reference one, which is no faster than Java.
   */
  private static final double SLOWEST_TUNED_RATE = 8e9;

  /** A shorter call says nothing of that, since a tuned library is slow on small matrices too. */
  private static final double TELLING_SECONDS = 0.1;

  private static final int MOST_LOSSES = 2;

  private final String name;
  private final int leastBesideNative;
  private final Consumer<ComputeContext> rehearsal;

  private volatile int leastOrder;

  /** The existing implementation's latest rate, or 0 before its first timed call. */
  private volatile double rate;

  private volatile boolean isUntuned;
  private volatile int losses;
  private CompletableFuture<ComputeContext> start;
  private boolean hasGpu;

  /** The orders are the least that are worth taking. The rehearsal loads what a GPU needs. */
  Routine(
      String name, int leastBesideJava, int leastBesideNative, Consumer<ComputeContext> rehearsal) {
    this.name = name;
    this.leastBesideNative = leastBesideNative;
    this.rehearsal = rehearsal;
    leastOrder = TAKES_ALL ? 1 : leastBesideJava;
  }

  /** Whether a call whose shortest side is this long is worth a closer look. */
  boolean mayTake(int order) {
    return order >= leastOrder;
  }

  /**
   * Firesteel's side returns false, and has written nothing, if the other must take the call after
   * all.
   */
  Call call(int order, double work, Predicate<ComputeContext> ours) {
    return (isJava, existing) -> {
      ComputeContext context = contextFor(order, work, isJava);
      long begin = System.nanoTime();
      if (context != null && ours.test(context)) {
        review(order, work / secondsSince(begin));
        return;
      }
      begin = System.nanoTime();
      existing.run();
      // A call that Firesteel declined may well have ended early.
      if (context == null) {
        double seconds = secondsSince(begin);
        rate = work / seconds;
        isUntuned = seconds > TELLING_SECONDS ? rate < SLOWEST_TUNED_RATE : isUntuned;
      }
    };
  }

  private static double secondsSince(long nanos) {
    return (System.nanoTime() - nanos + 1) / 1e9;
  }

  /** Returns null to leave the call where it was. */
  private ComputeContext contextFor(int order, double work, boolean isJava) {
    double expected = rate > 0 ? rate : isJava ? JAVA_RATE : NATIVE_RATE;
    boolean isSlow = TAKES_ALL || isJava || isUntuned;
    if (!isSlow && order < leastBesideNative) {
      return null;
    }
    boolean waits = TAKES_ALL || work / expected > LONGEST_START_SECONDS;
    ComputeContext context = waits ? started().join() : started().getNow(null);
    return isSlow || hasGpu ? context : null;
  }

  private void review(int order, double ownRate) {
    losses = ownRate < rate && !TAKES_ALL ? losses + 1 : 0;
    if (losses > MOST_LOSSES) {
      losses = 0;
      leastOrder = Math.max(leastOrder, order + order / 4 + 1);
    }
  }

  private synchronized CompletableFuture<ComputeContext> started() {
    if (start == null) {
      start =
          CompletableFuture.supplyAsync(
              this::prepare,
              work -> {
                Thread thread = new Thread(work, "firesteel-netlib");
                thread.setDaemon(true);
                thread.start();
              });
    }
    return start;
  }

  /** Returns null if Firesteel cannot run here. */
  @SuppressWarnings("try")
  private ComputeContext prepare() {
    try (MatrixScope scope = ComputeContext.shared().scope()) {
      hasGpu = Gpu.count(ComputeContext.shared()) > 0;
      if (hasGpu) {
        rehearsal.accept(ComputeContext.shared());
      }
      return ComputeContext.shared();
    } catch (RuntimeException e) {
      leastOrder = Integer.MAX_VALUE;
      System.getLogger("dev.firesteel")
          .log(
              System.Logger.Level.WARNING,
              "Firesteel leaves " + name + " to netlib, because " + e.getMessage());
      return null;
    }
  }

  /** One call whose arguments are sound. */
  interface Call {
    /**
     * The runnable is the same call of the existing implementation, which may be written in Java.
     */
    void run(boolean isJava, Runnable existing);
  }
}
