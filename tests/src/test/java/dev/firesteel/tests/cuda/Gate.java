package dev.firesteel.tests.cuda;

import static dev.firesteel.cuda.ElementType.INT;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import dev.firesteel.cuda.Slice;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * A kernel that holds a stream up until Java lets it go, so that tests need no timing. It gives up
 * after some seconds, and {@link #open} then fails: a call that must not wait did.
 */
final class Gate {
  private static final String SOURCE =
      "__global__ void hold(volatile int* flags) {"
          + "  const long long start = clock64();"
          + "  while (!flags[0] && clock64() - start < 10000000000) __nanosleep(1000);"
          + "  flags[1] = !flags[0];"
          + "}";

  private final ByteBuffer flags = ByteBuffer.allocateDirect(8).order(ByteOrder.LITTLE_ENDIAN);
  private final Slice<int[]> locked;
  private final Kernel kernel;

  /** Also takes the first use of the kernel that fills, for which the driver may wait. */
  Gate(Gpu gpu) {
    locked = gpu.pageLock(flags).as(INT);
    kernel = gpu.compile(SOURCE, "hold");
    try (CudaStream stream = gpu.stream();
        CudaBuffer<int[]> first = gpu.deviceBuffer(INT, 1)) {
      stream.fill(first, 1);
      stream.synchronize();
    }
  }

  Gate hold(CudaStream stream) {
    flags.putInt(0, 0);
    stream.launch(kernel, Grid.of(1, 1), locked);
    return this;
  }

  void release() {
    flags.putInt(0, 1);
  }

  void open() {
    release();
    assertEquals(0, locked.toArray()[1], "the test waited for the stream that was held");
  }
}
