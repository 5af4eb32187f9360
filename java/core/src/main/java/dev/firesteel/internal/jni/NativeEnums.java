package dev.firesteel.internal.jni;

import dev.firesteel.Axis;
import dev.firesteel.ProductPrecision;
import dev.firesteel.Stats.Activity;

/**
 * The enums that cross JNI. Native code matches their constants to its own variants by name, once,
 * and a call then passes only an ordinal. So the order of the constants is Java's affair alone.
 */
public final class NativeEnums {
  /** A function of each element. */
  public enum MapFunction {
    COPY,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    AXPY,
    POWER,
    MINIMUM,
    MAXIMUM,
    CLIP,
    LESS,
    LESS_OR_EQUAL,
    EQUAL,
    NOT_EQUAL,
    WHERE,
    ABS,
    EXP,
    LOG,
    SQRT,
    SIGMOID,
    TANH,
    RELU
  }

  /** A way to reduce elements to a number. */
  public enum Reduction {
    SUM,
    NON_ZEROS,
    MIN,
    MAX,
    ARG_MIN,
    ARG_MAX
  }

  /** A norm of all of a matrix's elements. */
  public enum Norm {
    ONE,
    TWO,
    MAX
  }

  /** Where a new buffer's memory is. */
  public enum BufferKind {
    DEVICE,
    PAGE_LOCKED,
    MANAGED
  }

  private NativeEnums() {}

  /** Tells native code the constants' names. One that it does not know fails the library's load. */
  public static void bindAll() {
    bind(
        names(MapFunction.values()),
        names(Reduction.values()),
        names(Norm.values()),
        names(Axis.values()),
        names(ProductPrecision.values()),
        names(BufferKind.values()),
        names(Activity.values()));
  }

  private static String[] names(Enum<?>[] constants) {
    String[] names = new String[constants.length];
    for (Enum<?> constant : constants) {
      names[constant.ordinal()] = constant.name();
    }
    return names;
  }

  private static native void bind(
      String[] functions,
      String[] reductions,
      String[] norms,
      String[] axes,
      String[] productPrecisions,
      String[] bufferKinds,
      String[] activities);
}
