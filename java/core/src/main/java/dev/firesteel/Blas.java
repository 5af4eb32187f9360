package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.NativeBlas;
import java.lang.ref.Reference;

/**
 * Dense linear algebra on Java arrays, in full precision. Get one from {@link
 * ComputeContext#blas()}.
 *
 * <p>The arguments mean what they do in CBLAS, with an offset after each array:
 *
 * <ul>
 *   <li>A leading dimension is the step between stored rows ({@link Layout#ROW_MAJOR}) or columns.
 *       It is at least their length, and at least 1. Padding is neither used nor changed.
 *   <li>An increment is the step between a vector's elements, and is not 0. With a negative one the
 *       vector runs backwards, ending at the offset.
 *   <li>Where beta is 0 the output's old values are ignored, and where alpha is 0 the inputs are,
 *       NaNs included.
 *   <li>The output may be in the same array as an input, but may share no element with it.
 * </ul>
 *
 * <p>Bad arguments throw {@link NullPointerException} or {@link IllegalArgumentException} and leave
 * the output untouched. A closed context throws {@link IllegalStateException}, and any other
 * failure a {@link FiresteelException}. Each call returns once its result is complete.
 */
public final class Blas {
  private final ComputeContext context;

  Blas(ComputeContext context) {
    this.context = context;
  }

  /**
   * Multiplies two packed row-major matrices into a new array. The JVM zeroes that array first, on
   * one thread, so for large products {@code gemm} into an existing array is faster.
   *
   * @param m rows of A
   * @param n columns of B
   * @param k columns of A and rows of B
   * @param a exactly m * k elements
   * @param b exactly k * n elements
   * @return the m x n product, row-major
   */
  public double[] multiply(int m, int n, int k, double[] a, double[] b) {
    try {
      return NativeBlas.multiply(context.handle(), m, n, k, a, b);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Multiplies two packed row-major matrices into a new array. The JVM zeroes that array first, on
   * one thread, so for large products {@code gemm} into an existing array is faster.
   *
   * @param m rows of A
   * @param n columns of B
   * @param k columns of A and rows of B
   * @param a exactly m * k elements
   * @param b exactly k * n elements
   * @return the m x n product, row-major
   */
  public float[] multiply(int m, int n, int k, float[] a, float[] b) {
    try {
      return NativeBlas.multiply(context.handle(), m, n, k, a, b);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Computes C = alpha op(A) op(B) + beta C.
   *
   * @param layout how all three matrices are stored
   * @param transposeA whether op(A) is A's transpose
   * @param transposeB whether op(B) is B's transpose
   * @param m rows of op(A) and C
   * @param n columns of op(B) and C
   * @param k columns of op(A) and rows of op(B)
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param b holds B
   * @param bOffset the index of B's first element
   * @param ldb B's leading dimension
   * @param beta scales the old C
   * @param c holds C
   * @param cOffset the index of C's first element
   * @param ldc C's leading dimension
   */
  public void gemm(
      Layout layout,
      Transpose transposeA,
      Transpose transposeB,
      int m,
      int n,
      int k,
      double alpha,
      double[] a,
      int aOffset,
      int lda,
      double[] b,
      int bOffset,
      int ldb,
      double beta,
      double[] c,
      int cOffset,
      int ldc) {
    gemmStridedBatched(
        layout,
        transposeA,
        transposeB,
        m,
        n,
        k,
        alpha,
        a,
        aOffset,
        lda,
        0,
        b,
        bOffset,
        ldb,
        0,
        beta,
        c,
        cOffset,
        ldc,
        0,
        1);
  }

  /**
   * Computes C = alpha op(A) op(B) + beta C.
   *
   * @param layout how all three matrices are stored
   * @param transposeA whether op(A) is A's transpose
   * @param transposeB whether op(B) is B's transpose
   * @param m rows of op(A) and C
   * @param n columns of op(B) and C
   * @param k columns of op(A) and rows of op(B)
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param b holds B
   * @param bOffset the index of B's first element
   * @param ldb B's leading dimension
   * @param beta scales the old C
   * @param c holds C
   * @param cOffset the index of C's first element
   * @param ldc C's leading dimension
   */
  public void gemm(
      Layout layout,
      Transpose transposeA,
      Transpose transposeB,
      int m,
      int n,
      int k,
      float alpha,
      float[] a,
      int aOffset,
      int lda,
      float[] b,
      int bOffset,
      int ldb,
      float beta,
      float[] c,
      int cOffset,
      int ldc) {
    gemmStridedBatched(
        layout,
        transposeA,
        transposeB,
        m,
        n,
        k,
        alpha,
        a,
        aOffset,
        lda,
        0,
        b,
        bOffset,
        ldb,
        0,
        beta,
        c,
        cOffset,
        ldc,
        0,
        1);
  }

  /**
   * Computes C = alpha op(A) op(B) + beta C for each of a batch of equally spaced matrices.
   *
   * @param layout how all three matrices are stored
   * @param transposeA whether op(A) is A's transpose
   * @param transposeB whether op(B) is B's transpose
   * @param m rows of op(A) and C
   * @param n columns of op(B) and C
   * @param k columns of op(A) and rows of op(B)
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param aStride the step from one A to the next; 0 uses the same one throughout
   * @param b holds B
   * @param bOffset the index of B's first element
   * @param ldb B's leading dimension
   * @param bStride the step from one B to the next; 0 uses the same one throughout
   * @param beta scales the old C
   * @param c holds C
   * @param cOffset the index of C's first element
   * @param ldc C's leading dimension
   * @param cStride the step from one C to the next; no two may overlap
   * @param batchCount the number of products
   */
  public void gemmStridedBatched(
      Layout layout,
      Transpose transposeA,
      Transpose transposeB,
      int m,
      int n,
      int k,
      double alpha,
      double[] a,
      int aOffset,
      int lda,
      int aStride,
      double[] b,
      int bOffset,
      int ldb,
      int bStride,
      double beta,
      double[] c,
      int cOffset,
      int ldc,
      int cStride,
      int batchCount) {
    try {
      NativeBlas.gemm(
          context.handle(),
          isRowMajor(layout),
          batchCount,
          m,
          n,
          k,
          alpha,
          Transpose.isYes(transposeA, "transposeA"),
          a,
          aOffset,
          lda,
          aStride,
          Transpose.isYes(transposeB, "transposeB"),
          b,
          bOffset,
          ldb,
          bStride,
          beta,
          c,
          cOffset,
          ldc,
          cStride);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Computes C = alpha op(A) op(B) + beta C for each of a batch of equally spaced matrices.
   *
   * @param layout how all three matrices are stored
   * @param transposeA whether op(A) is A's transpose
   * @param transposeB whether op(B) is B's transpose
   * @param m rows of op(A) and C
   * @param n columns of op(B) and C
   * @param k columns of op(A) and rows of op(B)
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param aStride the step from one A to the next; 0 uses the same one throughout
   * @param b holds B
   * @param bOffset the index of B's first element
   * @param ldb B's leading dimension
   * @param bStride the step from one B to the next; 0 uses the same one throughout
   * @param beta scales the old C
   * @param c holds C
   * @param cOffset the index of C's first element
   * @param ldc C's leading dimension
   * @param cStride the step from one C to the next; no two may overlap
   * @param batchCount the number of products
   */
  public void gemmStridedBatched(
      Layout layout,
      Transpose transposeA,
      Transpose transposeB,
      int m,
      int n,
      int k,
      float alpha,
      float[] a,
      int aOffset,
      int lda,
      int aStride,
      float[] b,
      int bOffset,
      int ldb,
      int bStride,
      float beta,
      float[] c,
      int cOffset,
      int ldc,
      int cStride,
      int batchCount) {
    try {
      NativeBlas.gemm(
          context.handle(),
          isRowMajor(layout),
          batchCount,
          m,
          n,
          k,
          alpha,
          Transpose.isYes(transposeA, "transposeA"),
          a,
          aOffset,
          lda,
          aStride,
          Transpose.isYes(transposeB, "transposeB"),
          b,
          bOffset,
          ldb,
          bStride,
          beta,
          c,
          cOffset,
          ldc,
          cStride);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Computes y = alpha op(A) x + beta y. As in reference BLAS, y is left alone if m or n is 0.
   *
   * @param layout how A is stored
   * @param transpose whether op(A) is A's transpose
   * @param m rows of A, before any transpose
   * @param n columns of A, before any transpose
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @param beta scales the old y
   * @param y holds y
   * @param yOffset the lowest index of y
   * @param incy y's increment
   */
  public void gemv(
      Layout layout,
      Transpose transpose,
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
      int incy) {
    try {
      NativeBlas.gemv(
          context.handle(),
          isRowMajor(layout),
          Transpose.isYes(transpose, "transpose"),
          m,
          n,
          alpha,
          a,
          aOffset,
          lda,
          x,
          xOffset,
          incx,
          beta,
          y,
          yOffset,
          incy);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Computes y = alpha op(A) x + beta y. As in reference BLAS, y is left alone if m or n is 0.
   *
   * @param layout how A is stored
   * @param transpose whether op(A) is A's transpose
   * @param m rows of A, before any transpose
   * @param n columns of A, before any transpose
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @param beta scales the old y
   * @param y holds y
   * @param yOffset the lowest index of y
   * @param incy y's increment
   */
  public void gemv(
      Layout layout,
      Transpose transpose,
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
      int incy) {
    try {
      NativeBlas.gemv(
          context.handle(),
          isRowMajor(layout),
          Transpose.isYes(transpose, "transpose"),
          m,
          n,
          alpha,
          a,
          aOffset,
          lda,
          x,
          xOffset,
          incx,
          beta,
          y,
          yOffset,
          incy);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Computes the dot product of two vectors.
   *
   * @param n the length of each
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @param y holds y
   * @param yOffset the lowest index of y
   * @param incy y's increment
   * @return the sum of their elements' products; 0 if n is 0
   */
  public double dot(int n, double[] x, int xOffset, int incx, double[] y, int yOffset, int incy) {
    try {
      return NativeBlas.dot(context.handle(), n, x, xOffset, incx, y, yOffset, incy);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Computes the dot product of two vectors.
   *
   * @param n the length of each
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @param y holds y
   * @param yOffset the lowest index of y
   * @param incy y's increment
   * @return the sum of their elements' products; 0 if n is 0
   */
  public float dot(int n, float[] x, int xOffset, int incx, float[] y, int yOffset, int incy) {
    try {
      return NativeBlas.dot(context.handle(), n, x, xOffset, incx, y, yOffset, incy);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Adds a multiple of x to y. The two may be the very same vector.
   *
   * @param n the length of each
   * @param alpha the factor
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @param y holds y
   * @param yOffset the lowest index of y
   * @param incy y's increment
   */
  public void axpy(
      int n, double alpha, double[] x, int xOffset, int incx, double[] y, int yOffset, int incy) {
    try {
      NativeBlas.axpy(context.handle(), n, alpha, x, xOffset, incx, y, yOffset, incy);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Adds a multiple of x to y. The two may be the very same vector.
   *
   * @param n the length of each
   * @param alpha the factor
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @param y holds y
   * @param yOffset the lowest index of y
   * @param incy y's increment
   */
  public void axpy(
      int n, float alpha, float[] x, int xOffset, int incx, float[] y, int yOffset, int incy) {
    try {
      NativeBlas.axpy(context.handle(), n, alpha, x, xOffset, incx, y, yOffset, incy);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Multiplies x by a number, in place. As in reference BLAS, 0 times a NaN is NaN.
   *
   * @param n the length
   * @param alpha the factor
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   */
  public void scal(int n, double alpha, double[] x, int xOffset, int incx) {
    try {
      NativeBlas.scal(context.handle(), n, alpha, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Multiplies x by a number, in place. As in reference BLAS, 0 times a NaN is NaN.
   *
   * @param n the length
   * @param alpha the factor
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   */
  public void scal(int n, float alpha, float[] x, int xOffset, int incx) {
    try {
      NativeBlas.scal(context.handle(), n, alpha, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Takes the Euclidean norm. Squares that would overflow or vanish do no harm.
   *
   * @param n the length
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @return the root of the sum of the squares
   */
  public double nrm2(int n, double[] x, int xOffset, int incx) {
    try {
      return NativeBlas.norm(context.handle(), true, n, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Takes the Euclidean norm. Squares that would overflow or vanish do no harm.
   *
   * @param n the length
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @return the root of the sum of the squares
   */
  public float nrm2(int n, float[] x, int xOffset, int incx) {
    try {
      return (float) NativeBlas.norm(context.handle(), true, n, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Takes the 1-norm.
   *
   * @param n the length
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @return the sum of the magnitudes
   */
  public double asum(int n, double[] x, int xOffset, int incx) {
    try {
      return NativeBlas.norm(context.handle(), false, n, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Takes the 1-norm.
   *
   * @param n the length
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @return the sum of the magnitudes
   */
  public float asum(int n, float[] x, int xOffset, int incx) {
    try {
      return (float) NativeBlas.norm(context.handle(), false, n, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Finds the first NaN, or else the first element of the greatest magnitude.
   *
   * @param n the length
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @return the element's index in the vector, from 0; -1 if n is 0
   */
  public int iamax(int n, double[] x, int xOffset, int incx) {
    try {
      return NativeBlas.iamax(context.handle(), n, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Finds the first NaN, or else the first element of the greatest magnitude.
   *
   * @param n the length
   * @param x holds x
   * @param xOffset the lowest index of x
   * @param incx x's increment
   * @return the element's index in the vector, from 0; -1 if n is 0
   */
  public int iamax(int n, float[] x, int xOffset, int incx) {
    try {
      return NativeBlas.iamax(context.handle(), n, x, xOffset, incx);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Replaces one triangle of C with that of alpha op(A) op(A)<sup>T</sup> + beta C, and leaves the
   * rest. No element of the whole of C may be one of A.
   *
   * @param layout how both matrices are stored
   * @param triangle the part of C to write
   * @param transpose whether op transposes A
   * @param n rows of op(A), and the order of C
   * @param k columns of op(A)
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param beta scales the old C
   * @param c holds C
   * @param cOffset the index of C's first element
   * @param ldc C's leading dimension
   */
  public void syrk(
      Layout layout,
      Triangle triangle,
      Transpose transpose,
      int n,
      int k,
      double alpha,
      double[] a,
      int aOffset,
      int lda,
      double beta,
      double[] c,
      int cOffset,
      int ldc) {
    try {
      NativeBlas.syrk(
          context.handle(),
          isRowMajor(layout),
          Triangle.isLower(triangle),
          Transpose.isYes(transpose, "transpose"),
          n,
          k,
          alpha,
          a,
          aOffset,
          lda,
          beta,
          c,
          cOffset,
          ldc);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  /**
   * Replaces one triangle of C with that of alpha op(A) op(A)<sup>T</sup> + beta C, and leaves the
   * rest. No element of the whole of C may be one of A.
   *
   * @param layout how both matrices are stored
   * @param triangle the part of C to write
   * @param transpose whether op transposes A
   * @param n rows of op(A), and the order of C
   * @param k columns of op(A)
   * @param alpha scales the product
   * @param a holds A
   * @param aOffset the index of A's first element
   * @param lda A's leading dimension
   * @param beta scales the old C
   * @param c holds C
   * @param cOffset the index of C's first element
   * @param ldc C's leading dimension
   */
  public void syrk(
      Layout layout,
      Triangle triangle,
      Transpose transpose,
      int n,
      int k,
      float alpha,
      float[] a,
      int aOffset,
      int lda,
      float beta,
      float[] c,
      int cOffset,
      int ldc) {
    try {
      NativeBlas.syrk(
          context.handle(),
          isRowMajor(layout),
          Triangle.isLower(triangle),
          Transpose.isYes(transpose, "transpose"),
          n,
          k,
          alpha,
          a,
          aOffset,
          lda,
          beta,
          c,
          cOffset,
          ldc);
    } finally {
      Reference.reachabilityFence(context);
    }
  }

  private static boolean isRowMajor(Layout layout) {
    return notNull(layout, "layout") == Layout.ROW_MAJOR;
  }
}
