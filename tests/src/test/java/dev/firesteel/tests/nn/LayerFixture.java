package dev.firesteel.tests.nn;

import static dev.firesteel.tests.support.Checks.assertClose;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Window;
import dev.firesteel.tests.matrix.MatrixFixture;
import dev.firesteel.tests.support.Checks;
import java.util.function.UnaryOperator;

/** Random shapes for layers, and the check of a backward pass against its forward pass. */
abstract class LayerFixture extends MatrixFixture {
  /** Its padding may pass its size, and its stride may skip pixels. */
  Window window(boolean pools) {
    // Half are square, as the windows that have kernels of their own are.
    boolean isSquare = random.nextBoolean();
    int height = 1 + random.nextInt(isSquare ? 3 : 4);
    int width = isSquare ? height : 1 + random.nextInt(4);
    int down = 1 + random.nextInt(isSquare ? 2 : 3);
    Window window =
        Window.of(height, width).withStride(down, isSquare ? down : 1 + random.nextInt(3));
    return random.nextInt(3) == 0
        ? window
        : window.withPadding(random.nextInt(pools ? height : 4), random.nextInt(pools ? width : 4));
  }

  ImageShape shapeFor(Window window, int channels) {
    return new ImageShape(
        channels,
        Math.max(1, window.height() - 2 * window.verticalPadding()) + random.nextInt(7),
        Math.max(1, window.width() - 2 * window.horizontalPadding()) + random.nextInt(7));
  }

  Convolution convolution() {
    Window window = window(false);
    int groups = new int[] {1, 1, 2, 5}[random.nextInt(4)];
    ImageShape input = shapeFor(window, groups * (1 + random.nextInt(3)));
    return new Convolution(input, groups * (1 + random.nextInt(3)), window, groups);
  }

  ResidentMatrix normal(long rows, long columns) {
    return zeros(rows, columns).fillNormal(random.nextLong(), 0, 1);
  }

  /** {@code found} is the gradient of forward(at) . weights, by central differences. */
  void assertIsGradient(
      ResidentMatrix found,
      UnaryOperator<ResidentMatrix> forward,
      ResidentMatrix at,
      ResidentMatrix weights) {
    double step = 1e-6;
    double[] values = at.toDoubleArray();
    double[] expected = new double[values.length];
    for (int i = 0; i < 2 * values.length; i++) {
      int sign = i % 2 == 0 ? 1 : -1;
      double[] moved = values.clone();
      moved[i / 2] += sign * step;
      try (ResidentMatrix input = context.matrix(at.rows(), at.columns(), moved);
          ResidentMatrix output = forward.apply(input)) {
        expected[i / 2] += sign * output.dot(weights) / (2 * step);
      }
    }
    assertEquals(at.rows(), found.rows());
    assertClose(expected, found.toDoubleArray(), 1e-7, "the gradient");
  }

  static ComputeContext convolvingBy(String method, ComputeContext.Builder builder) {
    return Checks.withProperty("firesteel.convolution", method, builder::build);
  }
}
