package dev.firesteel.nn;

import static java.util.Objects.requireNonNull;

import dev.firesteel.internal.NativeLayers;
import dev.firesteel.internal.NativeLibrary;

/** Checks the numbers that make up a layer, and lists them for {@link NativeLayers}. */
final class Sizes {
  private Sizes() {}

  static int positive(String name, int value) {
    if (value <= 0) {
      throw new IllegalArgumentException(name + " is " + value + ", but must be positive");
    }
    return value;
  }

  static int notNegative(String name, int value) {
    if (value < 0) {
      throw new IllegalArgumentException(name + " is " + value + ", but must not be negative");
    }
    return value;
  }

  static int[] shape(ImageShape input, Window window, int filters, int groups) {
    requireNonNull(input, "input is null");
    requireNonNull(window, "window is null");
    return new int[] {
      input.channels(),
      input.height(),
      input.width(),
      window.height(),
      window.width(),
      window.verticalStride(),
      window.horizontalStride(),
      window.verticalPadding(),
      window.horizontalPadding(),
      positive("filters", filters),
      positive("groups", groups)
    };
  }

  static ImageShape output(int[] shape, int channels, boolean pools) {
    NativeLibrary.load();
    long[] size = NativeLayers.outputSize(shape, pools);
    return new ImageShape(channels, (int) size[0], (int) size[1]);
  }
}
