package dev.firesteel.bench;

import dev.firesteel.Axis;
import dev.firesteel.ComputeContext;
import dev.firesteel.MatrixScope;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Operations and factorizations with no GPU, against NumPy and SciPy. Each makes a new result. */
final class NumpyBenchmark {
  private static final double MOST_TIME = 1.3;
  private static final double ROUND_SECONDS = 0.1;

  /** Narrows the run to the operations whose names match. */
  private static final String ONLY = System.getProperty("only", ".*");

  private final ComputeContext context = ComputeContext.shared();
  private final PythonPeers python;

  private NumpyBenchmark(PythonPeers python) {
    this.python = python;
  }

  /** What each name of host.py is in Firesteel, for two matrices of values from 0.5 to 1.5. */
  private static Map<String, Runnable> operations(ResidentMatrix x, ResidentMatrix y) {
    ResidentMatrix row = y.rowRange(0, 1);
    ResidentMatrix mask = x.lessThan(y);
    int[] rows = new Random(1).ints(x.rows(), 0, (int) x.rows()).toArray();
    Map<String, Runnable> all = new LinkedHashMap<>();
    all.put("add", () -> x.add(y));
    all.put("add-row", () -> x.add(row));
    all.put("add-transposed", () -> x.add(y.transpose()));
    all.put("multiply-number", () -> x.multiply(3));
    all.put("divide", () -> x.divide(y));
    all.put("in-place", () -> y.inPlace().maximum(row));
    all.put("abs", x::abs);
    all.put("relu", x::relu);
    all.put("clip", () -> x.clip(0.7, 1.2));
    all.put("compare", () -> x.lessThan(y));
    all.put("where", () -> mask.where(x, y));
    all.put("sqrt", x::sqrt);
    all.put("exp", x::exp);
    all.put("log", x::log);
    all.put("tanh", x::tanh);
    all.put("sigmoid", x::sigmoid);
    all.put("pow", () -> x.pow(1.7));
    all.put("softmax", x::softmax);
    all.put("log-softmax", x::logSoftmax);
    all.put("gather", () -> x.gatherRows(rows));
    all.put("concatenate", () -> ResidentMatrix.concatenateRows(x, y));
    all.put("sum", x::sum);
    all.put("max", x::max);
    all.put("argmin", x::argmin);
    all.put("norm", x::normL2);
    all.put("dot", () -> x.dot(y));
    for (Axis axis : List.of(Axis.EACH_ROW, Axis.EACH_COLUMN)) {
      String side = axis == Axis.EACH_ROW ? "-rows" : "-columns";
      all.put("sum" + side, () -> x.sum(axis));
      all.put("max" + side, () -> x.max(axis));
      all.put("argmin" + side, () -> x.argmin(axis));
      all.put("variance" + side, () -> x.variance(axis));
      all.put("log-sum-exp" + side, () -> x.logSumExp(axis));
      all.put("cumulative-sum" + side, () -> x.cumulativeSum(axis));
    }
    all.put("top-10-rows", () -> x.topK(10, Axis.EACH_ROW));
    return all;
  }

  private static Map<String, Runnable> factorizations(ResidentMatrix x) {
    ResidentMatrix positive =
        x.gram().axpy(x.rows(), ComputeContext.shared().identity(x.rows(), x.precision()));
    ResidentMatrix column = x.columnRange(0, 1).copy();
    ResidentMatrix tall = x.columnRange(0, x.columns() / 2);
    Map<String, Runnable> all = new LinkedHashMap<>();
    all.put("lu", x::lu);
    all.put("solve", () -> x.solve(column));
    all.put("inverse", x::inverse);
    all.put("cholesky", positive::cholesky);
    all.put("qr", x::qr);
    all.put("least-squares", () -> tall.leastSquares(column));
    all.put("eigen", positive::symmetricEigen);
    all.put("svd", x::svd);
    return all;
  }

  static void run(boolean factors) throws IOException {
    try (PythonPeers python =
        new PythonPeers("host.py", Runtime.getRuntime().availableProcessors())) {
      Timing.header("Work", "Type", "Order", "Firesteel", "NumPy or SciPy", "Share of its time");
      for (int order : new int[] {1000 / Benchmarks.SHRINK, 4000 / Benchmarks.SHRINK}) {
        for (Precision precision : List.of(Precision.F64, Precision.F32)) {
          new NumpyBenchmark(python).compareAll(factors, precision, order);
        }
      }
    }
  }

  @SuppressWarnings("try")
  private void compareAll(boolean factors, Precision precision, int order) throws IOException {
    try (MatrixScope scope = context.scope()) {
      ResidentMatrix x = context.zeros(order, order, precision);
      Map<String, Runnable> all =
          factors
              ? factorizations(x.fillNormal(1, 0, 1))
              : operations(x.fillUniform(1, 0.5, 1.5), x.copy().fillUniform(2, 0.5, 1.5));
      for (Map.Entry<String, Runnable> entry : all.entrySet()) {
        String type = precision == Precision.F32 ? "float32" : "float64";
        String request = entry.getKey() + " " + type + " " + order;
        if (request.matches(ONLY)) {
          compare(
              request,
              () -> {
                try (MatrixScope results = context.scope()) {
                  entry.getValue().run();
                }
              });
        }
      }
    }
  }

  /** Takes turns with the peer, so that both meet the same neighbours. */
  private void compare(String request, Runnable work) throws IOException {
    double once = Timing.mean(1, work);
    int calls =
        once > ROUND_SECONDS ? 1 : (int) Math.ceil(ROUND_SECONDS / Timing.mean(3, work) / 2);
    double[][] times = new double[2][once > 2 ? 1 : 3];
    for (int round = 0; round < times[0].length; round++) {
      // OpenBLAS's threads spin for a while after their last call.
      Timing.settle(once > 0.005 || request.matches("(dot|norm) .*") ? 150 : 2);
      times[0][round] = once > 2 ? once : Timing.median(calls, work);
      Timing.settle(2);
      times[1][round] = python.time("NumPy", request + " " + calls);
    }
    double ours = Timing.median(times[0]);
    double theirs = Timing.median(times[1]);
    String[] words = request.split(" ");
    Timing.row(
        words[0],
        words[1],
        words[2],
        Timing.show(ours),
        Timing.show(theirs),
        Timing.atMost(ours / theirs, MOST_TIME));
  }
}
