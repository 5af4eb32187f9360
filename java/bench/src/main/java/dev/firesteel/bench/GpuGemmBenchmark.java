package dev.firesteel.bench;

import static dev.firesteel.bench.Timing.show;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import java.io.IOException;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Products of host arrays on one GPU, against the other ways to do that. */
final class GpuGemmBenchmark {
  private static final int CALLS = 15;
  private static final int PEER_CALLS = 5;

  private GpuGemmBenchmark() {}

  static void run() throws IOException {
    try (ComputeContext context = ComputeContext.builder().devices(0).build();
        PythonPeers python = new PythonPeers("peers.py", 1)) {
      NativePeers.load();
      Timing.header(
          "Product of arrays",
          "Firesteel",
          "Plain",
          "cublasXt",
          "PyTorch",
          "CuPy",
          "Times the best peer",
          "`multiply`");
      compare(context.blas(), python, new Problem(true, 4096, 4096, 4096), 4.5);
      compare(context.blas(), python, new Problem(true, 8192, 8192, 8192), 6);
      compare(context.blas(), python, new Problem(false, 8192, 8192, 8192), 4.5);
      compare(context.blas(), python, new Problem(false, 898_790, 256, 128), 4);
      Pins.report();
      double mebibytes = context.stats().pageLockedBytes() / 0x1p20;
      System.out.println("Page-locked memory, in MiB: " + Timing.atMost(mebibytes, 256));
    }
  }

  private static void compare(Blas blas, PythonPeers python, Problem p, double target)
      throws IOException {
    double ours = p.time(CALLS, () -> p.gemm(blas));
    p.check(p.multiply(blas));
    double allocating = Timing.median(PEER_CALLS, () -> p.multiply(blas));
    double plain =
        p.time(PEER_CALLS, () -> NativePeers.plainGemm(p.isDouble, p.m, p.n, p.k, p.a, p.b, p.c));
    double xt = IntStream.of(1024, 4096).mapToDouble(block -> timeXt(p, block)).min().orElseThrow();
    double torch = python.time("PyTorch", p, PEER_CALLS);
    double cupy = python.time("CuPy", p, PEER_CALLS);
    double best =
        DoubleStream.of(plain, xt, torch, cupy).filter(Double::isFinite).min().orElseThrow();
    Timing.row(
        p,
        show(ours),
        show(plain),
        show(xt),
        show(torch),
        show(cupy),
        Timing.atLeast(best / ours, target),
        show(allocating));
  }

  private static double timeXt(Problem p, int block) {
    return p.time(3, () -> NativePeers.xtGemm(block, p.isDouble, p.m, p.n, p.k, p.a, p.b, p.c));
  }
}
