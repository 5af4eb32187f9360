package dev.firesteel.internal.jni;

import java.nio.Buffer;

/** The natives that make, read, move and close dense matrices. A new one is returned as an id. */
public final class NativeMatrix {
  private NativeMatrix() {}

  public static native long create(
      long context,
      long rows,
      long columns,
      boolean isF32,
      Object holder,
      boolean isDirect,
      boolean areFloats,
      int offset,
      int length);

  public static native long identity(long context, long order, boolean isF32);

  public static native long zeros(long context, long rows, long columns, boolean isF32);

  public static native void copyRows(
      Handle matrix,
      long firstRow,
      boolean isWrite,
      Object holder,
      boolean isDirect,
      boolean areFloats,
      int offset,
      int length);

  /** Throws what {@link #copyRows} would for these rows. */
  public static native void checkRows(Handle matrix, long firstRow, int length);

  /** Whether a direct buffer has an address, and is aligned. */
  public static native boolean isReachable(Buffer buffer, boolean areFloats);

  public static native double get(Handle matrix, long row, long column);

  public static native long side(Handle matrix, boolean ofColumns);

  public static native boolean isF32(Handle matrix);

  /** Returns where there are current copies: indices in the device list, and -1 for the host. */
  public static native long[] locations(Handle matrix);

  public static native long transpose(Handle matrix);

  public static native long range(Handle matrix, boolean ofColumns, long from, long to);

  public static native void moveTo(Handle matrix, int device);

  public static native long lease(Handle matrix, boolean onHost, boolean writes);

  public static native boolean closeLease(long id);

  public static native boolean close(long id);
}
