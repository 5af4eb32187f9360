package dev.firesteel;

/** The eigenvalues and eigenvectors of a symmetric matrix. Closing this closes both. */
public final class SymmetricEigen extends MatrixGroup {
  SymmetricEigen(ResidentMatrix values, ResidentMatrix vectors) {
    super(values, vectors);
  }

  /**
   * Returns the eigenvalues.
   *
   * @return one column, in ascending order
   */
  public ResidentMatrix values() {
    return parts[0];
  }

  /**
   * Returns the eigenvectors. Their signs may differ between back ends.
   *
   * @return an orthogonal matrix, whose column i belongs to value i
   */
  public ResidentMatrix vectors() {
    return parts[1];
  }
}
