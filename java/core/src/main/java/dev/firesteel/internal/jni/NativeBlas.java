package dev.firesteel.internal.jni;

/** The natives behind {@link dev.firesteel.Blas}. They check their own arguments. */
public final class NativeBlas {
  private NativeBlas() {}

  public static native double[] multiply(long context, int m, int n, int k, double[] a, double[] b);

  public static native float[] multiply(long context, int m, int n, int k, float[] a, float[] b);

  public static native void gemm(
      long context,
      boolean rowMajor,
      int batch,
      int m,
      int n,
      int k,
      double alpha,
      boolean transposeA,
      double[] a,
      int aOffset,
      int lda,
      int aStride,
      boolean transposeB,
      double[] b,
      int bOffset,
      int ldb,
      int bStride,
      double beta,
      double[] c,
      int cOffset,
      int ldc,
      int cStride);

  public static native void gemm(
      long context,
      boolean rowMajor,
      int batch,
      int m,
      int n,
      int k,
      float alpha,
      boolean transposeA,
      float[] a,
      int aOffset,
      int lda,
      int aStride,
      boolean transposeB,
      float[] b,
      int bOffset,
      int ldb,
      int bStride,
      float beta,
      float[] c,
      int cOffset,
      int ldc,
      int cStride);

  public static native void gemv(
      long context,
      boolean rowMajor,
      boolean transpose,
      int m,
      int n,
      double alpha,
      double[] a,
      int aOffset,
      int lda,
      double[] x,
      int xOffset,
      int incx,
      double beta,
      double[] y,
      int yOffset,
      int incy);

  public static native void gemv(
      long context,
      boolean rowMajor,
      boolean transpose,
      int m,
      int n,
      float alpha,
      float[] a,
      int aOffset,
      int lda,
      float[] x,
      int xOffset,
      int incx,
      float beta,
      float[] y,
      int yOffset,
      int incy);

  public static native double dot(
      long context, int n, double[] x, int xOffset, int incx, double[] y, int yOffset, int incy);

  public static native float dot(
      long context, int n, float[] x, int xOffset, int incx, float[] y, int yOffset, int incy);

  public static native void axpy(
      long context,
      int n,
      double alpha,
      double[] x,
      int xOffset,
      int incx,
      double[] y,
      int yOffset,
      int incy);

  public static native void axpy(
      long context,
      int n,
      float alpha,
      float[] x,
      int xOffset,
      int incx,
      float[] y,
      int yOffset,
      int incy);

  public static native void scal(
      long context, int n, double alpha, double[] x, int xOffset, int incx);

  public static native void scal(
      long context, int n, float alpha, float[] x, int xOffset, int incx);

  public static native double norm(
      long context, boolean isEuclidean, int n, double[] x, int xOffset, int incx);

  public static native double norm(
      long context, boolean isEuclidean, int n, float[] x, int xOffset, int incx);

  public static native int iamax(long context, int n, double[] x, int xOffset, int incx);

  public static native int iamax(long context, int n, float[] x, int xOffset, int incx);

  public static native void syrk(
      long context,
      boolean rowMajor,
      boolean isLower,
      boolean transpose,
      int n,
      int k,
      double alpha,
      double[] a,
      int aOffset,
      int lda,
      double beta,
      double[] c,
      int cOffset,
      int ldc);

  public static native void syrk(
      long context,
      boolean rowMajor,
      boolean isLower,
      boolean transpose,
      int n,
      int k,
      float alpha,
      float[] a,
      int aOffset,
      int lda,
      float beta,
      float[] c,
      int cOffset,
      int ldc);
}
