package dev.firesteel.internal.jni;

/**
 * The natives behind {@code dev.firesteel.nn}. A shape is the channels; then the image, window,
 * stride and padding, each down and across; then the filters and the groups.
 */
public final class NativeLayers {
  private NativeLayers() {}

  /** Checks that a shape's numbers go together, and returns the output's height and width. */
  public static native long[] outputSize(int[] shape, boolean pools);

  /** Checks that a named matrix has the context and the precision of another. */
  public static native void checkPartner(String name, Handle matrix, Handle other);

  /** The bias may be null. */
  public static native long convolve(int[] shape, Handle images, Handle filter, Handle bias);

  public static native long imageGradient(int[] shape, Handle gradient, Handle filter);

  public static native long filterGradient(int[] shape, Handle images, Handle gradient);

  public static native long biasGradient(int[] shape, Handle gradient);

  public static native long unfold(int[] shape, Handle images);

  public static native long fold(int[] shape, Handle columns);

  /** With a gradient, this is the backward pass. */
  public static native long pool(int[] shape, boolean isMax, Handle images, Handle gradient);
}
