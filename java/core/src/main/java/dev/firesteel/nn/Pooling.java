package dev.firesteel.nn;

import static dev.firesteel.internal.Bridge.handle;
import static dev.firesteel.internal.Bridge.result;

import dev.firesteel.ResidentMatrix;
import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeLayers;

/**
 * Max or average pooling, of each channel by itself. The usual window has strides of its own size:
 * {@code Window.of(2, 2).withStride(2)}.
 */
public final class Pooling {
  private final boolean isMax;
  private final ImageShape input;
  private final ImageShape output;
  private final Window window;
  private final int[] shape;

  private Pooling(boolean isMax, ImageShape input, Window window) {
    shape = Sizes.shape(input, window, 1, 1);
    output = Sizes.output(shape, input.channels(), true);
    this.isMax = isMax;
    this.input = input;
    this.window = window;
  }

  /**
   * Takes the greatest pixel under the window. Padding never wins, and a NaN always does. Of equal
   * pixels the first, row by row, gets the gradient.
   *
   * @param input the shape of the images
   * @param window one that fits in a padded image, and is larger than its padding
   * @return the layer
   */
  public static Pooling max(ImageShape input, Window window) {
    return new Pooling(true, input, window);
  }

  /**
   * Takes the mean under the window. Padding counts as zeros.
   *
   * @param input the shape of the images
   * @param window one that fits in a padded image, and is larger than its padding
   * @return the layer
   */
  public static Pooling average(ImageShape input, Window window) {
    return new Pooling(false, input, window);
  }

  /**
   * Tells the kind of pooling.
   *
   * @return true for {@link #max}, false for {@link #average}
   */
  public boolean isMax() {
    return isMax;
  }

  /**
   * Gives the shape of the images that go in.
   *
   * @return that shape
   */
  public ImageShape input() {
    return input;
  }

  /**
   * Gives the shape of the images that come out.
   *
   * @return that shape
   */
  public ImageShape output() {
    return output;
  }

  /**
   * Gives the window.
   *
   * @return its size, strides and padding
   */
  public Window window() {
    return window;
  }

  /**
   * Pools a batch.
   *
   * @param images an input in each row
   * @return an output in each row
   */
  public ResidentMatrix forward(ResidentMatrix images) {
    return result(NativeLayers.pool(shape, isMax, handle(images, "images"), null), images);
  }

  /**
   * Carries a gradient back to the images.
   *
   * @param images those of the forward pass
   * @param outputGradient the gradient of the forward pass's result
   * @return the gradient of its images
   */
  public ResidentMatrix backward(ResidentMatrix images, ResidentMatrix outputGradient) {
    Handle gradient = handle(outputGradient, "outputGradient");
    return result(NativeLayers.pool(shape, isMax, handle(images, "images"), gradient), images);
  }

  @Override
  public String toString() {
    return "Pooling["
        + (isMax ? "max, " : "average, ")
        + input
        + " to "
        + output
        + ", window "
        + window
        + "]";
  }
}
