package dev.firesteel.internal.jni;

/**
 * The natives that compute with dense matrices. A new matrix is returned as an id. Functions,
 * reductions, norms and axes are ordinals of {@link NativeEnums}.
 */
public final class NativeOperations {
  private NativeOperations() {}

  /** An input that is null is its scalar. With no output, the result is a new matrix. */
  public static native long map(
      int function,
      Handle x,
      double xScalar,
      Handle y,
      double yScalar,
      Handle z,
      double zScalar,
      Handle out);

  public static native long softmax(Handle x, boolean takesLogs, boolean inPlace);

  public static native long diagonal(Handle x);

  public static native long gatherRows(Handle x, long[] indices);

  public static native long concatenate(Handle[] parts, boolean joinsColumns);

  /** Returns the values and their indices. */
  public static native long[] topK(Handle x, long count, int axis);

  /** The result is F64. */
  public static native long variance(Handle x, int axis, int correction);

  public static native long logSumExp(Handle x, int axis);

  public static native long cumulativeSum(Handle x, int axis);

  public static native long copy(Handle x, boolean isF32);

  public static native void fillUniform(Handle out, long seed, double low, double high);

  public static native void fillNormal(Handle out, long seed, double mean, double deviation);

  public static native long reduce(Handle x, int reduction, int axis);

  public static native long mean(Handle x, int axis);

  public static native double total(Handle x, int reduction);

  public static native double dot(Handle x, Handle y);

  public static native double norm(Handle x, int norm);

  /** A negative precision is the context's. */
  public static native long multiply(Handle a, Handle b, int precision);

  public static native void gemm(
      double alpha, Handle a, Handle b, double beta, Handle c, int precision);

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
}
