package dev.firesteel.tests.blas;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.Precision;
import dev.firesteel.Stats;
import dev.firesteel.Transpose;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Gemm;
import dev.firesteel.tests.support.NeedsGpu;
import dev.firesteel.tests.support.Probe;
import dev.firesteel.tests.support.Resources;
import dev.firesteel.tests.support.Threads;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Random;
import org.junit.jupiter.api.io.TempDir;

/** What only a real GPU can show. The Rust tests run the same scheduling on simulated devices. */
class GpuTest {
  private static ComputeContext.Builder onGpu(int... devices) {
    return ComputeContext.builder().backend(Backend.GPU).devices(devices);
  }

  @NeedsGpu
  void devicesTakeTurnsExactlyUnderManyThreads() {
    try (ComputeContext context = onGpu(0, 0, 0).build()) {
      Threads.inParallel(
          16,
          thread -> {
            for (int call = 0; call < 150; call++) {
              Gemm.packed(thread + 1, 7, 9).verify(context.blas(), Precision.F32);
            }
          });
      assertArrayEquals(new long[] {800, 800, 800}, context.stats().deviceCalls());
      assertEquals(0, context.stats().cpuCalls());
      assertTrue(context.stats().pageLockedBytes() < 256 << 20);
    }
  }

  @NeedsGpu
  void oneProductSpansAllDevicesAndExceedsTheirLimit() {
    Random random = new Random(10);
    long limit = 5 << 20;
    try (ComputeContext context = onGpu(0, 0).deviceMemoryLimit(limit).build()) {
      for (int call = 1; call <= 4; call++) {
        Gemm.random(random, 1100, 1000 + 50 * call, 1200, 1)
            .verify(context.blas(), Precision.values()[call % 2]);
        assertArrayEquals(new long[] {call, call}, context.stats().deviceCalls());
        assertTrue(context.stats().deviceBytes() <= 2 * limit);
      }
    }
  }

  @NeedsGpu
  void aTallFirstPanelWorksInEveryOrientation() {
    Random random = new Random(11);
    try (ComputeContext context = onGpu(0).build()) {
      for (int flags = 0; flags < 8; flags++) {
        // Only the wider one defers columns.
        Gemm gemm = new Gemm(1100, flags < 4 ? 1000 : 1030, 2100);
        gemm.transposeA = Transpose.values()[flags & 1];
        gemm.transposeB = Transpose.values()[flags >> 1 & 1];
        gemm.fill(random, 3).verify(context.blas(), Precision.F64);
      }
    }
  }

  @NeedsGpu
  void stagingIsBoundedAndWarmCallsTakeNoMore() {
    try (ComputeContext context = onGpu(0).build()) {
      Gemm gemm = Gemm.packed(300_000, 20, 20);
      gemm.verify(context.blas(), Precision.F64);
      Stats first = context.stats();
      gemm.run(context.blas(), Precision.F64);
      Gemm.packed(50, 50, 50).verify(context.blas(), Precision.F32);
      assertEquals(first.deviceBytes(), context.stats().deviceBytes());
      assertEquals(first.pageLockedBytes(), context.stats().pageLockedBytes());

      Threads.inParallel(
          8, thread -> Gemm.packed(60_000, 20, 20).verify(context.blas(), Precision.F64));
      assertTrue(context.stats().pageLockedBytes() < 256 << 20);
    }
  }

  @NeedsGpu
  void eightThreadsShareATinyLimit() {
    try (ComputeContext context = onGpu(0).deviceMemoryLimit(200_000).build()) {
      Threads.inParallel(
          8,
          thread -> {
            Random random = new Random(thread);
            for (int call = 0; call < 30; call++) {
              Gemm.upTo(random, 300, 1 + call % 3).verify(context.blas(), Precision.F64);
              assertTrue(context.stats().deviceBytes() <= 200_000);
            }
          });
    }
  }

  @NeedsGpu
  void anImpossibleLimitThrowsUnderGpuAndFallsBackUnderAuto() {
    Gemm gemm = Gemm.packed(900, 900, 900);
    ComputeContext.Builder builder = onGpu(0).threads(1).deviceMemoryLimit(100);
    try (ComputeContext context = builder.build()) {
      double[] before = gemm.c.array.clone();
      Exception e =
          assertThrows(
              MemoryExhaustedException.class, () -> gemm.run(context.blas(), Precision.F64));
      assertContains(e.getMessage(), "deviceMemoryLimit is 100 bytes");
      assertArrayEquals(before, gemm.c.array);
    }
    try (ComputeContext context = builder.backend(Backend.AUTO).build()) {
      gemm.verify(context.blas(), Precision.F64);
      assertEquals(1, context.stats().fallbacks());
    }
  }

  @NeedsGpu
  void aDeviceThatIsNotThereIsRefused() {
    assertRefused("devices names GPU 999", () -> onGpu(0, 999).build());
    assertRefused("devices names GPU 999", () -> onGpu(999).backend(Backend.AUTO).build());
  }

  @NeedsGpu
  void autoLoadsEachLibraryOnlyWhenItIsNeeded() {
    String output =
        new ChildJvm()
            .backend("auto")
            .options("-Dfiresteel.threads=2", "-Dfiresteel.devices=")
            .run(Probe.class, "score", "small", "libraries", "large", "libraries", "stats");
    assertContains(
        output,
        "small: right\nlibraries: []\nlarge: right\nlibraries: [cuda, cublas]",
        "cpuCalls=1,");
    assertContains(
        new ChildJvm().backend("gpu").run(Probe.class, "score", "libraries"),
        "libraries: [cuda, nvrtc]");
  }

  @NeedsGpu
  void withABrokenCusparseOnlySparseProductsLeaveTheGpu(@TempDir Path folder) throws IOException {
    Resources.copy("fake_cuda.so", folder.resolve("libcusparse.so.12"));
    String path = "-Dfiresteel.cudaLibraryPath=" + folder;
    assertContains(
        new ChildJvm().backend("gpu").options(path).run(Probe.class, "sparse", "resident", "large"),
        "sparse: java.lang.IllegalStateException: cuSPARSE is missing",
        "resident: right",
        "large: right");
    assertContains(
        new ChildJvm()
            .backend("auto")
            .options(path)
            .run(Probe.class, "sparse", "resident", "stats"),
        "sparse: right",
        "resident: right",
        "fallbacks=1");
  }

  @NeedsGpu
  void withABrokenCudnnConvolutionsStayOnTheGpu(@TempDir Path folder) throws IOException {
    Resources.copy("fake_cuda.so", folder.resolve("libcudnn.so.9"));
    ChildJvm jvm = new ChildJvm().backend("gpu").options("-Dfiresteel.cudaLibraryPath=" + folder);
    assertContains(
        jvm.run(Probe.class, "convolve", "stats", "describe"),
        "convolve: right",
        "cpuCalls=0, fallbacks=0",
        "cuDNN 9 is missing, so convolutions use im2col");
  }

  @NeedsGpu
  void scoringNeedsNoNvrtc(@TempDir Path folder) throws IOException {
    Resources.copy("fake_cuda.so", folder.resolve("libnvrtc.so.13"));
    Resources.copy("fake_cuda.so", folder.resolve("libnvrtc.so.12"));
    ChildJvm jvm = new ChildJvm().backend("gpu").options("-Dfiresteel.cudaLibraryPath=" + folder);
    assertContains(
        jvm.run(Probe.class, "score", "score", "describe"),
        "score: 0.5\nscore: 0.5",
        "NVRTC is missing");
  }

  @NeedsGpu
  void hiddenDevicesGiveCpuResultsAndTheReason() {
    String output =
        new ChildJvm()
            .backend("auto")
            .variable("CUDA_VISIBLE_DEVICES", "")
            .run(Probe.class, "large", "describe");
    assertContains(output, "large: right", "CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES is \"\"");
  }

  @NeedsGpu
  void infoNamesTheDriverLibrariesAndDevices() {
    assertContains(
        new ChildJvm().backend("auto").info(),
        "Driver: CUDA 1",
        "cuBLAS: 1",
        "NVRTC: 1",
        "GPU 0: ",
        "compute capability");
  }
}
