package dev.firesteel.nn;

import static dev.firesteel.internal.Arguments.notNegative;
import static dev.firesteel.internal.Arguments.positive;

import java.util.Arrays;

/**
 * The rectangle that a layer slides over an image: its size, its steps, and the padding round the
 * image. Along each side it takes (size + 2 padding - window) / stride + 1 positions, rounded down.
 */
public final class Window {
  private final int height;
  private final int width;
  private final int verticalStride;
  private final int horizontalStride;
  private final int verticalPadding;
  private final int horizontalPadding;

  private Window(int height, int width, int down, int across, int above, int beside) {
    this.height = positive(height, "height");
    this.width = positive(width, "width");
    verticalStride = positive(down, "the vertical stride");
    horizontalStride = positive(across, "the horizontal stride");
    verticalPadding = notNegative(above, "the vertical padding");
    horizontalPadding = notNegative(beside, "the horizontal padding");
  }

  /**
   * Makes a window with strides of 1 and no padding.
   *
   * @param height its rows
   * @param width its columns
   * @return the window
   */
  public static Window of(int height, int width) {
    return new Window(height, width, 1, 1, 0, 0);
  }

  /**
   * Sets both strides.
   *
   * @param stride the pixels from one position to the next
   * @return a new window
   */
  public Window withStride(int stride) {
    return withStride(stride, stride);
  }

  /**
   * Sets each stride.
   *
   * @param vertical the rows from one position to the next
   * @param horizontal the columns
   * @return a new window
   */
  public Window withStride(int vertical, int horizontal) {
    return new Window(height, width, vertical, horizontal, verticalPadding, horizontalPadding);
  }

  /**
   * Sets the padding on all four sides.
   *
   * @param padding the pixels to add on each
   * @return a new window
   */
  public Window withPadding(int padding) {
    return withPadding(padding, padding);
  }

  /**
   * Sets each padding.
   *
   * @param vertical the rows to add above, and again below
   * @param horizontal the columns to add on the left, and again on the right
   * @return a new window
   */
  public Window withPadding(int vertical, int horizontal) {
    return new Window(height, width, verticalStride, horizontalStride, vertical, horizontal);
  }

  /**
   * Counts the rows.
   *
   * @return their number
   */
  public int height() {
    return height;
  }

  /**
   * Counts the columns.
   *
   * @return their number
   */
  public int width() {
    return width;
  }

  /**
   * Gives the step down.
   *
   * @return a number of rows
   */
  public int verticalStride() {
    return verticalStride;
  }

  /**
   * Gives the step across.
   *
   * @return a number of columns
   */
  public int horizontalStride() {
    return horizontalStride;
  }

  /**
   * Gives the padding above, and below.
   *
   * @return a number of rows
   */
  public int verticalPadding() {
    return verticalPadding;
  }

  /**
   * Gives the padding on the left, and on the right.
   *
   * @return a number of columns
   */
  public int horizontalPadding() {
    return horizontalPadding;
  }

  private int[] numbers() {
    return new int[] {
      height, width, verticalStride, horizontalStride, verticalPadding, horizontalPadding
    };
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Window && Arrays.equals(numbers(), ((Window) other).numbers());
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(numbers());
  }

  @Override
  public String toString() {
    return String.format(
        "%s x %s, stride %s x %s, padding %s x %s", Arrays.stream(numbers()).boxed().toArray());
  }
}
