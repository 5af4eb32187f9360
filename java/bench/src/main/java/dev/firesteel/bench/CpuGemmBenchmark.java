package dev.firesteel.bench;

import static dev.firesteel.bench.Timing.show;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.ludovic.netlib.blas.BLAS;
import java.io.IOException;
import java.util.stream.IntStream;

/** The CPU back end against OpenBLAS with as many threads, and against Spark's own BLAS. */
final class CpuGemmBenchmark {
  private static final int SIZE = 2048;
  private static final int ROUNDS = 5;
  private static final int CALLS = 3;

  private CpuGemmBenchmark() {}

  static void run() throws IOException {
    BLAS netlib = BLAS.getInstance();
    String netlibName = "netlib " + netlib.getClass().getSimpleName();
    Problem[] problems = {
      new Problem(true, SIZE, SIZE, SIZE), new Problem(false, SIZE, SIZE, SIZE)
    };
    double[] netlibTimes = {timeNetlib(netlib, problems[0]), timeNetlib(netlib, problems[1])};

    Timing.header(
        "Product", "Threads", "Firesteel", "OpenBLAS", "Speed against OpenBLAS", netlibName);
    for (int threads :
        IntStream.of(1, Runtime.getRuntime().availableProcessors()).distinct().toArray()) {
      try (ComputeContext context = ComputeContext.builder().threads(threads).build();
          PythonPeers python = new PythonPeers("peers.py", threads)) {
        for (int i = 0; i < problems.length; i++) {
          compare(context.blas(), python, problems[i], threads, netlibTimes[i]);
        }
      }
    }
    Pins.report();
  }

  /** The two take turns, so that a noisy neighbour slows both. */
  private static void compare(
      Blas blas, PythonPeers python, Problem problem, int threads, double netlib)
      throws IOException {
    double[] ourRounds = new double[ROUNDS];
    double[] theirRounds = new double[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      ourRounds[round] = problem.time(CALLS, () -> problem.gemm(blas));
      theirRounds[round] = python.time("OpenBLAS", problem, CALLS);
      // OpenBLAS's threads spin for a good while after a call.
      Timing.settle(200);
    }
    double ours = Timing.median(ourRounds);
    double theirs = Timing.median(theirRounds);
    Timing.row(
        problem,
        threads,
        show(ours),
        show(theirs),
        Timing.atLeast(theirs / ours, 0.9),
        show(netlib));
  }

  /** One call, since it takes seconds, once smaller ones have had its loops compiled. */
  private static double timeNetlib(BLAS netlib, Problem problem) {
    Problem small = new Problem(problem.isDouble, 256, 256, 256);
    small.time(50, () -> netlibGemm(netlib, small));
    double seconds = Timing.mean(1, () -> netlibGemm(netlib, problem));
    problem.check(problem.c);
    return seconds;
  }

  /** netlib is column-major, so it computes the transpose of C. */
  private static void netlibGemm(BLAS netlib, Problem p) {
    int n = p.n;
    if (p.isDouble) {
      netlib.dgemm(
          "N", "N", n, n, n, 1, (double[]) p.b, n, (double[]) p.a, n, 0, (double[]) p.c, n);
    } else {
      netlib.sgemm("N", "N", n, n, n, 1, (float[]) p.b, n, (float[]) p.a, n, 0, (float[]) p.c, n);
    }
  }
}
