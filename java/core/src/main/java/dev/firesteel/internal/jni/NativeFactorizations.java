package dev.firesteel.internal.jni;

/**
 * The natives that factor dense matrices, and solve with them. New matrices are returned as ids.
 */
public final class NativeFactorizations {
  private NativeFactorizations() {}

  public static native long solveTriangular(Handle a, boolean isLower, Handle b);

  public static native long cholesky(Handle a);

  public static native long solveCholesky(Handle a, Handle b);

  /** Returns the values and the vectors. */
  public static native long[] symmetricEigen(Handle a);

  /** Returns Q and R. */
  public static native long[] qr(Handle a);

  /** Returns U, the values and V. */
  public static native long[] svd(Handle a);

  public static native long[] leadingSvd(Handle a, long count, int iterations, long seed);

  public static native long leastSquares(Handle a, Handle b);

  /** Returns the parts that later calls take. The second is the permutation of the rows. */
  public static native long[] lu(Handle a);

  public static native long solve(Handle a, Handle b);

  public static native long solveLu(Handle[] parts, Handle b);

  public static native long inverse(Handle[] parts);

  public static native long triangle(Handle[] parts, boolean isLower);

  /** Returns the bits of the logarithm of the magnitude, and the sign. */
  public static native long[] determinant(Handle[] parts);
}
