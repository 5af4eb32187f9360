package dev.firesteel;

/** An m x n matrix as Q R, where k is the lesser of m and n. Closing this closes both factors. */
public final class Qr extends MatrixGroup {
  Qr(ResidentMatrix q, ResidentMatrix r) {
    super(q, r);
  }

  /**
   * Returns the orthonormal factor.
   *
   * @return m x k, with orthonormal columns
   */
  public ResidentMatrix q() {
    return parts[0];
  }

  /**
   * Returns the triangular factor. For independent columns it is the same on every back end, to
   * rounding.
   *
   * @return k x n, with zeros below a diagonal that is not negative
   */
  public ResidentMatrix r() {
    return parts[1];
  }
}
