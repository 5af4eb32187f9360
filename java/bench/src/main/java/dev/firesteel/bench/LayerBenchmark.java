package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Pooling;
import dev.firesteel.nn.Window;
import java.io.IOException;
import java.util.Locale;

/** A forward and a backward pass of one layer, against PyTorch's with TF32 off. */
final class LayerBenchmark {
  private static final int BATCH = Math.max(1, 128 / Benchmarks.SHRINK);
  private static final int CALLS = 20;
  private static final int ROUNDS = 5;

  private final PythonPeers python;

  private LayerBenchmark(PythonPeers python) {
    this.python = python;
  }

  static void run() throws IOException {
    try (PythonPeers python = new PythonPeers("resident.py", 1)) {
      LayerBenchmark bench = new LayerBenchmark(python);
      Timing.header("Layer, batch " + BATCH, "Firesteel", "PyTorch", "Times as fast");
      bench.convolve("3 x 3, 64 to 64 at 56", Precision.F32, 0.9, 64, 56, 64, 3, 1, 1);
      bench.convolve("3 x 3, 64 to 64 at 56", Precision.F64, 0, 64, 56, 64, 3, 1, 1);
      bench.convolve("3 x 3, 256 to 256 at 14", Precision.F32, 0, 256, 14, 256, 3, 1, 1);
      bench.convolve("7 x 7 by 2, 3 to 64 at 224", Precision.F32, 0, 3, 224, 64, 7, 2, 1);
      bench.convolve("1 x 1, 256 to 64 at 56", Precision.F32, 0, 256, 56, 64, 1, 1, 1);
      bench.convolve("3 x 3 depthwise, 128 at 28", Precision.F32, 0, 128, 28, 128, 3, 1, 128);
      bench.pool("max", 3);
      bench.pool("avg", 2);
    }
  }

  private static ResidentMatrix random(long rows, long columns, Precision precision) {
    return ComputeContext.shared().zeros(rows, columns, precision).fillUniform(1, 0, 1);
  }

  /** The sizes are the channels, the images' side, the filters, theirs, the stride and groups. */
  private void convolve(String name, Precision precision, double target, int... sizes)
      throws IOException {
    Window window = Window.of(sizes[3], sizes[3]).withStride(sizes[4]).withPadding(sizes[3] / 2);
    Convolution layer =
        new Convolution(new ImageShape(sizes[0], sizes[1], sizes[1]), sizes[2], window, sizes[5]);
    try (ResidentMatrix images = random(BATCH, layer.input().size(), precision);
        ResidentMatrix filter = random(sizes[2], layer.filterSize(), precision);
        ResidentMatrix bias = random(1, sizes[2], precision);
        ResidentMatrix gradient = random(BATCH, layer.output().size(), precision)) {
      Runnable both =
          () -> {
            layer.forward(images, filter, bias).close();
            layer.backwardData(filter, gradient).close();
            layer.backwardFilter(images, gradient).close();
            layer.backwardBias(gradient).close();
          };
      compare(
          "Convolution " + name + ", " + precision, both, gradient, target, "convolution", sizes);
    }
  }

  private void pool(String kind, int side) throws IOException {
    ImageShape input = new ImageShape(64, 112, 112);
    Window window = Window.of(side, side).withStride(2).withPadding((side - 1) / 2);
    Pooling layer =
        kind.equals("max") ? Pooling.max(input, window) : Pooling.average(input, window);
    try (ResidentMatrix images = random(BATCH, input.size(), Precision.F32);
        ResidentMatrix gradient = random(BATCH, layer.output().size(), Precision.F32)) {
      Runnable both =
          () -> {
            layer.forward(images).close();
            layer.backward(images, gradient).close();
          };
      String name = "Pooling, " + kind + ", " + side + " x " + side + " by 2, 64 at 112, F32";
      compare(name, both, gradient, 0, kind, input.channels(), input.height(), side);
    }
  }

  /** A target of 0 is none. */
  private void compare(
      String name, Runnable both, ResidentMatrix used, double target, String work, int... sizes)
      throws IOException {
    StringBuilder request = new StringBuilder(work);
    request.append(used.precision() == Precision.F32 ? " float32 " : " float64 ");
    request.append(CALLS).append(' ').append(BATCH);
    for (int size : sizes) {
      request.append(' ').append(size);
    }
    Timing.queued(1, both, used);
    double[][] times = new double[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      times[0][round] = Timing.queued(CALLS, both, used);
      times[1][round] = python.time("PyTorch", request.toString());
    }
    double ours = Timing.median(times[0]);
    double peer = Timing.median(times[1]);
    Timing.row(
        name,
        Timing.show(ours),
        Timing.show(peer),
        target > 0
            ? Timing.atLeast(peer / ours, target)
            : String.format(Locale.ROOT, "%.2f", peer / ours));
  }
}
