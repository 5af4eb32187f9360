package dev.firesteel.tests.robustness.fuzz;

import dev.firesteel.ComputeContext;
import dev.firesteel.Lease;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/** The random choices of one call. What it makes shares a context, a precision and sizes. */
final class Draw {
  private static final int[] SIDES = {0, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 9, 17, 33};
  private static final double[] EXTREMES = {
    Double.NaN,
    Double.POSITIVE_INFINITY,
    Double.NEGATIVE_INFINITY,
    Double.MAX_VALUE,
    -Double.MAX_VALUE,
    Double.MIN_VALUE,
    Float.MAX_VALUE,
    Float.MIN_VALUE,
    1e155,
    1e-170,
    0x1p20,
    0x1p31,
    -0.0,
    -1,
    0.5
  };
  private static final int MOST_VALUES = 1 << 17;

  final SplittableRandom random;
  final Stock stock;
  final ComputeContext context;
  final Precision precision;

  /** Sides for arrays. */
  final int m;

  final int n;
  final int k;

  /** Sides for matrices. One may be vast, which an empty matrix allows. */
  final long rows;

  final long columns;
  final long depth;

  /** From a short list, since a GPU compiles kernels for each. */
  final int features;

  Draw(SplittableRandom random, Stock stock) {
    this.random = random;
    this.stock = stock;
    context = oneOf(stock.contexts());
    precision = oneOf(List.of(Precision.values()));
    int scale = oneIn(60) ? 9 : 1;
    m = side() * scale;
    n = side() * scale;
    k = side() * scale;
    boolean isVast = (m == 0 || n == 0) && oneIn(3);
    rows = isVast && m > 0 ? vastSide() : m;
    columns = isVast && n > 0 ? vastSide() : n;
    depth = isVast ? 0 : k;
    features = oneOf(List.of(1, 3, 8));
  }

  boolean oneIn(int odds) {
    return random.nextInt(odds) == 0;
  }

  /** Both ends are included. */
  int between(int least, int most) {
    return random.nextInt(least, most + 1);
  }

  <T> T oneOf(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  int side() {
    return SIDES[random.nextInt(SIDES.length)];
  }

  private long vastSide() {
    return oneOf(List.of((1L << 31) - 1, 1L << 31, 1L << 32, 1L << 56));
  }

  double extreme() {
    return EXTREMES[random.nextInt(EXTREMES.length)];
  }

  /** Whole numbers, and now and then some extreme ones among them. */
  double[] values(int length) {
    double[] values = wholeNumbers(length, -4, 4);
    if (oneIn(12)) {
      double extreme = extreme();
      int odds = between(1, 9);
      Arrays.setAll(values, at -> oneIn(odds) ? extreme : values[at]);
    }
    return values;
  }

  double[] wholeNumbers(int length, int least, int most) {
    double[] values = new double[length];
    Arrays.setAll(values, at -> between(least, most));
    return values;
  }

  int[] indices(int length, long bound) {
    int[] indices = new int[length];
    Arrays.setAll(indices, at -> (int) random.nextLong(Math.min(bound, Integer.MAX_VALUE)));
    return indices;
  }

  /** Row pointers, columns and values. Sometimes columns repeat, or are out of order. */
  List<Object> sparseRows(int count, long width) {
    int[] pointers = new int[count + 1];
    int[] entries = new int[4 * count];
    boolean isTidy = !oneIn(4);
    for (int row = 0; row < count; row++) {
      int[] own = indices(width == 0 ? 0 : between(0, 4), width);
      own = isTidy ? Arrays.stream(own).sorted().distinct().toArray() : own;
      System.arraycopy(own, 0, entries, pointers[row], own.length);
      pointers[row + 1] = pointers[row] + own.length;
    }
    return List.of(pointers, Arrays.copyOf(entries, pointers[count]), values(pointers[count]));
  }

  /** Often a view, and sometimes leased. */
  ResidentMatrix matrix(long height, long width) {
    if ((double) height * width > MOST_VALUES) {
      return stock.keep(context.zeros(height, width, precision));
    }
    switch (Math.max(height, width) > MOST_VALUES ? -1 : random.nextInt(8)) {
      case 0:
        return stock.keep(matrix(width, height).transpose());
      case 1:
        return stock.keep(matrix(height + 2, width).rowRange(1, height + 1));
      case 2:
        return stock.keep(matrix(height, width + 3).columnRange(1, width + 1));
      default:
        return packed(height, width, values((int) (height * width)));
    }
  }

  ResidentMatrix packed(long height, long width, double[] values) {
    ResidentMatrix matrix = stock.keep(context.matrix(height, width, values, precision));
    if (oneIn(40)) {
      Lease.Access access = oneOf(List.of(Lease.Access.values()));
      stock.keep(oneIn(2) ? matrix.leaseOnHost(access) : matrix.leaseOnDevice(access));
    }
    return matrix;
  }

  ResidentMatrix positiveDefinite(int order) {
    double[] values = values(order * order);
    for (int at = 0; at < values.length; at += order + 1) {
      values[at] += 5 * order;
    }
    return packed(order, order, values);
  }

  ResidentSparseMatrix sparse(long height, long width) {
    if (height > MOST_VALUES) {
      return stock.keep(matrix(height, 0).toSparse());
    } else if (width <= MOST_VALUES && oneIn(3)) {
      return stock.keep(sparse(width, height).transpose());
    }
    List<Object> csr = sparseRows((int) height, width);
    return stock.keep(
        stock
            .keep(ResidentSparseMatrix.builder(context, width, precision))
            .addRows((int[]) csr.get(0), (int[]) csr.get(1), (double[]) csr.get(2))
            .build());
  }

  <T> T make(Class<T> type) {
    return type.cast(Makers.make(type, this));
  }
}
