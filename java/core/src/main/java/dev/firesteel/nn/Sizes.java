package dev.firesteel.nn;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.internal.Arguments.positive;

import dev.firesteel.internal.jni.NativeLayers;
import dev.firesteel.internal.loading.NativeLibrary;

/** Lists the numbers that make up a layer, and has them checked by {@link NativeLayers}. */
final class Sizes {
  private Sizes() {}

  static int[] shape(ImageShape input, Window window, int filters, int groups) {
    notNull(input, "input");
    notNull(window, "window");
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
      positive(filters, "filters"),
      positive(groups, "groups")
    };
  }

  static ImageShape output(int[] shape, int channels, boolean pools) {
    NativeLibrary.load();
    long[] size = NativeLayers.outputSize(shape, pools);
    return new ImageShape(channels, (int) size[0], (int) size[1]);
  }
}
