package dev.firesteel.cuda;

import static dev.firesteel.internal.Arguments.notNull;

import java.lang.reflect.Array;

/**
 * The type of a buffer's elements. An integer type stands for C's signed and unsigned ones alike.
 *
 * @param <A> the Java array that holds such elements
 */
public final class ElementType<A> {
  /** 8 bits: {@code char} and {@code bool}. */
  public static final ElementType<byte[]> BYTE = new ElementType<>(byte[].class, Byte.BYTES, false);

  /** 16 bits. */
  public static final ElementType<short[]> SHORT =
      new ElementType<>(short[].class, Short.BYTES, false);

  /** 32 bits. */
  public static final ElementType<int[]> INT = new ElementType<>(int[].class, Integer.BYTES, false);

  /** 64 bits: {@code long}, {@code long long} and {@code size_t}. */
  public static final ElementType<long[]> LONG = new ElementType<>(long[].class, Long.BYTES, false);

  /** Single precision. */
  public static final ElementType<float[]> FLOAT =
      new ElementType<>(float[].class, Float.BYTES, true);

  /** Double precision. */
  public static final ElementType<double[]> DOUBLE =
      new ElementType<>(double[].class, Double.BYTES, true);

  private final Class<A> arrayType;
  private final int bytes;
  private final boolean isReal;

  private ElementType(Class<A> arrayType, int bytes, boolean isReal) {
    this.arrayType = arrayType;
    this.bytes = bytes;
    this.isReal = isReal;
  }

  /**
   * Gives the size of one element.
   *
   * @return its bytes
   */
  public int bytes() {
    return bytes;
  }

  /** The type's number in {@code kernels/signature.cuh}. */
  int code() {
    return (isReal ? 0x20 : 0x10) | bytes;
  }

  A newArray(int length) {
    return arrayType.cast(Array.newInstance(arrayType.getComponentType(), length));
  }

  /** Native code trusts the elements' size, and a raw type would let any object through. */
  int lengthOf(A array) {
    if (notNull(array, "array").getClass() != arrayType) {
      throw new IllegalArgumentException(
          "array is a "
              + array.getClass().getSimpleName()
              + ", but the elements are of type "
              + this);
    }
    return Array.getLength(array);
  }

  /** Eight bytes of elements that all have this value. */
  long pattern(long value) {
    if (isReal) {
      return pattern(bytes == Float.BYTES ? (double) (float) value : (double) value);
    }
    int bits = bytes * Byte.SIZE;
    if (bits < Long.SIZE && (value < -1L << bits - 1 || value >= 1L << bits)) {
      throw new IllegalArgumentException(
          "value is " + value + ", which does not fit in type " + this);
    }
    return repeated(value);
  }

  long pattern(double value) {
    if (!isReal) {
      throw new IllegalArgumentException(
          "value is " + value + ", but the elements are of type " + this);
    }
    return bytes == Float.BYTES
        ? repeated(Float.floatToRawIntBits((float) value))
        : Double.doubleToRawLongBits(value);
  }

  private long repeated(long element) {
    long mask = -1L >>> Long.SIZE - bytes * Byte.SIZE;
    return (element & mask) * Long.divideUnsigned(-1, mask);
  }

  @Override
  public String toString() {
    return arrayType.getComponentType().getName();
  }
}
