package dev.firesteel.bench;

import dev.firesteel.ComputeContext;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.ElementType;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;

/** Launches against CuPy's, and copies of page-locked memory against the driver's own. */
final class StreamBenchmark {
  private static final String SOURCE =
      "__global__ void empty() {} __global__ void four(float*, float*, float, int) {}";
  private static final int LAUNCHES = 20_000;
  private static final int ROUNDS = 7;

  private StreamBenchmark() {}

  static void run() throws IOException {
    NativePeers.load();
    Gpu gpu = Gpu.of(ComputeContext.shared());
    try (CudaStream stream = gpu.stream()) {
      launches(gpu, stream);
      System.out.println();
      Timing.header("Copy", "Firesteel", "Ceiling", "Share of the ceiling");
      copies(gpu, stream, 512 << 20, 3);
      copies(gpu, stream, 4 << 20, 200);
    }
  }

  private static double queued(CudaStream stream, int calls, Runnable work) {
    return Timing.mean(
            1,
            () -> {
              Timing.mean(calls, work);
              stream.synchronize();
            })
        / calls;
  }

  private static void launches(Gpu gpu, CudaStream stream) throws IOException {
    try (PythonPeers python = new PythonPeers("resident.py", 1);
        Kernel empty = gpu.compile(SOURCE, "empty");
        Kernel four = gpu.compile(SOURCE, "four");
        CudaBuffer<float[]> x = gpu.deviceBuffer(ElementType.FLOAT, 1);
        CudaBuffer<float[]> y = gpu.deviceBuffer(ElementType.FLOAT, 1)) {
      Grid one = Grid.of(1, 1);
      Timing.header("Empty kernel", "Firesteel", "CuPy", "Times as fast");
      for (int count : new int[] {0, 4}) {
        Runnable launch =
            count == 0
                ? () -> stream.launch(empty, one)
                : () -> stream.launch(four, one, x, y, 2f, 3);
        double[][] times = new double[2][ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
          times[0][round] = queued(stream, LAUNCHES, launch);
          times[1][round] = python.time("CuPy", "launch float32 " + LAUNCHES + " " + count);
        }
        double ours = Timing.median(times[0]);
        double peer = Timing.median(times[1]);
        Timing.row(
            count + " arguments",
            Timing.show(ours),
            Timing.show(peer),
            Timing.atLeast(peer / ours, 1));
      }
    }
  }

  private static void copies(Gpu gpu, CudaStream stream, int bytes, int calls) {
    long[] values = new SplittableRandom(1).longs(bytes / Long.BYTES).toArray();
    try (CudaBuffer<long[]> host = gpu.pageLockedBuffer(ElementType.LONG, values.length);
        CudaBuffer<long[]> device = gpu.deviceBuffer(ElementType.LONG, values.length)) {
      host.write(values);
      for (boolean isUpload : new boolean[] {true, false}) {
        Runnable copy = () -> stream.copy(isUpload ? host : device, isUpload ? device : host);
        double[][] times = new double[2][ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
          times[0][round] = queued(stream, calls, copy);
          times[1][round] = NativePeers.copyPageLocked(bytes, isUpload, calls);
        }
        double ours = Timing.median(times[0]);
        double peer = Timing.median(times[1]);
        Timing.row(
            (bytes >> 20) + (isUpload ? " MiB to the GPU" : " MiB from the GPU"),
            rate(bytes, ours),
            rate(bytes, peer),
            Timing.atLeast(peer / ours, 0.95));
        if (isUpload) {
          host.write(new long[values.length]);
        }
      }
      if (!Arrays.equals(values, host.toArray())) {
        throw new AssertionError("the values changed on their way");
      }
    }
  }

  private static String rate(int bytes, double seconds) {
    return String.format(Locale.ROOT, "%.1f GB/s", bytes / seconds / 1e9);
  }
}
