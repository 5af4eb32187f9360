package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.robustness.AddressSpace.wideRows;
import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.Precision;
import dev.firesteel.Stats.Activity;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Threads;
import java.util.Arrays;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Work that fits under {@code hostMemoryLimit} alone, but not together. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class TurnsTest {
  private static final LogisticTrainer TRAINER =
      new LogisticTrainer().withRegParam(1e-3).withTol(0).withMaxIter(4);
  private static final long SOLVER = solverBytes();
  private static final long LIMIT = SOLVER * 19 / 10;

  private final ComputeContext context = Checks.on(Backend.CPU).hostMemoryLimit(LIMIT).build();
  private final TrainingSet set = wideRows(context, 1 << 15);

  /** What the statistics show of one fit. */
  private static long solverBytes() {
    try (ComputeContext roomy = Checks.on(Backend.CPU).build()) {
      TrainingSet rows = wideRows(roomy, 1 << 15);
      AtomicLong during = new AtomicLong();
      TRAINER.withProgressListener((i, value) -> during.set(roomy.stats().hostBytes())).fit(rows);
      return during.get() - roomy.stats().hostBytes();
    }
  }

  private static <T> CompletableFuture<T> start(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
  }

  /** Runs something in the middle of a fit, on its thread. */
  private void duringAFit(Runnable action) {
    TRAINER
        .withProgressListener(
            (iteration, objective) -> {
              if (iteration == 1) {
                action.run();
              }
            })
        .fit(set);
  }

  /** Starts work, and returns once it has asked whether it may wait, or has ended. */
  private static <T> CompletableFuture<T> startWaiting(Supplier<T> work) {
    CompletableFuture<T> result = new CompletableFuture<>();
    CountingThread thread = new CountingThread(() -> result.completeAsync(work, Runnable::run));
    thread.start();
    while (thread.glances.get() < 3 && !result.isDone()) {
      LockSupport.parkNanos(1_000_000);
    }
    return result;
  }

  /** A waiting thread looks at its interrupt again and again. */
  private static final class CountingThread extends Thread {
    final AtomicInteger glances = new AtomicInteger();

    CountingThread(Runnable work) {
      super(work);
    }

    @Override
    public boolean isInterrupted() {
      glances.incrementAndGet();
      return super.isInterrupted();
    }
  }

  @AfterEach
  void nothingIsStillHeld() {
    assertEquals(context.stats().residentHostBytes(), context.stats().hostBytes());
    context.close();
  }

  @Test
  void fourFitsRunOneAtATimeAndAgree() {
    assertTrue(SOLVER > 10 * 8 << 15, "a solver holds many vectors");
    LogisticModel alone = TRAINER.fit(set);
    AtomicInteger listening = new AtomicInteger();
    LogisticTrainer watched =
        TRAINER.withProgressListener(
            (iteration, objective) -> {
              assertEquals(1, listening.incrementAndGet());
              assertTrue(context.stats().hostBytes() <= LIMIT);
              LockSupport.parkNanos(2_000_000);
              listening.decrementAndGet();
            });
    Threads.inParallel(4, thread -> assertEquals(alone, watched.fit(set)));
    assertEquals(0, context.stats().count(Activity.COLLECTION));
  }

  @Test
  void aWaitingFitCanBeCancelledOrInterrupted() {
    duringAFit(
        () -> {
          AtomicBoolean isCancelled = new AtomicBoolean();
          CompletableFuture<Thread> thread = new CompletableFuture<>();
          CompletableFuture<?> cancelled =
              startWaiting(() -> TRAINER.withCancellation(isCancelled::get).fit(set));
          CompletableFuture<?> interrupted =
              startWaiting(() -> thread.complete(Thread.currentThread()) ? TRAINER.fit(set) : null);
          assertFalse(cancelled.isDone() || interrupted.isDone());
          isCancelled.set(true);
          thread.join().interrupt();
          for (CompletableFuture<?> fit : Arrays.asList(cancelled, interrupted)) {
            assertInstanceOf(
                CancellationException.class,
                assertThrows(CompletionException.class, fit::join).getCause());
          }
        });
  }

  @Test
  void aMatrixAndRowsWaitForAFit() {
    int count = (int) (SOLVER / 8);
    Supplier<Long> matrix =
        () -> {
          try (var ones = context.zeros(count, 1, Precision.F64).fill(1)) {
            return (long) ones.sum();
          }
        };
    Supplier<Long> rows =
        () -> {
          try (TrainingSet more =
              TrainingSet.builder(context, 100).add(new double[count / 100 * 100]).build()) {
            return more.numRows() * 100 + count % 100;
          }
        };
    for (Supplier<Long> work : Arrays.asList(matrix, rows)) {
      CompletableFuture<CompletableFuture<Long>> waiting = new CompletableFuture<>();
      duringAFit(
          () -> {
            waiting.complete(startWaiting(work));
            assertFalse(waiting.join().isDone());
          });
      assertEquals(count, waiting.join().join());
    }
  }

  @Test
  void aFitInsideAListenerDoesNotWaitForItsOwnThread() {
    TrainingSet narrow = wideRows(context, 20);
    duringAFit(
        () -> {
          assertEquals(20, TRAINER.fit(narrow).numFeatures());
          assertContains(
              assertThrows(MemoryExhaustedException.class, () -> TRAINER.fit(set)).getMessage(),
              "the solver needs",
              "running work holds " + SOLVER);
        });
  }

  @Test
  void twoListenersDoNotWaitForEachOther() {
    // The large fit would have room beside one of these, but not beside both.
    TrainingSet smaller = wideRows(context, 1 << 14);
    Phaser bothRunning = new Phaser(2);
    AtomicInteger fitted = new AtomicInteger();
    LogisticTrainer outer =
        TRAINER.withProgressListener(
            (iteration, objective) -> {
              if (iteration == 0) {
                bothRunning.arriveAndAwaitAdvance();
                try {
                  TRAINER.fit(set);
                  fitted.incrementAndGet();
                } catch (MemoryExhaustedException e) {
                  assertContains(e.getMessage(), "running work holds");
                }
              }
            });
    CompletableFuture<?> other = start(() -> outer.fit(smaller));
    outer.fit(smaller);
    other.join();
    assertEquals(1, fitted.get());
  }

  @Test
  void predictionsThatCrowdEachOtherOutTakeTurns() {
    ChildJvm jvm = new ChildJvm().backend("cpu").options("-Dfiresteel.hostMemoryLimit=64m");
    assertContains(jvm.run(CrowdedPredictions.class), "assigned " + (32 << 18));
  }
}
