package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.Lease;
import dev.firesteel.Lease.Access;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Stats;
import dev.firesteel.Stats.Activity;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Gemm;
import dev.firesteel.tests.support.NeedsGpu;
import dev.firesteel.tests.support.Probe;
import dev.firesteel.tests.support.Threads;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** The memory manager on a real GPU. The Rust tests run it on simulated ones. */
class EvictionTest {
  private static final int MEBIBYTE = 1 << 20;

  private static ComputeContext.Builder onGpu(int mebibytes) {
    return ComputeContext.builder()
        .backend(Backend.GPU)
        .devices(0)
        .deviceMemoryLimit((long) mebibytes * MEBIBYTE);
  }

  private static ResidentMatrix mebibyteOf(ComputeContext context, double value) {
    return context.zeros(512, 256, Precision.F64).fill(value);
  }

  @NeedsGpu
  void aHundredProductsWithOneMatrixUploadItOnce() {
    try (ComputeContext context = onGpu(64).build()) {
      ResidentMatrix x =
          context.matrix(500, 500, DoubleStream.generate(() -> 1).limit(250_000).toArray());
      for (int call = 0; call < 100; call++) {
        try (ResidentMatrix product = x.multiply(x)) {
          assertEquals(500, product.get(call, call));
        }
      }
      Stats stats = context.stats();
      assertEquals(1, stats.count(Activity.UPLOAD));
      assertEquals(2_000_000, stats.bytes(Activity.UPLOAD));
      assertEquals(800, stats.bytes(Activity.DOWNLOAD));
      assertEquals(2, stats.count(Activity.DRIVER_ALLOCATION));
      assertArrayEquals(new long[] {100}, stats.deviceCalls());
      assertTrue(stats.time(Activity.STARTUP).toNanos() > 0);
    }
  }

  @NeedsGpu
  void theLeastRecentlyUsedGoesAndOnlyChangedOnesAreCopiedBack() {
    try (ComputeContext context = onGpu(3).build()) {
      ResidentMatrix[] x = {mebibyteOf(context, 0), mebibyteOf(context, 1), mebibyteOf(context, 2)};
      x[0].scale(5);
      ResidentMatrix fourth = mebibyteOf(context, 3);
      assertTrue(x[0].isOnDevice() && !x[1].isOnDevice() && x[2].isOnDevice());
      assertEquals("ResidentMatrix[512 x 256, F64, on the host]", x[1].toString());

      fourth.axpy(1, x[1]);
      assertEquals("ResidentMatrix[512 x 256, F64, on the host and device 0]", x[1].toString());
      x[0].scale(5);
      fourth.axpy(1, x[2]);
      assertFalse(x[1].isOnDevice());
      assertEquals(3, context.stats().count(Activity.EVICTION));
      assertEquals(2 * MEBIBYTE, context.stats().bytes(Activity.DOWNLOAD));
      assertEquals(6, fourth.get(511, 255));
    }
  }

  @NeedsGpu
  void leasedMatricesStayAndAreNamedWhenNothingElseCanGo() {
    try (ComputeContext context = onGpu(3).build()) {
      ResidentMatrix x = mebibyteOf(context, 1);
      ResidentMatrix y = mebibyteOf(context, 2);
      Lease first = x.leaseOnDevice(Access.WRITE);
      Lease second = y.leaseOnDevice(Access.READ);
      ResidentMatrix sum = x.add(y);
      assertContains(
          assertThrows(MemoryExhaustedException.class, sum::exp).getMessage(),
          "no room for 2097152 bytes on device 0",
          "deviceMemoryLimit is 3145728 bytes",
          "Locked: 2097152 bytes for this call's operands, 2097152 by leases");
      assertTrue(x.isOnDevice() && y.isOnDevice());
      assertThrows(IllegalStateException.class, () -> x.leaseOnHost(Access.WRITE));
      second.close();
      assertEquals(9, sum.multiplyElements(sum).get(0, 0));
      first.close();
      Lease onHost = x.leaseOnHost(Access.WRITE);
      assertContains(
          assertThrows(IllegalStateException.class, () -> x.scale(2)).getMessage(),
          "leased on the host");
      onHost.close();
    }
  }

  @NeedsGpu
  void underAutoWhatIsTooSmallOrTooLargeRunsOnTheCpu() {
    try (ComputeContext context = onGpu(3).backend(Backend.AUTO).build()) {
      ResidentMatrix small = context.zeros(1, 256, Precision.F64).add(1);
      assertFalse(small.isOnDevice());
      assertTrue(mebibyteOf(context, 1).add(small).isOnDevice());
      assertEquals(0, context.stats().fallbacks());
      ResidentMatrix large = context.zeros(2048, 256, Precision.F64);
      assertEquals(2048 * 256, large.add(small).sum());
      assertEquals(3, context.stats().fallbacks());
      assertEquals(0, context.stats().count(Activity.COLLECTION));
    }
  }

  @NeedsGpu
  void operandsOnDifferentDevicesJustWork() {
    try (ComputeContext context = onGpu(200).devices(0, 0).build()) {
      ResidentMatrix x = context.zeros(3000, 1000, Precision.F64).fillUniform(1, 0, 1);
      ResidentMatrix y = x.multiply(-1);
      x.moveToDevice(0);
      y.moveToDevice(1);
      assertContains(y.toString(), ", on device 1]");
      assertEquals(0, x.add(y).normMax());
      assertContains(y.toString(), ", on device 0 and device 1]");
      y.axpy(2, x);
      assertContains(y.toString(), ", on device 1]");
      assertEquals(0, x.subtract(y).normMax());
      assertRefused("device is 2, but the context has 2 devices", () -> x.moveToDevice(2));
    }
  }

  @NeedsGpu
  void productsOfArraysAndTrainingRowsEvictMatrices() {
    try (ComputeContext context = onGpu(16).build()) {
      List<ResidentMatrix> kept = new ArrayList<>();
      IntStream.range(0, 16).forEach(i -> kept.add(mebibyteOf(context, i)));
      Gemm.packed(300, 300, 300).verify(context.blas(), Precision.F64);
      try (TrainingSet set =
          TrainingSet.builder(context, 8).add(new double[800_000], new double[100_000]).build()) {
        assertEquals(100_000, set.numRows());
        assertTrue(context.stats().count(Activity.EVICTION) >= 8);
        IntStream.range(0, 16).forEach(i -> assertEquals(i, kept.get(i).mean()));
        assertTrue(context.stats().deviceBytes() <= 16 * MEBIBYTE);
      }
    }
  }

  @NeedsGpu
  void twoJvmsShareOneGpu() {
    Threads.inParallel(
        2,
        jvm ->
            assertContains(
                new ChildJvm().backend("gpu").run(Probe.class, "resident"),
                "resident: right, holding under 128 MiB"));
  }
}
