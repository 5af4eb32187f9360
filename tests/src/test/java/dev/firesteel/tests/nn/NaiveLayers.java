package dev.firesteel.tests.nn;

import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Pooling;
import dev.firesteel.nn.Window;
import dev.firesteel.tests.support.Plain;
import java.util.Arrays;

/** Convolution and pooling as their definitions read. */
public final class NaiveLayers {
  /** One tap of a window at one position. The pixel is -1 on padding. */
  interface Tap {
    void visit(int position, int tap, int pixel);
  }

  /** One product in a convolution's sums, as columns of the three operands. */
  private interface Term {
    void visit(int pixel, int filter, int weight, int output);
  }

  private NaiveLayers() {}

  static int positions(int size, int window, int stride, int padding) {
    int count = 0;
    for (int start = -padding; start + window <= size + padding; start += stride) {
      count++;
    }
    return count;
  }

  /** Returns how many positions there are. */
  static int eachTap(ImageShape in, Window window, Tap visitor) {
    int down =
        positions(in.height(), window.height(), window.verticalStride(), window.verticalPadding());
    int across =
        positions(
            in.width(), window.width(), window.horizontalStride(), window.horizontalPadding());
    for (int position = 0; position < down * across; position++) {
      for (int tap = 0; tap < window.height() * window.width(); tap++) {
        int y =
            position / across * window.verticalStride()
                + tap / window.width()
                - window.verticalPadding();
        int x =
            position % across * window.horizontalStride()
                + tap % window.width()
                - window.horizontalPadding();
        boolean isInside = y >= 0 && y < in.height() && x >= 0 && x < in.width();
        visitor.visit(position, tap, isInside ? y * in.width() + x : -1);
      }
    }
    return down * across;
  }

  static int plane(ImageShape shape) {
    return shape.height() * shape.width();
  }

  static int taps(Window window) {
    return window.height() * window.width();
  }

  private static void eachTerm(Convolution layer, Term visitor) {
    int channels = layer.input().channels() / layer.groups();
    int filters = layer.output().channels() / layer.groups();
    eachTap(
        layer.input(),
        layer.window(),
        (position, tap, pixel) -> {
          for (int filter = 0; pixel >= 0 && filter < layer.output().channels(); filter++) {
            for (int channel = 0; channel < channels; channel++) {
              visitor.visit(
                  (filter / filters * channels + channel) * plane(layer.input()) + pixel,
                  filter,
                  channel * taps(layer.window()) + tap,
                  filter * plane(layer.output()) + position);
            }
          }
        });
  }

  public static void add(Plain matrix, int row, int column, double value) {
    matrix.set(row, column, matrix.get(row, column) + value);
  }

  public static Plain zeros(int rows, int columns) {
    return Plain.of(rows, columns, (row, column) -> 0);
  }

  /** The outputs, the gradient of the images, and that of the filter. */
  public static Plain[] convolve(Convolution layer, Plain images, Plain filter, Plain gradient) {
    Plain outputs = zeros(gradient.rows, gradient.columns);
    Plain ofImages = zeros(images.rows, images.columns);
    Plain ofFilter = zeros(filter.rows, filter.columns);
    eachTerm(
        layer,
        (pixel, row, weight, output) -> {
          for (int n = 0; n < images.rows; n++) {
            add(outputs, n, output, images.get(n, pixel) * filter.get(row, weight));
            add(ofImages, n, pixel, gradient.get(n, output) * filter.get(row, weight));
            add(ofFilter, row, weight, gradient.get(n, output) * images.get(n, pixel));
          }
        });
    return new Plain[] {outputs, ofImages, ofFilter};
  }

  /** The outputs, and the gradient of the images. */
  public static Plain[] pool(Pooling layer, Plain images, Plain gradient) {
    Plain outputs = zeros(gradient.rows, gradient.columns);
    Plain ofImages = zeros(images.rows, images.columns);
    int taps = taps(layer.window());
    int[][] under = new int[plane(layer.output())][taps];
    eachTap(layer.input(), layer.window(), (position, tap, pixel) -> under[position][tap] = pixel);
    for (int n = 0; n < images.rows; n++) {
      for (int output = 0; output < outputs.columns; output++) {
        int start = output / under.length * plane(layer.input());
        int[] pixels =
            Arrays.stream(under[output % under.length])
                .filter(it -> it >= 0)
                .map(it -> start + it)
                .toArray();
        int best = pixels[0];
        for (int pixel : pixels) {
          best = Double.compare(images.get(n, pixel), images.get(n, best)) > 0 ? pixel : best;
        }
        for (int pixel : layer.isMax() ? new int[] {best} : pixels) {
          add(outputs, n, output, images.get(n, pixel) / (layer.isMax() ? 1 : taps));
          add(ofImages, n, pixel, gradient.get(n, output) / (layer.isMax() ? 1 : taps));
        }
      }
    }
    return new Plain[] {outputs, ofImages};
  }
}
