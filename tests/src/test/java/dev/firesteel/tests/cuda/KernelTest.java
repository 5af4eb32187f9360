package dev.firesteel.tests.cuda;

import static dev.firesteel.cuda.ElementType.BYTE;
import static dev.firesteel.cuda.ElementType.DOUBLE;
import static dev.firesteel.cuda.ElementType.FLOAT;
import static dev.firesteel.cuda.ElementType.INT;
import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.CudaException;
import dev.firesteel.Lease;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import dev.firesteel.cuda.Slice;
import dev.firesteel.tests.support.Checks;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KernelTest extends GpuFixture {
  private static final Grid ONE = Grid.of(1, 1);
  private static final String AXPY =
      "template <class T> __global__ void axpy(long long n, T alpha, const T* x, T* y) {"
          + "  const long long i = 1ll * blockIdx.x * blockDim.x + threadIdx.x;"
          + "  if (i < n) y[i] += alpha * x[i];"
          + "}";

  @Test
  void everyKindOfArgumentArrives() {
    Kernel kernel =
        gpu.compile(
            "struct Pair { short a; double b; }; enum Side { LEFT, RIGHT };extern \"C\" __global__"
                + " void each(double* out, signed char c, Pair p, bool z, short s,    unsigned u,"
                + " size_t l, float f, double d, Side e, const void* none) {  double got[] = {1.0 *"
                + " c, 1.0 * p.a, p.b, 1.0 * z, 1.0 * s, 1.0 * u, 1.0 * l, f, d,      1.0 * e, 1.0"
                + " * !none, OPTION};  out[threadIdx.x] = got[threadIdx.x];}",
            "each",
            "-DOPTION=12",
            "--std=c++20");
    byte[] pair =
        ByteBuffer.allocate(16)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putShort(0, (short) -2)
            .putDouble(8, 0.5)
            .array();
    for (CudaBuffer<byte[]> buffer : everyKind(104).subList(0, 3)) {
      Slice<double[]> out = buffer.as(DOUBLE).range(1, 13);
      stream.launch(
          kernel,
          Grid.of(1, 12),
          out,
          (byte) -1,
          pair,
          true,
          (short) -5,
          -1,
          1L << 40,
          1.5f,
          2.5,
          1,
          out.range(3, 3));
      assertArrayEquals(
          new double[] {-1, -2, 0.5, 1, -5, 0xFFFFFFFFL, 1L << 40, 1.5, 2.5, 1, 1, 12},
          out.toArray());
    }
  }

  @Test
  void aReferenceTakesABufferAsAPointerDoes() {
    Kernel kernel =
        gpu.compile("__global__ void next(int& to, const int& at) { to = at + 1; }", "next");
    CudaBuffer<int[]> pair = gpu.deviceBuffer(INT, 2);
    assertRefused("argument 2 is of type int", () -> stream.launch(kernel, Grid.of(1, 1), pair, 1));
    stream.launch(kernel, Grid.of(1, 1), pair.range(1, 2), pair);
    assertArrayEquals(new int[] {0, 1}, pair.toArray());
  }

  @Test
  void theGridHasItsSidesAndItsSharedMemory() {
    Kernel kernel =
        gpu.compile(
            "__global__ void sides(unsigned* out) {"
                + "  extern __shared__ volatile unsigned shared[];"
                + "  shared[15000] = gridDim.z;"
                + "  out[0] = gridDim.x; out[1] = gridDim.y; out[2] = shared[15000];"
                + "  out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;"
                + "}",
            "sides");
    CudaBuffer<int[]> out = gpu.deviceBuffer(INT, 6);
    stream.launch(kernel, Grid.covering(0, 32), out);
    assertArrayEquals(new int[6], out.toArray());
    stream.launch(kernel, Grid.of(2, 3, 4, 5, 6, 7).withSharedMemory(60_004), out);
    assertArrayEquals(new int[] {2, 3, 4, 5, 6, 7}, out.toArray());
  }

  @Test
  void aLaunchThatDoesNotSuitItsKernelIsRefused() {
    Kernel axpy = gpu.compile(AXPY, "axpy<float>");
    CudaBuffer<float[]> x = gpu.deviceBuffer(FLOAT, 8);
    ResidentMatrix doubles = context.zeros(2, 2, Precision.F64);
    ResidentMatrix floats = context.zeros(2, 2, Precision.F32);
    assertRefused(
        "there are 3 arguments, but axpy<float> takes 4: (long, float, a buffer of float, a buffer"
            + " of float)",
        () -> stream.launch(axpy, ONE, 1L, 1f, x));
    assertRefused(
        "argument 1 is of type int, but axpy<float> takes long there",
        () -> stream.launch(axpy, ONE, 1, 1f, x, x));
    assertRefused("argument 2 is of type double", () -> stream.launch(axpy, ONE, 1L, 1.0, x, x));
    assertRefused("argument 2 is of type int", () -> stream.launch(axpy, ONE, 1L, 1, x, x));
    assertRefused("argument 1 is a buffer of float", () -> stream.launch(axpy, ONE, x, 1f, x, x));
    assertRefused("argument 3 is of type long", () -> stream.launch(axpy, ONE, 1L, 1f, 4096L, x));
    assertRefused(
        "argument 3 is an array of 8 bytes",
        () -> stream.launch(axpy, ONE, 1L, 1f, new byte[8], x));
    assertRefused(
        "argument 4 is a buffer of int, but axpy<float> takes a buffer of float",
        () -> stream.launch(axpy, ONE, 1L, 1f, x, x.as(INT)));
    assertRefused(
        "argument 4 is a matrix of double", () -> stream.launch(axpy, ONE, 1L, 1f, x, doubles));
    assertRefused(
        "argument 4 is a transposed view",
        () -> stream.launch(axpy, ONE, 1L, 1f, x, floats.transpose()));
    assertRefused(
        "argument 3 is a float[], but must be",
        () -> stream.launch(axpy, ONE, 1L, 1f, new float[1], x));
    assertRefused("argument 3 is null", () -> stream.launch(axpy, ONE, 1L, 1f, null, x));
    assertRefused(
        "argument 3 starts 1 bytes past a multiple of 4",
        () -> stream.launch(axpy, ONE, 1L, 1f, x.as(BYTE).range(1, 5).as(FLOAT), x));

    Kernel small = gpu.compile("__global__ void __launch_bounds__(64) small(float4*) {}", "small");
    assertRefused(
        "argument 1 starts 8 bytes past a multiple of 16",
        () -> stream.launch(small, ONE, floats.rowRange(1, 2)));
    assertRefused(
        "the grid has 65 threads in a block, but small can have at most 64",
        () -> stream.launch(small, Grid.of(1, 65), x));
    assertRefused(
        "the grid has 65536 blocks along y",
        () -> stream.launch(small, Grid.of(1, 65536, 1, 1), x));
    assertRefused(
        "the grid has 1048576 bytes of shared memory",
        () -> stream.launch(small, ONE.withSharedMemory(1 << 20), x));
    assertArrayEquals(new float[8], x.toArray());
  }

  @Test
  void aCompileErrorHasTheLog() {
    assertContains(
        assertThrows(CudaException.class, () -> gpu.compile("\n__global__ void k() { oops; }", "k"))
            .getMessage(),
        "source.cu(2): error: identifier \"oops\" is undefined");
    assertContains(
        assertThrows(CudaException.class, () -> gpu.compile(AXPY, "axpy<int>", "--oops"))
            .getMessage(),
        "--oops");
    assertRefused(
        "name is \"axpy\", but the source has no __global__ function",
        () -> gpu.compile(AXPY, "axpy"));
    assertRefused("CUDA C cannot hold a NUL", () -> gpu.compile("\0", "k"));
    assertRefused("source is null", () -> gpu.compile(null, "k"));
  }

  @Test
  void theCacheKeepsAKernelUnlessItIncludesFiles(@TempDir Path folder) throws IOException {
    Path cache = Files.createDirectory(folder.resolve("cache"));
    Checks.withProperty(
        "firesteel.kernelCache",
        cache.toString(),
        () -> {
          open(Checks.on(Backend.GPU));
          return null;
        });
    CudaBuffer<int[]> out = gpu.pageLockedBuffer(INT, 1);
    String source = "__global__ void set(int* out) { *out = VALUE; }";
    for (int value : new int[] {1, 2, 1}) {
      stream.launch(gpu.compile(source, "set", "-DVALUE=" + value), ONE, out);
      assertEquals(value, out.toArray()[0]);
      Files.writeString(folder.resolve("value.h"), "#define VALUE " + -value);
      stream.launch(gpu.compile("#include \"value.h\"\n" + source, "set", "-I" + folder), ONE, out);
      assertEquals(-value, out.toArray()[0]);
    }
    assertEquals(2, cache.toFile().list().length);
  }

  @Test
  void aKernelTakesItsPlaceAmongTheOperationsOnItsMatrices() {
    Kernel axpy = gpu.compile(AXPY, "axpy<double>");
    ResidentMatrix x = context.zeros(1000, 1000, Precision.F64).fill(1);
    ResidentMatrix y = x.add(x);
    y.inPlace().multiply(1.0);
    Gate gate = new Gate(gpu).hold(stream);
    stream.launch(axpy, Grid.covering(999_000, 256), 999_000L, 3.0, x, y.rowRange(1, 1000));
    y.inPlace().multiply(2.0);
    x.fill(100);
    x.close();
    gate.open();
    assertEquals(List.of(4.0, 10.0, 10.0), List.of(y.get(0, 999), y.get(1, 0), y.get(999, 999)));

    ResidentMatrix product = y.multiply(y.copy().fill(1));
    stream.launch(axpy, Grid.covering(1_000_000, 256), 1_000_000L, -0.001, product, y);
    assertEquals(0, y.normMax(), 1e-12);
  }

  @Test
  void onlyAPointerThatIsNotConstWritesItsMatrix() {
    open(Checks.on(Backend.AUTO));
    Kernel axpy = gpu.compile(AXPY, "axpy<double>");
    ResidentMatrix x = context.matrix(1, 2, new double[] {1, 2});
    ResidentMatrix y = context.matrix(2, 1, new double[] {10, 20});
    assertFalse(y.isOnDevice());
    try (Lease lease = x.leaseOnHost(Lease.Access.READ)) {
      stream.launch(axpy, Grid.of(1, 2), 2L, 2.0, x, y);
      assertThrows(
          IllegalStateException.class,
          () -> stream.launch(axpy, ONE, 1L, 1.0, y, x),
          lease::toString);
    }
    assertTrue(x.isOnHost() && !y.isOnHost());
    assertArrayEquals(new double[] {12, 24}, y.toDoubleArray());
  }
}
