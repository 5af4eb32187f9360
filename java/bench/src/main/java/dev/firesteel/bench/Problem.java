package dev.firesteel.bench;

import static dev.firesteel.Layout.ROW_MAJOR;
import static dev.firesteel.Transpose.NO;

import dev.firesteel.Blas;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** A row-major product of random {@code double[]} or {@code float[]} matrices, and its check. */
final class Problem {
  final boolean isDouble;
  final int m;
  final int n;
  final int k;
  final Object a;
  final Object b;
  final Object c;

  /** A random vector r, and A B r. Comparing C r with it tests every element of C. */
  private final double[] probe;

  private final double[] expected;

  Problem(boolean isDouble, int m, int n, int k) {
    this.isDouble = isDouble;
    this.m = m;
    this.n = n;
    this.k = k;
    SplittableRandom random = new SplittableRandom(1);
    a = fill(random, m * k);
    b = fill(random, k * n);
    c = isDouble ? new double[m * n] : new float[m * n];
    probe = random.doubles(n, -1, 1).toArray();
    expected = times(a, m, times(b, k, probe));
  }

  void gemm(Blas blas) {
    if (isDouble) {
      blas.gemm(
          ROW_MAJOR,
          NO,
          NO,
          m,
          n,
          k,
          1,
          (double[]) a,
          0,
          k,
          (double[]) b,
          0,
          n,
          0,
          (double[]) c,
          0,
          n);
    } else {
      blas.gemm(
          ROW_MAJOR,
          NO,
          NO,
          m,
          n,
          k,
          1,
          (float[]) a,
          0,
          k,
          (float[]) b,
          0,
          n,
          0,
          (float[]) c,
          0,
          n);
    }
  }

  Object multiply(Blas blas) {
    return isDouble
        ? blas.multiply(m, n, k, (double[]) a, (double[]) b)
        : blas.multiply(m, n, k, (float[]) a, (float[]) b);
  }

  /** The median time of work that writes C, after a warm-up, with the timed result checked. */
  double time(int calls, Runnable work) {
    work.run();
    poison();
    double seconds = Timing.median(calls, work);
    check(c);
    return seconds;
  }

  void poison() {
    if (isDouble) {
      Arrays.fill((double[]) c, Double.NaN);
    } else {
      Arrays.fill((float[]) c, Float.NaN);
    }
  }

  /** Fails on a wrong result, or one of less than full precision. */
  void check(Object result) {
    double[] actual = times(result, m, probe);
    double tolerance =
        200 * (isDouble ? Math.ulp(1.0) : Math.ulp(1f)) * Math.sqrt((double) n * k) / 3;
    for (int row = 0; row < m; row++) {
      if (!(Math.abs(actual[row] - expected[row]) <= tolerance)) {
        throw new AssertionError(
            this + ", row " + row + ": " + actual[row] + " is not " + expected[row]);
      }
    }
  }

  @Override
  public String toString() {
    String shape =
        m == n && n == k ? n + " cubed" : "(" + m + " x " + k + ")(" + k + " x " + n + ")";
    return (isDouble ? "f64 " : "f32 ") + shape;
  }

  private Object fill(SplittableRandom random, int length) {
    if (isDouble) {
      return random.doubles(length, -1, 1).toArray();
    }
    float[] values = new float[length];
    for (int i = 0; i < length; i++) {
      values[i] = (float) random.nextDouble(-1, 1);
    }
    return values;
  }

  private static double[] times(Object matrix, int rows, double[] vector) {
    return IntStream.range(0, rows)
        .parallel()
        .mapToDouble(row -> dot(matrix, row, vector))
        .toArray();
  }

  private static double dot(Object matrix, int row, double[] vector) {
    double sum = 0;
    for (int col = 0, at = row * vector.length; col < vector.length; col++, at++) {
      sum +=
          vector[col]
              * (matrix instanceof double[] ? ((double[]) matrix)[at] : ((float[]) matrix)[at]);
    }
    return sum;
  }
}
