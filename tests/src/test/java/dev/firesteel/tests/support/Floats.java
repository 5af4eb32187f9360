package dev.firesteel.tests.support;

import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;

/** Lets a test that is written with {@code double[]} call the {@code float[]} methods too. */
public final class Floats {
  private Floats() {}

  /** Runs {@code call} on float copies, keeping nulls and identity, and copies them back. */
  public static void asFloats(Consumer<Function<double[], float[]>> call) {
    Map<double[], float[]> copies = new IdentityHashMap<>();
    try {
      call.accept(array -> array == null ? null : copies.computeIfAbsent(array, Floats::narrow));
    } finally {
      copies.forEach((array, copy) -> Arrays.setAll(array, i -> copy[i]));
    }
  }

  public static float[] narrow(double[] values) {
    float[] narrowed = new float[values.length];
    for (int i = 0; i < values.length; i++) {
      narrowed[i] = (float) values[i];
    }
    return narrowed;
  }
}
