package dev.firesteel;

import dev.firesteel.internal.jni.NativeFactorizations;

/** The factorizations and solvers of a {@link ResidentMatrix}. */
abstract class Factorizations extends Reductions {
  private static final int POWER_ITERATIONS = 4;

  Factorizations() {}

  /**
   * Solves A X = B, where A is one triangle of this square matrix. As in BLAS, a zero on the
   * diagonal gives infinities or NaN.
   *
   * @param triangle the only part that is read
   * @param b the right sides, as columns
   * @return a new matrix X
   */
  public ResidentMatrix solveTriangular(Triangle triangle, ResidentMatrix b) {
    return result(
        NativeFactorizations.solveTriangular(
            handle(), Triangle.isLower(triangle), ResidentMatrix.handle(b, "b")));
  }

  /**
   * Factors this symmetric matrix, of which only the lower triangle is read. This waits to learn
   * whether it could. To solve with the factor, call {@link #solveTriangular} on it and then on its
   * transpose.
   *
   * @return a new lower triangular L, for which L L<sup>T</sup> is this matrix
   * @throws IllegalArgumentException if the matrix is not positive definite, or not finite
   */
  public ResidentMatrix cholesky() {
    return result(NativeFactorizations.cholesky(handle()));
  }

  /**
   * Solves A X = B through this A's {@link #cholesky} factor.
   *
   * @param b the right sides, as columns
   * @return a new matrix X
   * @throws IllegalArgumentException if the matrix is not positive definite, or not finite
   */
  public ResidentMatrix solveCholesky(ResidentMatrix b) {
    return result(NativeFactorizations.solveCholesky(handle(), ResidentMatrix.handle(b, "b")));
  }

  /**
   * Decomposes this symmetric matrix, of which only the lower triangle is read, and waits for that.
   *
   * @return the eigenvalues and eigenvectors, which the caller should close
   * @throws IllegalArgumentException if the matrix is not finite
   * @throws ArithmeticException if the iteration does not converge
   */
  public SymmetricEigen symmetricEigen() {
    ResidentMatrix[] parts = results(NativeFactorizations.symmetricEigen(handle()));
    return new SymmetricEigen(parts[0], parts[1]);
  }

  /**
   * Factors this square matrix with partial pivoting, and waits for that. A matrix counts as
   * singular if rounding its elements could make it so. Rows and columns of very different sizes do
   * no harm.
   *
   * @return the factorization, which the caller should close
   * @throws IllegalArgumentException if the matrix is not square, not finite, or singular
   */
  public Lu lu() {
    return new Lu(results(NativeFactorizations.lu(handle())));
  }

  /**
   * Solves A X = B through this A's {@link #lu} factors.
   *
   * @param b the right sides, as columns, which must be finite
   * @return a new matrix X
   * @throws IllegalArgumentException if the matrix is not square, not finite, or singular
   */
  public ResidentMatrix solve(ResidentMatrix b) {
    return result(NativeFactorizations.solve(handle(), ResidentMatrix.handle(b, "b")));
  }

  /**
   * Inverts this matrix. To apply the inverse, {@link #solve} is quicker and more accurate.
   *
   * @return a new matrix
   * @throws IllegalArgumentException if the matrix is not square, not finite, or singular
   */
  public ResidentMatrix inverse() {
    try (Lu factors = lu()) {
      return factors.inverse();
    }
  }

  /**
   * Measures the determinant, which itself soon overflows. {@link Lu#determinantSign} has its sign.
   *
   * @return the natural logarithm of its magnitude
   * @throws IllegalArgumentException if the matrix is not square, not finite, or singular
   */
  public double logDeterminant() {
    try (Lu factors = lu()) {
      return factors.logDeterminant();
    }
  }

  /**
   * Minimises the length of each column of A X - B, for an A of any shape and rank. Of several such
   * solutions it gives the shortest. Columns count as dependent if they are so to within rounding,
   * whatever their units. In a wide matrix, the same holds for the rows. Floats are solved in
   * double precision.
   *
   * @param b the right sides, as columns
   * @return a new matrix X
   * @throws IllegalArgumentException if either matrix is not finite
   * @throws ArithmeticException if the iteration does not converge
   */
  public ResidentMatrix leastSquares(ResidentMatrix b) {
    return result(NativeFactorizations.leastSquares(handle(), ResidentMatrix.handle(b, "b")));
  }

  /**
   * Computes the thin QR factorization of a matrix of any shape and rank, and waits for that.
   *
   * @return the factors, which the caller should close
   * @throws IllegalArgumentException if the matrix is not finite
   */
  public Qr qr() {
    ResidentMatrix[] parts = results(NativeFactorizations.qr(handle()));
    return new Qr(parts[0], parts[1]);
  }

  /**
   * Computes the thin singular value decomposition, and waits for that.
   *
   * @return as many values and vectors as the shorter side is long, which the caller should close
   * @throws IllegalArgumentException if the matrix is not finite
   * @throws ArithmeticException if the iteration does not converge
   */
  public Svd svd() {
    return new Svd(results(NativeFactorizations.svd(handle())));
  }

  /**
   * Approximates the leading singular values and vectors, with 4 power iterations and a fixed seed.
   * See {@link #svd(long, int, long)}.
   *
   * @param k how many to find, at most the shorter side
   * @return those, which the caller should close
   * @throws IllegalArgumentException if the matrix is not finite
   * @throws ArithmeticException if the iteration does not converge
   */
  public Svd svd(long k) {
    return svd(k, POWER_ITERATIONS, 0);
  }

  /**
   * Approximates the leading singular values and vectors from 2 k + 10 random directions.
   *
   * <p>No matrix of rank k is nearer to this one, in the spectral norm, than singular value k + 1.
   * The result's expected distance is at most that value times 1 + (2 + &radic;n)<sup>1 / (2 q +
   * 1)</sup>, where n is the shorter side and q the iterations. If n is at most 4 k + 20, the
   * result is exact.
   *
   * @param k how many to find, at most the shorter side
   * @param iterations from 0 to 1000; each reads the matrix twice, and sharpens the result
   * @param seed chooses the directions
   * @return those, which the caller should close
   * @throws IllegalArgumentException if the matrix is not finite
   * @throws ArithmeticException if the iteration does not converge
   */
  public Svd svd(long k, int iterations, long seed) {
    return new Svd(results(NativeFactorizations.leadingSvd(handle(), k, iterations, seed)));
  }
}
