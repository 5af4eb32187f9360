package dev.firesteel.tests.support;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.firesteel.Blas;
import dev.firesteel.Layout;
import dev.firesteel.Precision;
import dev.firesteel.Transpose;
import java.util.Arrays;
import java.util.Random;

/**
 * The arguments of one gemm, and its answer by a naive loop.
 *
 * <p>Elements are small whole numbers, so any order of summing is exact in both precisions. Every
 * other place in the arrays holds a value that would show if it were read or overwritten.
 */
public final class Gemm {
  public static final double C_PADDING = -777;

  public Layout layout = Layout.ROW_MAJOR;
  public Transpose transposeA = Transpose.NO;
  public Transpose transposeB = Transpose.NO;
  public int m;
  public int n;
  public int k;
  public int batch = 1;
  public double alpha = 1;
  public double beta;
  public Matrix a;
  public Matrix b;
  public Matrix c;

  /** One matrix argument. */
  public static final class Matrix {
    public double[] array;
    public int offset;
    public int ld;
    public int stride;
    private boolean byRows;

    public int index(int member, int row, int col) {
      return offset + member * stride + (byRows ? row * ld + col : col * ld + row);
    }
  }

  public Gemm(int m, int n, int k) {
    this.m = m;
    this.n = n;
    this.k = k;
  }

  /** Packed row-major operands. */
  public static Gemm packed(int m, int n, int k) {
    return new Gemm(m, n, k).fill(new Random(m + 31L * n + 961L * k), 0);
  }

  /** Random layout, transposes, scalars, offsets and padding. */
  public static Gemm random(Random random, int m, int n, int k, int batch) {
    Gemm gemm = new Gemm(m, n, k);
    gemm.batch = batch;
    gemm.layout = Layout.values()[random.nextInt(2)];
    gemm.transposeA = Transpose.values()[random.nextInt(2)];
    gemm.transposeB = Transpose.values()[random.nextInt(2)];
    gemm.alpha = new double[] {1, 1, -2, 0.5}[random.nextInt(4)];
    gemm.beta = new double[] {0, 0, 1, -3}[random.nextInt(4)];
    return gemm.fill(random, random.nextInt(3) * 4);
  }

  /** As {@link #random}, with random sides too. */
  public static Gemm upTo(Random random, int most, int batch) {
    return random(random, size(random, most), size(random, most), size(random, most), batch);
  }

  /** From 1 to {@code most}, with small sizes as likely as large ones. */
  public static int size(Random random, int most) {
    return (int) Math.pow(most + 1, random.nextDouble());
  }

  /** Makes the arrays, with up to {@code slack} unused places in each gap. */
  public Gemm fill(Random random, int slack) {
    boolean rowMajor = layout == Layout.ROW_MAJOR;
    a = matrix(random, slack, rowMajor == (transposeA == Transpose.NO), m, k, Double.NaN);
    b = matrix(random, slack, rowMajor == (transposeB == Transpose.NO), k, n, Double.NaN);
    c = matrix(random, slack, rowMajor, m, n, C_PADDING);
    return this;
  }

  private Matrix matrix(
      Random random, int slack, boolean byRows, int rows, int cols, double unused) {
    Matrix matrix = new Matrix();
    matrix.byRows = byRows;
    matrix.offset = random.nextInt(slack + 1);
    matrix.ld = Math.max(1, byRows ? cols : rows) + random.nextInt(slack + 1);
    matrix.stride = (byRows ? rows : cols) * matrix.ld + random.nextInt(slack + 1);
    boolean isEmpty = batch == 0 || rows == 0 || cols == 0;
    // The array ends with the last element, so that reading whole padded lines would overrun it.
    matrix.array =
        new double[isEmpty ? matrix.offset : matrix.index(batch - 1, rows - 1, cols - 1) + 1];
    Arrays.fill(matrix.array, unused);
    for (int member = 0; member < batch; member++) {
      for (int i = 0; i < rows * cols; i++) {
        matrix.array[matrix.index(member, i / cols, i % cols)] = random.nextInt(7) - 3;
      }
    }
    return matrix;
  }

  public void run(Blas blas, Precision precision) {
    if (precision == Precision.F32) {
      Floats.asFloats(
          floats -> run(blas, floats.apply(a.array), floats.apply(b.array), floats.apply(c.array)));
    } else if (batch == 1) {
      blas.gemm(
          layout,
          transposeA,
          transposeB,
          m,
          n,
          k,
          alpha,
          a.array,
          a.offset,
          a.ld,
          b.array,
          b.offset,
          b.ld,
          beta,
          c.array,
          c.offset,
          c.ld);
    } else {
      blas.gemmStridedBatched(
          layout,
          transposeA,
          transposeB,
          m,
          n,
          k,
          alpha,
          a.array,
          a.offset,
          a.ld,
          a.stride,
          b.array,
          b.offset,
          b.ld,
          b.stride,
          beta,
          c.array,
          c.offset,
          c.ld,
          c.stride,
          batch);
    }
  }

  private void run(Blas blas, float[] fa, float[] fb, float[] fc) {
    if (batch == 1) {
      blas.gemm(
          layout,
          transposeA,
          transposeB,
          m,
          n,
          k,
          (float) alpha,
          fa,
          a.offset,
          a.ld,
          fb,
          b.offset,
          b.ld,
          (float) beta,
          fc,
          c.offset,
          c.ld);
    } else {
      blas.gemmStridedBatched(
          layout,
          transposeA,
          transposeB,
          m,
          n,
          k,
          (float) alpha,
          fa,
          a.offset,
          a.ld,
          a.stride,
          fb,
          b.offset,
          b.ld,
          b.stride,
          (float) beta,
          fc,
          c.offset,
          c.ld,
          c.stride,
          batch);
    }
  }

  /** What the whole of C's array should hold after {@link #run}. */
  public double[] expected() {
    double[] expected = c.array.clone();
    double[][] right = new double[k][n];
    for (int member = 0; member < batch; member++) {
      for (int i = 0; i < k * n; i++) {
        right[i / n][i % n] = b.array[b.index(member, i / n, i % n)];
      }
      for (int row = 0; row < m; row++) {
        double[] sums = rowOfProduct(member, row, right);
        for (int col = 0; col < n; col++) {
          int at = c.index(member, row, col);
          expected[at] =
              (alpha == 0 ? 0 : alpha * sums[col]) + (beta == 0 ? 0 : beta * expected[at]);
        }
      }
    }
    return expected;
  }

  private double[] rowOfProduct(int member, int row, double[][] right) {
    double[] sums = new double[n];
    for (int term = 0; term < k; term++) {
      double left = a.array[a.index(member, row, term)];
      double[] line = right[term];
      for (int col = 0; col < n; col++) {
        sums[col] += left * line[col];
      }
    }
    return sums;
  }

  public void verify(Blas blas, Precision precision) {
    double[] expected = expected();
    run(blas, precision);
    // A delta of 0 lets 0 equal -0.
    assertArrayEquals(expected, c.array, 0, () -> precision + " " + this);
  }

  @Override
  public String toString() {
    return String.format(
        "%d x (%d, %d, %d) %s %s %s, alpha %s, beta %s, ld %d %d %d",
        batch, m, n, k, layout, transposeA, transposeB, alpha, beta, a.ld, b.ld, c.ld);
  }
}
