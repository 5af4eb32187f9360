package dev.firesteel.bench;

import static dev.firesteel.bench.Timing.show;

import dev.firesteel.Backend;
import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** {@code auto} against the faster of the two back ends that it chooses between. */
final class AutoGemmBenchmark {
  private static final int[] SIZES = {
    8, 16, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096, 8192
  };
  private static final int ROUNDS = 21;
  private static final double ROUND_SECONDS = 0.01;
  private static final double WARM_UP_SECONDS = 0.1;

  /** A side that takes this long over one call is timed in one round only. */
  private static final double SLOW_SECONDS = 0.1;

  private AutoGemmBenchmark() {}

  static void run() {
    ComputeContext auto = ComputeContext.shared();
    List<Blas> sides = new ArrayList<>(List.of(auto.blas(), open(Backend.CPU)));
    auto.describe();
    if (auto.stats().deviceCalls().length > 0) {
      sides.add(open(Backend.GPU));
    }
    // The steady state is what is measured, so let `auto` start its GPU first.
    new Problem(true, 2048, 2048, 2048).gemm(auto.blas());

    Timing.header("Product", "auto", "cpu", "gpu", "auto over the faster");
    for (boolean isDouble : new boolean[] {true, false}) {
      for (int size : SIZES) {
        Problem problem = new Problem(isDouble, size, size, size);
        double[] times = timeInTurns(problem, sides);
        double gpu = times.length > 2 ? times[2] : Double.NaN;
        double faster = Arrays.stream(times).skip(1).min().orElseThrow();
        Timing.row(
            problem,
            show(times[0]),
            show(times[1]),
            show(gpu),
            Timing.atMost(times[0] / faster, 1.25));
      }
    }
    Pins.report();
  }

  private static Blas open(Backend backend) {
    return ComputeContext.builder().backend(backend).build().blas();
  }

  /** Each round is a mean, so that the calls which {@code auto} spends on trials count. */
  private static double[] timeInTurns(Problem problem, List<Blas> sides) {
    double[] estimates = sides.stream().mapToDouble(blas -> warmUp(problem, blas)).toArray();
    double[][] rounds = new double[sides.size()][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      for (int side = 0; side < sides.size(); side++) {
        Blas blas = sides.get(side);
        if (round > 0 && rounds[side][0] > SLOW_SECONDS) {
          rounds[side][round] = rounds[side][0];
        } else {
          Timing.settle(3);
          rounds[side][round] =
              Timing.mean(
                  (int) Math.ceil(ROUND_SECONDS / estimates[side]), () -> problem.gemm(blas));
        }
      }
    }
    return Arrays.stream(rounds).mapToDouble(Timing::median).toArray();
  }

  /** Checks the result, and returns the time of the quickest call. */
  private static double warmUp(Problem problem, Blas blas) {
    problem.poison();
    double quickest = Double.POSITIVE_INFINITY;
    for (double spent = 0; spent < WARM_UP_SECONDS; spent += quickest) {
      quickest = Math.min(quickest, Timing.mean(1, () -> problem.gemm(blas)));
    }
    problem.check(problem.c);
    return quickest;
  }
}
