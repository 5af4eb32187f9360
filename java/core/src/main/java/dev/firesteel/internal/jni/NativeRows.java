package dev.firesteel.internal.jni;

/**
 * The natives behind labelled rows. A handle is first written to, and once finished it names a
 * resident partition. A summary is an opaque array that starts with the width and two counts.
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
   * fit. With a question, the rows answer it as they pass, and are never kept.
   */
  public static native long open(
      long context,
      int width,
      boolean asFloats,
      int threads,
      int gpuOrdinal,
      int partition,
      int labels,
      double[] question);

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

  /** Returns the answer of rows that were opened with a question. */
  public static native double[] finishAnswer(long rows);

  /** Returns the answer of all these partitions, merged in order. */
  public static double[] ask(long[] rows, double[] question, int threads) {
    return ask(rows, question, threads, false)[0];
  }

  /** Returns that, or the answer of each partition. */
  public static native double[][] ask(long[] rows, double[] question, int threads, boolean isApart);

  /** Counts the sums in an answer, which merge by adding. With 0, answers follow each other. */
  public static int sums(double[] question) {
    return (int) question[1];
  }

  /** Returns 1 for a GPU or 0, the device bytes and the host bytes; or nothing, if not kept. */
  public static native long[] residence(long rows);

  /** Returns whether there was anything to free. */
  public static native boolean close(long rows);

  public static native double[] mergeSummaries(double[] earlier, double[] later);

  public static int width(double[] summary) {
    return (int) summary[0];
  }

  public static long count(double[] summary) {
    return (long) summary[1];
  }

  /** Counts the rows that have weight. */
  public static long keptCount(double[] summary) {
    return (long) summary[2];
  }
}
