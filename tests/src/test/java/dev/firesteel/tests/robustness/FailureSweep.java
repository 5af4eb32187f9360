package dev.firesteel.tests.robustness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.CudaException;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.Stats;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.tests.robustness.FailingCuda.Failure;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.logging.Logger;

/** For a child JVM: fails each of one program's calls into CUDA in turn, in a new context. */
public final class FailureSweep {
  private static final Logger LOG = Logger.getLogger("dev.firesteel");
  private static final int MOST_FINDINGS = 10;

  private final FailingCuda cuda = new FailingCuda();
  private final SweptWork work;
  private final List<double[]> expected;

  private volatile String lastLogged;
  private volatile String step = "the first run";
  private int findings;
  private int thrown;

  private FailureSweep(SweptWork work) throws IOException {
    this.work = work;
    LOG.setFilter(
        record -> {
          lastLogged = record.getMessage();
          return false;
        });
    try (ComputeContext context = work.open(Backend.CPU);
        Trial trial = new Trial(context)) {
      if (work.runsOnCpu()) {
        work.program.accept(trial);
      }
      expected = trial.results;
    }
  }

  public static void main(String[] args) throws IOException {
    FailureSweep sweep = new FailureSweep(SweptWork.valueOf(args[0]));
    Thread watchdog = new Thread(sweep::watch);
    watchdog.setDaemon(true);
    watchdog.start();
    // The driver takes 0.4 s to start a device that no context holds.
    try (ComputeContext holder = sweep.work.open(Backend.GPU)) {
      Gpu.of(holder);
      if (sweep.work == SweptWork.LAYERS) {
        sweep.failCudnnsStart(holder);
      }
      try (ComputeContext context = sweep.work.open(Backend.GPU)) {
        sweep.runUntouched(context);
      }
      sweep.sweep(Backend.GPU, Failure.FAULT);
      sweep.sweep(sweep.work.mostForgiving, Failure.SHORTAGE);
    }
    System.exit(sweep.findings);
  }

  /** Ends a JVM that hangs, and says where. */
  private void watch() {
    for (String last = ""; !last.equals(step); ) {
      last = step;
      LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(40));
    }
    System.out.println("hung in " + step);
    Thread.getAllStackTraces()
        .forEach((thread, stack) -> System.out.println(thread + " " + List.of(stack)));
    Runtime.getRuntime().halt(MOST_FINDINGS + 1);
  }

  private void sweep(Backend backend, Failure failure) {
    long start = System.nanoTime();
    Map<String, Integer> failed = new TreeMap<>();
    thrown = 0;
    int nth = 0;
    for (String function = ""; function != null && findings < MOST_FINDINGS; ) {
      function = failOne(".*", ++nth, backend, failure);
      if (function != null) {
        failed.merge(function, 1, Integer::sum);
      }
    }
    // A stream's watcher makes calls too, so the count can step over a function that is used once.
    for (String function : cuda.functions()) {
      if (!failed.containsKey(function) && failOne(function, 1, backend, failure) != null) {
        failed.put(function, 1);
      }
    }
    int calls = failed.values().stream().mapToInt(Integer::intValue).sum();
    System.out.printf(
        "%s, %s, %s: %d calls failed, %d ended in an exception, %.1f s: %s%n",
        work, backend, failure, calls, thrown, (System.nanoTime() - start) / 1e9, failed);
  }

  /** cuDNN's handle is made once in a process, so only the first run can reach that call. */
  private void failCudnnsStart(ComputeContext holder) {
    // This loads the libraries, as arming needs.
    if (holder.describe().contains("cuDNN: ")) {
      assertEquals("cudnnCreate", failOne("cudnnCreate", 1, Backend.GPU, Failure.FAULT));
      assertTrue(lastLogged.contains("im2col"), "nothing was logged of doing without cuDNN");
    }
  }

  /** Runs the program in a new context, and returns what {@link FailingCuda#disarm} does. */
  private String failOne(String functions, int nth, Backend backend, Failure failure) {
    step = work + ", " + backend + ", " + failure + " at call " + nth + " of " + functions;
    Map<String, Long> before = cuda.live();
    RuntimeException exception = null;
    String function = "";
    try {
      try (ComputeContext context = work.open(backend)) {
        try (Trial trial = new Trial(context)) {
          lastLogged = "";
          cuda.arm(functions, nth, failure);
          try {
            work.program.accept(trial);
          } catch (RuntimeException e) {
            exception = e;
          } finally {
            function = cuda.disarm();
          }
          if (exception != null && (function == null || !isFromCuda(exception))) {
            throw exception;
          }
          trial.checkResults(expected);
          trial.checkInputs();
        }
        await("bytes held by the open context", 0L, () -> heldBytes(context));
        runUntouched(context);
      }
      await("objects alive after close", before, cuda::live);
    } catch (RuntimeException | AssertionError finding) {
      findings++;
      System.out.println("FINDING: " + step + ", " + function + ", which threw " + exception);
      finding.printStackTrace(System.out);
    }
    thrown += exception == null ? 0 : 1;
    return function;
  }

  private void runUntouched(ComputeContext context) {
    try (Trial trial = new Trial(context)) {
      work.program.accept(trial);
      trial.checkResults(expected);
    } catch (RuntimeException | AssertionError e) {
      throw new AssertionError("a run in which no call was made to fail went wrong", e);
    }
  }

  private static boolean isFromCuda(RuntimeException exception) {
    Throwable cause = exception instanceof CompletionException ? exception.getCause() : exception;
    return cause instanceof CudaException || cause instanceof MemoryExhaustedException;
  }

  private static long heldBytes(ComputeContext context) {
    context.releasePooledMemory();
    Stats stats = context.stats();
    return stats.deviceBytes() + stats.residentHostBytes();
  }

  /** A stream's watcher may let go of things a moment after the call. */
  private static <T> void await(String what, T expected, Supplier<T> actual) {
    for (int tries = 0; !expected.equals(actual.get()); tries++) {
      if (tries == 1000) {
        throw new AssertionError(what + ": " + actual.get() + ", not " + expected);
      }
      LockSupport.parkNanos(1_000_000);
    }
  }
}
