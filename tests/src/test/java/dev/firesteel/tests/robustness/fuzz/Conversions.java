package dev.firesteel.tests.robustness.fuzz;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/** Turns a recipe's numbers and arrays into what one overload takes. */
final class Conversions {
  private Conversions() {}

  /** Arguments that were one array stay one. */
  static void fit(Object[] arguments, List<Class<?>> types, Draw d) {
    Map<Object, Object> converted = new IdentityHashMap<>();
    for (int at = 0; at < arguments.length; at++) {
      Class<?> type = types.get(at);
      if (type.isPrimitive()) {
        arguments[at] = number(arguments[at], type);
      } else if (arguments[at] != null && !type.isInstance(arguments[at])) {
        arguments[at] = converted.computeIfAbsent(arguments[at], array -> array(array, type, d));
      }
    }
  }

  static Object number(Object value, Class<?> type) {
    if (type == int.class) {
      return ((Number) value).intValue();
    } else if (type == float.class) {
      return ((Number) value).floatValue();
    }
    return value;
  }

  private static Object array(Object array, Class<?> type, Draw d) {
    if (type == float[].class) {
      return floats((double[]) array);
    }
    boolean isReadOnly = d.oneIn(8);
    Buffer buffer;
    if (type == IntBuffer.class) {
      int[] ints = (int[]) array;
      IntBuffer filled = bytes(4 * ints.length, d).asIntBuffer().put(ints).flip();
      buffer = isReadOnly ? filled.asReadOnlyBuffer() : d.oneIn(3) ? IntBuffer.wrap(ints) : filled;
    } else if (type == FloatBuffer.class) {
      float[] floats = floats((double[]) array);
      FloatBuffer filled = bytes(4 * floats.length, d).asFloatBuffer().put(floats).flip();
      buffer =
          isReadOnly ? filled.asReadOnlyBuffer() : d.oneIn(3) ? FloatBuffer.wrap(floats) : filled;
    } else {
      double[] doubles = (double[]) array;
      DoubleBuffer filled = bytes(8 * doubles.length, d).asDoubleBuffer().put(doubles).flip();
      buffer =
          isReadOnly ? filled.asReadOnlyBuffer() : d.oneIn(3) ? DoubleBuffer.wrap(doubles) : filled;
    }
    return buffer.hasRemaining() && d.oneIn(20) ? buffer.position(1) : buffer;
  }

  private static float[] floats(double[] doubles) {
    float[] floats = new float[doubles.length];
    for (int at = 0; at < floats.length; at++) {
      floats[at] = (float) doubles[at];
    }
    return floats;
  }

  /** On the heap or off it, aligned or not, in either order. */
  private static ByteBuffer bytes(int length, Draw d) {
    int start = d.oneIn(3) ? d.between(1, 7) : 0;
    ByteBuffer all =
        d.oneIn(4)
            ? ByteBuffer.allocate(start + length)
            : ByteBuffer.allocateDirect(start + length);
    return all.position(start).order(d.oneIn(4) ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
  }
}
