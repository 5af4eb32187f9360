package dev.firesteel.internal.jni;

/** The natives behind sparse matrices. Values come as doubles or as floats; the other is null. */
public final class NativeSparse {
  private NativeSparse() {}

  public static native long openBuilder(long context, long columns, boolean isF32);

  public static native void addRows(
      Handle builder, int[] pointers, int[] columns, double[] doubles, float[] floats);

  public static native long build(Handle builder);

  public static native boolean closeBuilder(long id);

  public static native long fromTriplets(
      long context,
      long rows,
      long columns,
      boolean isF32,
      int[] rowIndices,
      int[] columnIndices,
      double[] doubles,
      float[] floats);

  public static native void read(
      Handle matrix, int[] pointers, int[] columns, double[] doubles, float[] floats);

  public static native long fromDense(Handle dense);

  public static native long toDense(Handle matrix);

  public static native long multiply(Handle matrix, Handle dense, boolean isOnLeft);

  public static native void gemm(double alpha, Handle a, Handle b, double beta, Handle c);

  public static native long side(Handle matrix, boolean ofColumns);

  public static native long entries(Handle matrix);

  public static native boolean isF32(Handle matrix);

  public static native long[] locations(Handle matrix);

  public static native long transpose(Handle matrix);

  public static native long range(Handle matrix, boolean ofColumns, long from, long to);

  public static native void moveTo(Handle matrix, int device);

  public static native long lease(Handle matrix, boolean onHost);

  public static native boolean close(long id);
}
