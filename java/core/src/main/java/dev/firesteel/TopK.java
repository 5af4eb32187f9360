package dev.firesteel;

/** The greatest elements along an axis, and where they were. Closing this closes the values. */
public final class TopK extends MatrixGroup {
  TopK(ResidentMatrix values, ResidentMatrix indices) {
    super(values, indices);
  }

  /**
   * Returns the elements.
   *
   * @return them, from the greatest down
   */
  public ResidentMatrix values() {
    return parts[0];
  }

  /**
   * Reads where the elements were: their columns, their rows, or for the whole matrix their rows
   * times the columns plus their columns.
   *
   * @return an index for each of the values, row by row
   */
  public long[] indices() {
    return parts[1].toIndices();
  }
}
