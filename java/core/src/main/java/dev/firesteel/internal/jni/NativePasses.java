package dev.firesteel.internal.jni;

/** The natives behind passes. Java only carries their requests, results and summaries. */
public final class NativePasses {
  private NativePasses() {}

  /** Runs a pass over resident partitions of one context, and returns the result of each. */
  public static native byte[][] run(long[] rows, byte[] request, int threads);

  /** Merges the results of one pass, in order. */
  public static native byte[] mergeResults(byte[][] results);

  /** Merges the summaries of partitions, in order. */
  public static native byte[] mergeSummaries(byte[][] summaries);
}
