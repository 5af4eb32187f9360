package dev.firesteel;

import dev.firesteel.internal.jni.NativeFactorizations;

/**
 * A square matrix A that is not singular, as P A = L U, where P reorders the rows. One
 * factorization serves any number of right sides.
 */
public final class Lu extends MatrixGroup {
  Lu(ResidentMatrix[] parts) {
    super(parts);
  }

  /**
   * Solves A X = B.
   *
   * @param b the right sides, as columns
   * @return a new matrix X
   * @throws IllegalArgumentException if B is not finite
   */
  public ResidentMatrix solve(ResidentMatrix b) {
    return parts[0].result(NativeFactorizations.solveLu(handles(), ResidentMatrix.handle(b, "b")));
  }

  /**
   * Inverts A.
   *
   * @return a new matrix
   */
  public ResidentMatrix inverse() {
    return parts[0].result(NativeFactorizations.inverse(handles()));
  }

  /**
   * Measures the determinant of A, which itself soon overflows.
   *
   * @return the natural logarithm of its magnitude
   */
  public double logDeterminant() {
    return Double.longBitsToDouble(NativeFactorizations.determinant(handles())[0]);
  }

  /**
   * Finds the sign of the determinant of A.
   *
   * @return 1 or -1
   */
  public int determinantSign() {
    return (int) NativeFactorizations.determinant(handles())[1];
  }

  /**
   * Copies the lower factor. Its elements are at most 1 in magnitude, unless the rows of A differ
   * so much in size that each pivot was weighed by its row.
   *
   * @return a new matrix, with ones on its diagonal
   */
  public ResidentMatrix l() {
    return parts[0].result(NativeFactorizations.triangle(handles(), true));
  }

  /**
   * Copies the upper factor.
   *
   * @return a new matrix
   */
  public ResidentMatrix u() {
    return parts[0].result(NativeFactorizations.triangle(handles(), false));
  }

  /**
   * Reads the order of the rows, for which {@code a.gatherRows(permutation())} is L U.
   *
   * @return a row of A for each row of the factors
   */
  public long[] permutation() {
    return parts[1].toIndices();
  }
}
