package dev.firesteel.internal.jni;

/**
 * The natives that compute with dense matrices. A new matrix is returned as an id. Functions,
 * reductions, norms and axes are ordinals of {@link NativeEnums}.
 */
public final class NativeOperations {
  private NativeOperations() {}

  /** An input that is null is its scalar. With no output, the result is a new matrix. */
  public static native long map(
      int function, Handle x, double xScalar, Handle y, double yScalar, double alpha, Handle out);

  public static native long softmax(Handle x, boolean inPlace);

  public static native long copy(Handle x, boolean isF32);

  public static native void fillUniform(Handle out, long seed, double low, double high);

  public static native void fillNormal(Handle out, long seed, double mean, double deviation);

  public static native long reduce(Handle x, int reduction, int axis);

  public static native long mean(Handle x, int axis);

  public static native double total(Handle x, int reduction);

  public static native double dot(Handle x, Handle y);

  public static native double norm(Handle x, int norm);

  public static native long multiply(Handle a, Handle b);

  public static native void gemm(double alpha, Handle a, Handle b, double beta, Handle c);

  public static native void gemv(double alpha, Handle a, Handle x, double beta, Handle y);

  public static native void gemmStrided(
      long count,
      double alpha,
      boolean turnsA,
      Handle a,
      boolean turnsB,
      Handle b,
      double beta,
      Handle c);

  /** Takes each product's A, B and C in turn. */
  public static native void gemmEach(double alpha, Handle[] triples, double beta);

  public static native void syrk(boolean isLower, double alpha, Handle a, double beta, Handle c);

  public static native long gram(Handle a);

  public static native long solveTriangular(Handle a, boolean isLower, Handle b);

  public static native long cholesky(Handle a);

  public static native long solveCholesky(Handle a, Handle b);

  /** Returns the values and the vectors. */
  public static native long[] symmetricEigen(Handle a);
}
