package dev.firesteel.nn;

import static dev.firesteel.internal.Bridge.handle;
import static dev.firesteel.internal.Bridge.result;

import dev.firesteel.ResidentMatrix;
import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeLayers;

/**
 * A 2-D convolution. As in other libraries for neural networks, the filter is not flipped.
 *
 * <p>The filter matrix has a row for each output channel, with {@link #filterSize()} weights: its
 * group's input channels one by one, each row by row. A bias is a row or a column with one element
 * for each output channel. The gradients of both are summed over the batch.
 */
public final class Convolution {
  private final ImageShape input;
  private final ImageShape output;
  private final Window window;
  private final int groups;
  private final int[] shape;

  /**
   * Creates a convolution whose filters each see all the channels.
   *
   * @param input the shape of the images
   * @param filters how many channels the output has
   * @param window the filters' size, strides and padding
   * @throws IllegalArgumentException if the window does not fit in a padded image
   */
  public Convolution(ImageShape input, int filters, Window window) {
    this(input, filters, window, 1);
  }

  /**
   * Creates a convolution in which each group of filters sees only its own group of channels.
   *
   * @param input the shape of the images
   * @param filters how many channels the output has
   * @param window the filters' size, strides and padding
   * @param groups a divisor of both numbers of channels
   * @throws IllegalArgumentException if it is not, or the window does not fit in a padded image
   */
  public Convolution(ImageShape input, int filters, Window window, int groups) {
    shape = Sizes.shape(input, window, filters, groups);
    output = Sizes.output(shape, filters, false);
    this.input = input;
    this.window = window;
    this.groups = groups;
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
   * Counts the groups.
   *
   * @return their number
   */
  public int groups() {
    return groups;
  }

  /**
   * Counts the weights in one filter, which are the columns of the filter matrix.
   *
   * @return a group's channels times the window's elements
   */
  public int filterSize() {
    return input.channels() / groups * window.height() * window.width();
  }

  /**
   * Convolves a batch.
   *
   * @param images an input in each row
   * @param filter a filter in each row
   * @return an output in each row
   */
  public ResidentMatrix forward(ResidentMatrix images, ResidentMatrix filter) {
    return convolve(images, filter, null);
  }

  /**
   * Convolves a batch, and adds a bias to each output channel.
   *
   * @param images an input in each row
   * @param filter a filter in each row
   * @param bias one element for each filter
   * @return an output in each row
   */
  public ResidentMatrix forward(ResidentMatrix images, ResidentMatrix filter, ResidentMatrix bias) {
    return convolve(images, filter, handle(bias, "bias"));
  }

  private ResidentMatrix convolve(ResidentMatrix images, ResidentMatrix filter, Handle bias) {
    return result(
        NativeLayers.convolve(shape, handle(images, "images"), handle(filter, "filter"), bias),
        images);
  }

  /**
   * Carries a gradient back to the images.
   *
   * @param filter that of the forward pass
   * @param outputGradient the gradient of the forward pass's result
   * @return the gradient of its images
   */
  public ResidentMatrix backwardData(ResidentMatrix filter, ResidentMatrix outputGradient) {
    Handle gradient = handle(outputGradient, "outputGradient");
    return result(NativeLayers.imageGradient(shape, gradient, handle(filter, "filter")), filter);
  }

  /**
   * Carries a gradient back to the filter.
   *
   * @param images those of the forward pass
   * @param outputGradient the gradient of the forward pass's result
   * @return the gradient of its filter
   */
  public ResidentMatrix backwardFilter(ResidentMatrix images, ResidentMatrix outputGradient) {
    Handle gradient = handle(outputGradient, "outputGradient");
    return result(NativeLayers.filterGradient(shape, handle(images, "images"), gradient), images);
  }

  /**
   * Carries a gradient back to the bias.
   *
   * @param outputGradient the gradient of the forward pass's result
   * @return the gradient of its bias, as a row
   */
  public ResidentMatrix backwardBias(ResidentMatrix outputGradient) {
    Handle gradient = handle(outputGradient, "outputGradient");
    return result(NativeLayers.biasGradient(shape, gradient), outputGradient);
  }

  /**
   * Lays out the pixels under the window, so that the convolution is a matrix product. With one
   * group, the filter matrix times one image's rows is that image's output, a channel in each row.
   *
   * @param images an input in each row
   * @return a row for each image, channel and element of the window, in that order, and a column
   *     for each of the window's positions; padding gives 0
   */
  public ResidentMatrix im2col(ResidentMatrix images) {
    return result(NativeLayers.unfold(shape, handle(images, "images")), images);
  }

  /**
   * Adds each element to the pixel that {@link #im2col} would take it from. That is the adjoint of
   * {@code im2col}, and not its inverse.
   *
   * @param columns shaped like a result of {@code im2col}
   * @return an image in each row
   */
  public ResidentMatrix col2im(ResidentMatrix columns) {
    return result(NativeLayers.fold(shape, handle(columns, "columns")), columns);
  }

  @Override
  public String toString() {
    return "Convolution["
        + input
        + " to "
        + output
        + ", window "
        + window
        + ", groups "
        + groups
        + "]";
  }
}
