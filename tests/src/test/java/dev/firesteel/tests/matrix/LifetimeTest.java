package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.Lease;
import dev.firesteel.Lease.Access;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Stats;
import dev.firesteel.Stats.Activity;
import dev.firesteel.StatsMXBean;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Probe;
import dev.firesteel.tests.support.Threads;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import javax.management.JMException;
import javax.management.JMX;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Closing, forgetting, leases and statistics, on any back end. */
class LifetimeTest extends MatrixFixture {

  private static void assertIllegal(String part, Executable call) {
    assertContains(assertThrows(IllegalStateException.class, call).getMessage(), part);
  }

  @Test
  void closeFreesAtOnceAndLaterUseThrows() {
    ResidentMatrix x = zeros(500, 500).fill(1);
    ResidentSparseMatrix sparse = x.toSparse();
    assertTrue(resident(context) >= 250_000 * (8 + 12));
    for (int times = 0; times < 2; times++) {
      x.close();
      sparse.close();
      assertEquals(0, resident(context));
    }
    assertIllegal("the ResidentMatrix is closed", x::sum);
    assertIllegal("the ResidentMatrix is closed", () -> zeros(1, 1).add(x));
    assertIllegal("the ResidentSparseMatrix is closed", sparse::toDense);

    ResidentMatrix orphan = zeros(1, 1);
    context.close();
    assertIllegal("the ResidentMatrix is closed", orphan::sum);
    assertIllegal("the ComputeContext is closed", () -> zeros(1, 1));
    orphan.close();
  }

  @Test
  void closingDuringAProductDefersTheFree() {
    for (int trial = 0; trial < 20; trial++) {
      ResidentMatrix x = zeros(400, 400).fill(2);
      CountDownLatch multiplying = new CountDownLatch(1);
      CompletableFuture<Void> products =
          CompletableFuture.runAsync(
              () ->
                  assertIllegal(
                      "closed",
                      () -> {
                        while (true) {
                          try (ResidentMatrix product = x.multiply(x)) {
                            multiplying.countDown();
                            assertEquals(1600, product.min());
                          }
                        }
                      }));
      while (multiplying.getCount() > 0 && !products.isDone()) {
        Thread.yield();
      }
      x.close();
      // This takes the freed memory, and would spoil a product that still read it.
      zeros(400, 400).close();
      products.join();
      assertEquals(0, resident(context));
    }
  }

  @Test
  void threeThreadsAllocateUseAndClose() {
    AtomicReference<ResidentMatrix> x = new AtomicReference<>();
    Threads.inParallel(1, thread -> x.set(zeros(300, 300)));
    Threads.inParallel(
        1,
        thread -> {
          x.get().inPlace().exp();
          assertEquals(90_000, x.get().sum());
        });
    Threads.inParallel(1, thread -> x.get().close());
    assertEquals(0, resident(context));
  }

  @Test
  void aForgottenMatrixIsReclaimedAndTracedOnRequest() {
    String traced =
        new ChildJvm().options("-Dfiresteel.traceLeaks=true").run(Probe.class, "forget");
    assertContains(
        traced,
        "forget: reclaimed",
        "A ResidentMatrix was never closed",
        "A TrainingSet or its builder was never closed",
        "Probe.forget");
    assertEquals(2, traced.lines().filter(line -> line.contains("WARNING")).count(), traced);
    assertEquals("forget: reclaimed\n", new ChildJvm().run(Probe.class, "forget"));
  }

  @Test
  void aLeaseForReadingKeepsTheValuesAndTheMemory() {
    ResidentMatrix x = zeros(200, 200).fill(3);
    ResidentMatrix view = x.rowRange(0, 1);
    Lease onHost = x.leaseOnHost(Access.READ);
    Lease onDevice = view.leaseOnDevice(Access.READ);
    assertTrue(x.isOnHost());
    assertEquals(120_000, x.sum());
    assertIllegal("leased for reading", () -> view.fill(0));
    assertIllegal("leased for reading", () -> x.writeRows(0, new double[200]));
    assertIllegal("leased for reading", () -> x.leaseOnHost(Access.WRITE));
    onHost.close();
    onHost.close();
    assertIllegal("leased for reading", () -> x.scale(2));
    assertEquals(3, x.min());
    x.close();
    view.close();
    assertTrue(resident(context) >= 320_000);
    onDevice.close();
    assertEquals(0, resident(context));
  }

  @Test
  void aLeaseForWritingLeavesOneCopy() {
    ResidentMatrix x = zeros(200, 200).fill(3);
    Lease lease = x.leaseOnHost(Access.WRITE);
    assertTrue(x.isOnHost() && !x.isOnDevice());
    assertEquals(120_000, x.sum());
    x.writeRows(1, new double[200]);
    assertFalse(x.isOnDevice());
    assertIllegal("leased for writing on the host", () -> x.leaseOnDevice(Access.READ));
    lease.close();
    lease = x.leaseOnDevice(Access.WRITE);
    assertEquals(2 * 119_400, x.scale(2).sum());
    assertTrue(x.isOnHost() != x.isOnDevice());
    lease.close();
  }

  @Test
  void statsCountAndPrintAsATable() {
    context.matrix(500, 500, new double[250_000]).close();
    Stats stats = context.stats();
    for (Activity activity : List.of(Activity.ALLOCATION, Activity.FREE)) {
      assertEquals(1, stats.count(activity));
      assertEquals(2e6, stats.bytes(activity), 1e5);
      assertFalse(stats.time(activity).isZero());
    }
    assertEquals(0, stats.count(Activity.EVICTION) + stats.count(Activity.COLLECTION));
    assertContains(
        stats.toString().replaceAll(" +", " "),
        " count MiB ms\n",
        "\nAllocation 1 ",
        "\nEviction 0 0.0 0.0\n");
  }

  @Test
  void theMxBeanIsLiveUntilTheContextCloses() throws JMException {
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    ObjectName pattern = new ObjectName("dev.firesteel:type=ComputeContext,*");
    assertEquals(Set.of(), server.queryNames(pattern, null));
    try (ComputeContext first = ComputeContext.builder().jmx(true).build();
        ComputeContext second = ComputeContext.builder().jmx(true).build()) {
      assertEquals(2, server.queryNames(pattern, null).size());
      ObjectName name = new ObjectName("dev.firesteel:type=ComputeContext,id=2");
      StatsMXBean bean = JMX.newMXBeanProxy(server, name, StatsMXBean.class);
      first.zeros(5, 5, Precision.F32).close();
      assertEquals(0, bean.getCounts().get("ALLOCATION"));
      try (ResidentMatrix x = second.zeros(512, 512, Precision.F64)) {
        assertEquals(8 * x.rows() * 512, bean.getBytes().get("ALLOCATION"));
        assertEquals(2 << 20, bean.getResidentDeviceBytes() + bean.getResidentHostBytes());
        assertEquals(1, bean.getCpuCalls() + Arrays.stream(bean.getDeviceCalls()).sum());
      }
    }
    assertEquals(Set.of(), server.queryNames(pattern, null));
  }
}
