package dev.firesteel;

/** The eigenvalues and eigenvectors of a symmetric matrix. Closing this closes both. */
public final class SymmetricEigen implements AutoCloseable {
  private final ResidentMatrix values;
  private final ResidentMatrix vectors;

  SymmetricEigen(ResidentMatrix values, ResidentMatrix vectors) {
    this.values = values;
    this.vectors = vectors;
  }

  /**
   * Returns the eigenvalues.
   *
   * @return one column, in ascending order
   */
  public ResidentMatrix values() {
    return values;
  }

  /**
   * Returns the eigenvectors. Their signs may differ between back ends.
   *
   * @return an orthogonal matrix, whose column i belongs to value i
   */
  public ResidentMatrix vectors() {
    return vectors;
  }

  @Override
  public void close() {
    values.close();
    vectors.close();
  }
}
