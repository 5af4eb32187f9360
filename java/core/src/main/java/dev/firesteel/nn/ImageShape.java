package dev.firesteel.nn;

import static dev.firesteel.internal.Arguments.positive;

import java.util.Objects;

/** The channels, height and width of one image. */
public final class ImageShape {
  private final int channels;
  private final int height;
  private final int width;

  /**
   * Creates a shape.
   *
   * @param channels how many planes an image has
   * @param height the rows in each
   * @param width the columns in each
   * @throws IllegalArgumentException if one is not positive, or their product is no {@code int}
   */
  public ImageShape(int channels, int height, int width) {
    this.channels = positive(channels, "channels");
    this.height = positive(height, "height");
    this.width = positive(width, "width");
    if ((double) channels * height * width > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "an image would be "
              + this
              + ", but can have at most "
              + Integer.MAX_VALUE
              + " elements");
    }
  }

  /**
   * Counts the planes.
   *
   * @return their number
   */
  public int channels() {
    return channels;
  }

  /**
   * Counts the rows of a plane.
   *
   * @return their number
   */
  public int height() {
    return height;
  }

  /**
   * Counts the columns of a plane.
   *
   * @return their number
   */
  public int width() {
    return width;
  }

  /**
   * Counts the elements, which are the columns of a batch.
   *
   * @return channels * height * width
   */
  public int size() {
    return channels * height * width;
  }

  @Override
  public boolean equals(Object other) {
    if (!(other instanceof ImageShape)) {
      return false;
    }
    ImageShape shape = (ImageShape) other;
    return channels == shape.channels && height == shape.height && width == shape.width;
  }

  @Override
  public int hashCode() {
    return Objects.hash(channels, height, width);
  }

  @Override
  public String toString() {
    return channels + " x " + height + " x " + width;
  }
}
