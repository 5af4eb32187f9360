package dev.firesteel.internal.jni;

/**
 * The natives for a batch of a Spark transform or metric, which is the first m rows of an array.
 */
public final class NativeBatches {
  /** The numbers that {@link #rank} gives for each row. */
  public static final int RANKS = 3;

  private NativeBatches() {}

  /** Multiplies the rows by a matrix, on a back end that depends only on n and k. */
  public static native void multiply(
      long context, int m, int n, int k, double[] rows, double[] model, double[] products);

  /** Finds each row's squared length. */
  public static native void square(int m, int k, double[] rows, double[] squares);

  /**
   * Finds each row's least score, its second least, and the column of the least. A score is a
   * product plus its column's constant. Both scores are NaN unless all of the row's are finite.
   */
  public static native void rank(int m, double[] products, double[] constants, double[] ranks);
}
