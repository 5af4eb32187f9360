package dev.firesteel.bench;

import static dev.firesteel.bench.Timing.show;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firesteel.ComputeContext;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** What a fresh process waits for before it has its first product. */
final class FirstCallBenchmark {
  private static final int SIDE = 2048;
  private static final int PROCESSES = 5;
  private static final int PEER_PROCESSES = 3;

  private FirstCallBenchmark() {}

  static void run() throws IOException {
    double[][] runs = new double[PROCESSES][];
    for (int run = 0; run < PROCESSES; run++) {
      List<String> command = Benchmarks.javaCommand();
      command.add(FirstCallBenchmark.class.getName());
      Process child =
          new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
      String line = new String(child.getInputStream().readAllBytes(), UTF_8).trim();
      runs[run] = Stream.of(line.split(" ")).mapToDouble(Double::parseDouble).toArray();
    }
    Problem problem = problem();
    double torch = timePeer("PyTorch", problem);
    double cupy = timePeer("CuPy", problem);
    Timing.header("First product", "Context", "Product", "Both", "PyTorch", "CuPy");
    Timing.row(
        problem,
        show(Timing.median(Arrays.stream(runs).mapToDouble(run -> run[0]).toArray())),
        show(Timing.median(Arrays.stream(runs).mapToDouble(run -> run[1]).toArray())),
        show(Timing.median(Arrays.stream(runs).mapToDouble(run -> run[0] + run[1]).toArray())),
        show(torch),
        show(cupy));
  }

  /** The fresh process. It prints the seconds to get the shared context, and then the product. */
  public static void main(String[] args) {
    Problem problem = problem();
    double context = Timing.mean(1, ComputeContext::shared);
    double product = Timing.mean(1, () -> problem.gemm(ComputeContext.shared().blas()));
    problem.check(problem.c);
    System.out.println(context + " " + product);
  }

  private static Problem problem() {
    int side = Math.max(1, SIDE / Benchmarks.SHRINK);
    return new Problem(true, side, side, side);
  }

  private static double timePeer(String peer, Problem problem) throws IOException {
    double[] times = new double[PEER_PROCESSES];
    for (int run = 0; run < times.length; run++) {
      try (PythonPeers python = new PythonPeers("peers.py", 1)) {
        times[run] = python.time(peer, problem, 0);
      }
      if (Double.isNaN(times[run])) {
        return Double.NaN;
      }
    }
    return Timing.median(times);
  }
}
