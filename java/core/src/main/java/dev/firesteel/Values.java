package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeMatrix;
import java.nio.Buffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;

/** An array's elements, or a buffer's remaining ones, on their way to or from a matrix. */
final class Values {
  /** The elements that pass through an array at once, where native code cannot reach a buffer. */
  private static final int RELAYED = 1 << 20;

  /** An array, or else a buffer. */
  private final Object holder;

  private final boolean areFloats;
  private final boolean isReachable;
  private final int offset;
  private final int length;

  private Values(Object holder, boolean areFloats, boolean isReachable, int offset, int length) {
    this.holder = holder;
    this.areFloats = areFloats;
    this.isReachable = isReachable;
    this.offset = offset;
    this.length = length;
  }

  static Values of(double[] values) {
    return new Values(values, false, true, 0, notNull(values, "values").length);
  }

  static Values of(float[] values) {
    return new Values(values, true, true, 0, notNull(values, "values").length);
  }

  static Values of(DoubleBuffer values) {
    DoubleBuffer rest = notNull(values, "values").slice();
    if (rest.hasRemaining()) {
      // Throws if the memory has been freed, which native code would not survive.
      rest.get(rest.limit() - 1);
    }
    return of(rest, false, rest.order());
  }

  static Values of(FloatBuffer values) {
    FloatBuffer rest = notNull(values, "values").slice();
    if (rest.hasRemaining()) {
      rest.get(rest.limit() - 1);
    }
    return of(rest, true, rest.order());
  }

  private static Values of(Buffer rest, boolean areFloats, ByteOrder order) {
    if (rest.hasArray()) {
      return new Values(rest.array(), areFloats, true, rest.arrayOffset(), rest.limit());
    }
    boolean isReachable =
        rest.isDirect()
            && order == ByteOrder.nativeOrder()
            && NativeMatrix.isReachable(rest, areFloats);
    return new Values(rest, areFloats, isReachable, 0, rest.limit());
  }

  ResidentMatrix toMatrix(ComputeContext context, long rows, long columns, Precision precision) {
    boolean isF32 = Precision.isF32(precision);
    if (isReachable) {
      boolean isDirect = holder instanceof Buffer;
      return context.adopt(
          NativeMatrix.create(
              context.handle(), rows, columns, isF32, holder, isDirect, areFloats, offset, length));
    }
    if ((double) rows * columns != length) {
      throw new IllegalArgumentException(
          "values has " + length + " elements, but the matrix is " + rows + " x " + columns);
    }
    ResidentMatrix matrix = context.zeros(rows, columns, precision);
    try {
      copy(matrix.handle, 0, true);
      return matrix;
    } catch (RuntimeException | Error e) {
      matrix.close();
      throw e;
    }
  }

  void copy(Handle matrix, long firstRow, boolean isWrite) {
    boolean isBuffer = holder instanceof Buffer;
    if (isBuffer && !isWrite && ((Buffer) holder).isReadOnly()) {
      throw new IllegalArgumentException("values is read-only");
    }
    if (isReachable) {
      NativeMatrix.copyRows(matrix, firstRow, isWrite, holder, isBuffer, areFloats, offset, length);
      return;
    }
    NativeMatrix.checkRows(matrix, firstRow, length);
    int columns = (int) Math.max(1, Math.min(NativeMatrix.side(matrix, true), length));
    int step = Math.min(length, Math.max(1, RELAYED / columns) * columns);
    Object array = areFloats ? new float[step] : new double[step];
    for (long start = 0; start < length; start += step) {
      int count = (int) Math.min(step, length - start);
      if (isWrite) {
        relay(array, count, true);
      }
      long row = firstRow + start / columns;
      NativeMatrix.copyRows(matrix, row, isWrite, array, false, areFloats, 0, count);
      if (!isWrite) {
        relay(array, count, false);
      }
    }
  }

  /** Moves the buffer's next elements. The buffer is our own slice of the caller's. */
  private void relay(Object array, int count, boolean intoArray) {
    if (areFloats && intoArray) {
      ((FloatBuffer) holder).get((float[]) array, 0, count);
    } else if (areFloats) {
      ((FloatBuffer) holder).put((float[]) array, 0, count);
    } else if (intoArray) {
      ((DoubleBuffer) holder).get((double[]) array, 0, count);
    } else {
      ((DoubleBuffer) holder).put((double[]) array, 0, count);
    }
  }
}
