package dev.firesteel;

/**
 * An m x n matrix as U diag(values) V<sup>T</sup>, with k values. A column of U and the same column
 * of V may both have the other sign on another back end. Closing this closes all three.
 */
public final class Svd extends MatrixGroup {
  Svd(ResidentMatrix[] parts) {
    super(parts);
  }

  /**
   * Returns the left singular vectors.
   *
   * @return m x k, with orthonormal columns
   */
  public ResidentMatrix u() {
    return parts[0];
  }

  /**
   * Returns the singular values.
   *
   * @return one column of k, in descending order
   */
  public ResidentMatrix values() {
    return parts[1];
  }

  /**
   * Returns the right singular vectors, which are not transposed.
   *
   * @return n x k, with orthonormal columns
   */
  public ResidentMatrix v() {
    return parts[2];
  }
}
