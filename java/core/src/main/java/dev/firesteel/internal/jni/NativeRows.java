package dev.firesteel.internal.jni;

/**
 * The natives behind labelled rows. A handle is first written to, and once finished it names a
 * resident partition.
 */
public final class NativeRows {
  /** As a GPU's ordinal or a partition's number: none. */
  public static final int ANY = -1;

  /** As a number of threads: all of the context's. */
  public static final int ALL_THREADS = Integer.MAX_VALUE;

  /** The labels may be classes. */
  public static final int CLASSES = 0;

  /** The labels are no classes. */
  public static final int VALUES = 1;

  /**
   * The rows are only clustered. If any is drawn, the labels number those that have weight, from 0.
   */
  public static final int NUMBERS = 2;

  private NativeRows() {}

  /**
   * Starts writing. The caller can recompute a numbered partition, so that is let go if it does not
   * fit. With a request, the rows stream through that pass, and are never kept.
   */
  public static native long open(
      long context,
      int width,
      boolean asFloats,
      int threads,
      int gpuOrdinal,
      int partition,
      int labels,
      byte[] request);

  /**
   * Takes the first rows of these arrays, and numbers them from {@code firstNumber} in messages.
   * Dense rows have null pointers and columns. Null weights are all 1, and null offsets all 0.
   */
  public static native void add(
      long rows,
      double[] values,
      int[] pointers,
      int[] columns,
      double[] labels,
      double[] weights,
      double[] offsets,
      int count,
      long firstNumber);

  public static native void add(
      long rows,
      float[] values,
      int[] pointers,
      int[] columns,
      float[] labels,
      float[] weights,
      float[] offsets,
      int count,
      long firstNumber);

  /** Returns the summary. */
  public static native byte[] finish(long rows);

  /** Returns the result of rows that were opened with a request. */
  public static native byte[] finishPass(long rows);

  /** Returns the nearest centre of each row. */
  public static native double[] assign(
      long rows, byte[] summary, double[] centres, boolean isCosine);

  /** Returns 1 for a GPU or 0, the device bytes and the host bytes; or nothing, if not kept. */
  public static native long[] footprint(long rows);

  /** Returns whether there was anything to free. */
  public static native boolean close(long rows);
}
