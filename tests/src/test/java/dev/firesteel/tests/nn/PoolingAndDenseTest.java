package dev.firesteel.tests.nn;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.nn.Dense;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Pooling;
import dev.firesteel.nn.Window;
import dev.firesteel.tests.matrix.Twin;
import dev.firesteel.tests.support.Plain;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class PoolingAndDenseTest extends LayerFixture {
  private Pooling pooling(boolean isMax) {
    Window window = window(true);
    ImageShape input = shapeFor(window, 1 + random.nextInt(3));
    return isMax ? Pooling.max(input, window) : Pooling.average(input, window);
  }

  private void assertMatchesLoops(Pooling layer, Precision precision, int batch) {
    Twin images = twin(precision, batch, layer.input().size());
    Twin gradient = twin(precision, batch, layer.output().size());
    Plain[] expected = NaiveLayers.pool(layer, images.plain, gradient.plain);
    Twin.assertHolds(expected[0], layer.forward(images.matrix), rounding(precision));
    Twin.assertHolds(
        expected[1], layer.backward(images.matrix, gradient.matrix), rounding(precision));
  }

  @ParameterizedTest
  @EnumSource(Precision.class)
  void poolingMatchesNaiveLoopsTiesIncluded(Precision precision) {
    for (int i = 0; i < 200; i++) {
      assertMatchesLoops(pooling(i % 2 == 0), precision, random.nextInt(4));
    }
  }

  @Test
  void aBatchWithMoreWindowsThanThreadsIsPooledWhole() {
    Pooling layer = Pooling.max(new ImageShape(9, 250, 251), Window.of(2, 1));
    assertMatchesLoops(layer, Precision.F32, 4);
  }

  @Test
  void aNanBeatsEverythingAndPaddingNothing() {
    double nan = Double.NaN;
    double least = Double.NEGATIVE_INFINITY;
    Pooling layer = Pooling.max(new ImageShape(1, 1, 5), Window.of(1, 2).withPadding(0, 1));
    ResidentMatrix images = row(least, least, nan, nan, -3);
    assertArrayEquals(
        new double[] {least, least, nan, nan, nan, -3}, layer.forward(images).toDoubleArray());
    assertArrayEquals(
        new double[] {3, 0, 12, 16, 32},
        layer.backward(images, row(1, 2, 4, 8, 16, 32)).toDoubleArray());
  }

  @Test
  void anAverageIsFiniteWhereItsSumIsNot() {
    float huge = 0x1p127f;
    Pooling layer = Pooling.average(new ImageShape(1, 1, 3), Window.of(1, 2));
    ResidentMatrix images = context.matrix(1, 3, new float[] {huge, huge, huge});
    ResidentMatrix means = layer.forward(images);
    assertArrayEquals(new float[] {huge, huge}, means.toFloatArray());
    assertArrayEquals(
        new float[] {huge / 2, huge, huge / 2}, layer.backward(images, means).toFloatArray());
  }

  @Test
  void poolingAgreesWithFiniteDifferences() {
    for (int i = 0; i < 8; i++) {
      Pooling layer = pooling(i % 2 == 0);
      ResidentMatrix images = normal(2, layer.input().size());
      ResidentMatrix gradient = normal(2, layer.output().size());
      assertIsGradient(layer.backward(images, gradient), layer::forward, images, gradient);
    }
  }

  @Test
  void impossiblePoolingIsRefusedWithTheNumbers() {
    ImageShape input = new ImageShape(2, 4, 4);
    assertRefused(
        "the padding is 0 x 2, but for pooling must be less than the window, 3 x 2",
        () -> Pooling.max(input, Window.of(3, 2).withPadding(0, 2)));
    assertRefused(
        "the window is 5 x 5, but an image of 4 x 4",
        () -> Pooling.average(input, Window.of(5, 5)));
    Pooling layer = Pooling.max(input, Window.of(2, 2).withStride(2));
    assertEquals(new ImageShape(2, 2, 2), layer.output());
    assertRefused(
        "images is 1 x 16, but a row must be one image of 2 x 4 x 4",
        () -> layer.forward(zeros(1, 16)));
    assertRefused(
        "outputGradient has 2 rows, but images has 1",
        () -> layer.backward(zeros(1, 32), zeros(2, 8)));
    assertRefused("outputGradient is null", () -> layer.backward(zeros(1, 32), null));
  }

  @ParameterizedTest
  @EnumSource(Precision.class)
  void denseMatchesNaiveLoops(Precision precision) {
    for (int i = 0; i < 30; i++) {
      Dense layer = new Dense(side(), side());
      Twin data = twin(precision, side(), layer.inputs());
      Twin weights = twin(precision, layer.inputs(), layer.outputs());
      Twin bias = twin(precision, 1, layer.outputs());
      Twin gradient = twin(precision, data.plain.rows, layer.outputs());
      Plain product = data.plain.multiply(weights.plain);
      ResidentMatrix vector = i % 2 == 0 ? bias.matrix : bias.matrix.transpose();
      Twin.assertHolds(product, layer.forward(data.matrix, weights.matrix), 0);
      Twin.assertHolds(
          product.with(bias.plain, Double::sum),
          layer.forward(data.matrix, weights.matrix, vector),
          0);
      Twin.assertHolds(
          gradient.plain.multiply(weights.plain.transpose()),
          layer.backwardData(weights.matrix, gradient.matrix),
          0);
      Twin.assertHolds(
          data.plain.transpose().multiply(gradient.plain),
          layer.backwardWeights(data.matrix, gradient.matrix),
          0);
      Twin.assertHolds(
          Plain.of(1, data.plain.rows, (row, column) -> 1).multiply(gradient.plain),
          layer.backwardBias(gradient.matrix),
          0);
    }
  }

  @Test
  void denseAgreesWithFiniteDifferences() {
    Dense layer = new Dense(5, 3);
    ResidentMatrix data = normal(4, 5);
    ResidentMatrix weights = normal(5, 3);
    ResidentMatrix bias = normal(1, 3);
    ResidentMatrix gradient = normal(4, 3);
    assertIsGradient(
        layer.backwardData(weights, gradient),
        it -> layer.forward(it, weights, bias),
        data,
        gradient);
    assertIsGradient(
        layer.backwardWeights(data, gradient),
        it -> layer.forward(data, it, bias),
        weights,
        gradient);
    assertIsGradient(
        layer.backwardBias(gradient), it -> layer.forward(data, weights, it), bias, gradient);
  }

  @Test
  void denseRefusesOperandsOfTheWrongShapeWithTheNumbers() {
    Dense layer = new Dense(5, 3);
    ResidentMatrix data = zeros(4, 5);
    ResidentMatrix weights = zeros(5, 3);
    assertRefused("outputs is 0", () -> new Dense(5, 0));
    assertRefused(
        "data is 5 x 3, but must have a column for each of 5 inputs",
        () -> layer.forward(weights, weights));
    assertRefused(
        "weights is 3 x 5, but must be 5 x 3", () -> layer.forward(data, weights.transpose()));
    assertRefused("weights is f32", () -> layer.forward(data, weights.copy(Precision.F32)));
    assertRefused(
        "bias is 1 x 1, but must be a vector", () -> layer.forward(data, weights, zeros(1, 1)));
    assertRefused("bias is null", () -> layer.forward(data, weights, null));
    assertRefused("outputGradient is 4 x 5", () -> layer.backwardData(weights, data));
    assertRefused(
        "outputGradient is 5 x 3, but must have the 4 rows of data",
        () -> layer.backwardWeights(data, weights));
  }
}
