package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import dev.firesteel.Lu;
import dev.firesteel.MatrixScope;
import dev.firesteel.Precision;
import dev.firesteel.ProductPrecision;
import dev.firesteel.Qr;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Svd;
import java.io.IOException;
import java.util.Locale;
import java.util.function.Supplier;

/** Factorizations and products in lower precisions on resident matrices, against PyTorch. */
@SuppressWarnings("try")
final class AlgebraBenchmark {
  private static final double TARGET = 0.95;
  private static final double ROUND_SECONDS = 0.1;

  private final ComputeContext context = ComputeContext.shared();
  private final PythonPeers python;

  private AlgebraBenchmark(PythonPeers python) {
    this.python = python;
  }

  static void run() throws IOException {
    try (PythonPeers python = new PythonPeers("resident.py", 1);
        MatrixScope scope = ComputeContext.shared().scope()) {
      Timing.header("Work", "Firesteel", "PyTorch", "Times as fast", "Error");
      new AlgebraBenchmark(python).products(8192 / Benchmarks.SHRINK);
      new AlgebraBenchmark(python).factorizations(4096 / Benchmarks.SHRINK);
    }
  }

  private void factorizations(int order) throws IOException {
    ResidentMatrix a = context.zeros(order, order, Precision.F64).fillNormal(1, 0, 1);
    Lu lu = a.lu();
    compare("LU", a::lu, a, "lu", error(a.gatherRows(lu.permutation()), lu.l().multiply(lu.u())));
    Qr qr = a.qr();
    compare("QR", a::qr, a, "qr", error(a, qr.q().multiply(qr.r())));
    Svd svd = a.svd();
    ResidentMatrix scaled = svd.u().multiplyElements(svd.values().transpose());
    compare("SVD", a::svd, a, "svd", error(a, scaled.multiply(svd.v().transpose())));
  }

  private void products(int order) throws IOException {
    ResidentMatrix a = context.zeros(order, order, Precision.F32).fillNormal(1, 0, 1);
    ResidentMatrix b = a.copy().fillNormal(2, 0, 1);
    ResidentMatrix full = a.multiply(b);
    Supplier<ResidentMatrix> tf32 = () -> a.multiply(b, ProductPrecision.TF32);
    Supplier<ResidentMatrix> bf16 = () -> a.multiply(b, ProductPrecision.BF16);
    compare("TF32 product", tf32::get, a, "tf32", error(full, tf32.get()));
    compare("bf16 product, both from floats", bf16::get, a, "autocast", error(full, bf16.get()));
    compare(
        "bf16 product, PyTorch's stored as bf16", bf16::get, a, "bf16", error(full, bf16.get()));
  }

  private static double error(ResidentMatrix expected, ResidentMatrix found) {
    return found.subtract(expected).normL2() / expected.normL2();
  }

  /** Takes turns with the peer, so that both meet the same clocks. */
  private void compare(String name, Runnable work, ResidentMatrix a, String kind, double error)
      throws IOException {
    Runnable scoped =
        () -> {
          try (MatrixScope results = context.scope()) {
            work.run();
          }
        };
    int calls = (int) Math.ceil(ROUND_SECONDS / Timing.queued(1, scoped, a));
    String type = a.precision() == Precision.F32 ? "float32" : "float64";
    double[][] times = new double[2][calls > 1 ? 5 : 1];
    for (int round = 0; round < times[0].length; round++) {
      times[0][round] = Timing.queued(calls, scoped, a);
      times[1][round] = python.time("PyTorch", kind + " " + type + " " + calls + " " + a.rows());
    }
    double ours = Timing.median(times[0]);
    double theirs = Timing.median(times[1]);
    Timing.row(
        String.format(Locale.ROOT, "%s, order %,d", name, a.rows()),
        Timing.show(ours),
        Timing.show(theirs),
        Timing.atLeast(theirs / ours, TARGET),
        String.format(Locale.ROOT, "%.0e", error));
  }
}
