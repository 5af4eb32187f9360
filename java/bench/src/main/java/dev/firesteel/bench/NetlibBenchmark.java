package dev.firesteel.bench;

import dev.ludovic.netlib.blas.BLAS;
import dev.ludovic.netlib.blas.JavaBLAS;
import dev.ludovic.netlib.blas.NativeBLAS;
import dev.ludovic.netlib.lapack.JavaLAPACK;
import dev.ludovic.netlib.lapack.LAPACK;
import dev.ludovic.netlib.lapack.NativeLAPACK;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.netlib.util.intW;

/** Calls of every size through the provider, by turns with the implementation behind it. */
final class NetlibBenchmark {
  private static final double ROUND_SECONDS = 0.02;

  /** A routine stops growing once the existing implementation takes this long. */
  private static final double LONGEST_SECONDS = 0.25;

  private static final List<String> ROUTINES =
      List.of("ddot", "dgemv", "dgemm", "dsyrk", "dgesv", "dgetri", "dpotrf", "dsyev", "dgesdd");

  private final int n;
  private final double[] positive;
  private final double[] out;
  private final double[] second;
  private final double[] third;
  private final double[] work;
  private final int[] indices;
  private final intW info = new intW(0);

  private NetlibBenchmark(int order) {
    n = order;
    Random random = new Random(1);
    positive = random.doubles(n * n).toArray();
    IntStream.range(0, n).forEach(at -> positive[at * (n + 1)] += n);
    out = positive.clone();
    second = positive.clone();
    third = positive.clone();
    work = new double[4 * n * n + 80 * n];
    indices = IntStream.rangeClosed(1, 8 * n).toArray();
  }

  private static <T> T nativeOr(Supplier<T> library, T java) {
    try {
      return library.get();
    } catch (RuntimeException absent) {
      return java;
    }
  }

  static void run() {
    BLAS blas = NetlibBenchmark.<BLAS>nativeOr(NativeBLAS::getInstance, JavaBLAS.getInstance());
    LAPACK lapack =
        NetlibBenchmark.<LAPACK>nativeOr(NativeLAPACK::getInstance, JavaLAPACK.getInstance());
    Timing.header(
        "Routine", "Order", "Provider", blas.getClass().getSimpleName(), "Share of its time");
    for (String routine : ROUTINES) {
      // Otherwise the first order would time the JIT compiler.
      Timing.mean(
          100_000, new NetlibBenchmark(4).call(routine, BLAS.getInstance(), LAPACK.getInstance()));
      double seconds = 0;
      for (int order = 4; order <= 4096 && seconds < LONGEST_SECONDS; order *= order < 64 ? 4 : 2) {
        NetlibBenchmark problem = new NetlibBenchmark(order);
        seconds =
            compare(
                routine,
                order,
                problem.call(routine, BLAS.getInstance(), LAPACK.getInstance()),
                problem.call(routine, blas, lapack));
      }
    }
  }

  private static double compare(String routine, int order, Runnable ours, Runnable theirs) {
    double once = Timing.mean(1, theirs);
    int calls = once > ROUND_SECONDS ? 1 : (int) Math.ceil(ROUND_SECONDS / Timing.mean(3, theirs));
    double[][] times = new double[2][once > 4 * ROUND_SECONDS ? 3 : 9];
    for (int round = 0; round < times[0].length; round++) {
      times[0][round] = Timing.mean(calls, ours);
      times[1][round] = Timing.mean(calls, theirs);
    }
    double[] medians = {Timing.median(times[0]), Timing.median(times[1])};
    Timing.row(
        routine,
        order,
        Timing.show(medians[0]),
        Timing.show(medians[1]),
        Timing.atMost(medians[0] / medians[1], 1.1));
    return medians[1];
  }

  private double[] fresh() {
    System.arraycopy(positive, 0, out, 0, out.length);
    return out;
  }

  private Runnable call(String routine, BLAS blas, LAPACK lapack) {
    switch (routine) {
      case "ddot":
        return () -> out[0] = blas.ddot(n, positive, 1, second, 1);
      case "dgemv":
        return () -> blas.dgemv("N", n, n, 1, positive, n, second, 1, 0, out, 1);
      case "dgemm":
        return () -> blas.dgemm("N", "N", n, n, n, 1, positive, n, second, n, 0, out, n);
      case "dsyrk":
        return () -> blas.dsyrk("L", "N", n, n, 1, positive, n, 0, out, n);
      case "dgesv":
        return () -> lapack.dgesv(n, 1, fresh(), n, indices, Arrays.copyOf(second, n), n, info);
      case "dgetri":
        return () -> lapack.dgetri(n, fresh(), n, indices, work, work.length, info);
      case "dpotrf":
        return () -> lapack.dpotrf("L", n, fresh(), n, info);
      case "dsyev":
        return () -> lapack.dsyev("V", "L", n, fresh(), n, second, work, work.length, info);
      default:
        return () ->
            lapack.dgesdd(
                "S",
                n,
                n,
                fresh(),
                n,
                new double[n],
                second,
                n,
                third,
                n,
                work,
                work.length,
                indices,
                info);
    }
  }
}
