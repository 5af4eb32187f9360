package dev.firesteel.internal.jni;

import java.util.Map;

/** The natives behind models' predictions. A model crosses as a message of the native type. */
public final class NativePredictions {
  private NativePredictions() {}

  /** A model that predicts a margin for each intercept, which has a row of coefficients. */
  public static byte[] linear(double[] coefficients, double[] intercepts, boolean addsOffsets) {
    return Messages.encode(
        Map.of(
            "Linear",
            Map.of(
                "coefficients",
                coefficients,
                "intercepts",
                intercepts,
                "addsOffsets",
                addsOffsets)));
  }

  /** A model that predicts the number of the nearest centre. */
  public static byte[] centres(double[] centres, boolean isCosine) {
    return Messages.encode(Map.of("Centres", Map.of("centres", centres, "isCosine", isCosine)));
  }

  /**
   * Predicts on resident rows, in the order in which they were added.
   *
   * @param results a {@code double[]} or an {@code int[]}
   * @param firstRow how many rows' results come before these in the array
   */
  public static native void predict(
      long rows, byte[] summary, byte[] model, Object results, int firstRow);

  /**
   * Finds the nearest centres of dense rows on a GPU, without loading them.
   *
   * @return false if the rows must be loaded instead, as they must if one of them may be bad
   */
  public static native boolean predictUnchecked(
      long context, double[] values, int width, byte[] model, int[] results);

  public static native boolean predictUnchecked(
      long context, float[] values, int width, byte[] model, int[] results);

  /** Multiplies sparse rows by some vectors of their width, on the context's threads. */
  public static native void multiplySparse(
      long context,
      int[] pointers,
      int[] columns,
      double[] values,
      double[] vectors,
      int width,
      double[] products);

  public static native void multiplySparse(
      long context,
      int[] pointers,
      int[] columns,
      float[] values,
      double[] vectors,
      int width,
      double[] products);

  /** Returns how many bytes of an array's rows a prediction should load at once. */
  public static native long sliceBytes(long context);

  /** Returns how many threads a context may use. */
  public static native int threads(long context);
}
