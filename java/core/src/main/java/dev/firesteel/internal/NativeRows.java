package dev.firesteel.internal;

/**
 * The natives behind labelled rows. A handle is first written to, and once finished it names a
 * resident partition. A summary is an opaque array that starts with the width and the row count.
 */
public final class NativeRows {
  /** As a GPU's ordinal or turn: no wish. */
  public static final int ANY = -1;

  /** As a number of threads: all of the context's. */
  public static final int ALL_THREADS = Integer.MAX_VALUE;

  private NativeRows() {}

  /**
   * Starts writing. Rows that the caller can recompute are let go if they do not fit. With a point,
   * they are summed at it as they pass, and never kept.
   */
  public static native long open(
      long context,
      int width,
      boolean asFloats,
      int threads,
      int gpuOrdinal,
      int gpuTurn,
      boolean canRecompute,
      double[] point);

  /**
   * Takes the first rows of these arrays, and numbers them from {@code firstNumber} in messages.
   * Dense rows have null pointers and columns, and null weights are all 1.
   */
  public static native void add(
      long rows,
      double[] values,
      int[] pointers,
      int[] columns,
      double[] labels,
      double[] weights,
      int count,
      long firstNumber);

  public static native void add(
      long rows,
      float[] values,
      int[] pointers,
      int[] columns,
      float[] labels,
      float[] weights,
      int count,
      long firstNumber);

  /** Returns the summary. */
  public static native double[] finish(long rows);

  /** Returns the sums of rows that were opened with a point. */
  public static native double[] finishSums(long rows);

  /** Returns 1 for a GPU or 0, the device bytes and the host bytes; or nothing, if not kept. */
  public static native long[] residence(long rows);

  public static native void close(long rows);

  public static native double[] mergeSummaries(double[] earlier, double[] later);

  public static int width(double[] summary) {
    return (int) summary[0];
  }

  public static long count(double[] summary) {
    return (long) summary[1];
  }
}
