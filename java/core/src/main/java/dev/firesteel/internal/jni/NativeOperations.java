package dev.firesteel.internal.jni;

/** The natives that compute with dense matrices. A new one is returned as an id. */
public final class NativeOperations {
  // The numbers of firesteel-core's Function.
  public static final int COPY = 0;
  public static final int ADD = 1;
  public static final int SUBTRACT = 2;
  public static final int MULTIPLY = 3;
  public static final int DIVIDE = 4;
  public static final int AXPY = 5;
  public static final int EXP = 6;
  public static final int LOG = 7;
  public static final int SQRT = 8;
  public static final int SIGMOID = 9;
  public static final int TANH = 10;
  public static final int RELU = 11;

  // The numbers of its Reduction.
  public static final int SUM = 0;
  public static final int NON_ZEROS = 4;
  public static final int MIN = 5;
  public static final int MAX = 6;
  public static final int ARG_MAX = 8;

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

  /** The order is 1, 2, or 0 for the greatest magnitude. */
  public static native double norm(Handle x, int order);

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
