package dev.firesteel.tests.context;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Gemm;
import java.io.File;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class ContextTest {
  @Test
  void theSharedContextSurvivesClose() {
    ComputeContext shared = ComputeContext.shared();
    shared.close();
    assertSame(shared, ComputeContext.shared());
    Gemm.packed(2, 2, 2).verify(shared.blas(), Precision.F64);
  }

  @Test
  void aClosedContextThrowsEvenOnceAnotherTakesItsPlace() {
    ComputeContext closed = ComputeContext.builder().build();
    Blas blas = closed.blas();
    closed.close();
    try (ComputeContext next = ComputeContext.builder().build()) {
      closed.close();
      Gemm gemm = Gemm.packed(2, 2, 2);
      assertEquals(
          "the ComputeContext is closed",
          assertThrows(IllegalStateException.class, () -> gemm.run(blas, Precision.F32))
              .getMessage());
      assertThrows(IllegalStateException.class, closed::describe);
      assertThrows(IllegalStateException.class, closed::stats);
      gemm.verify(next.blas(), Precision.F64);
    }
  }

  @Test
  @Timeout(120)
  void forgottenContextsGiveTheirThreadsBack() throws InterruptedException {
    File threads = new File("/proc/self/task");
    int before = threads.list().length;
    Blas[] forgotten = new Blas[40];
    for (int i = 0; i < forgotten.length; i++) {
      forgotten[i] = ComputeContext.builder().backend(Backend.CPU).threads(4).build().blas();
      Gemm.packed(150, 150, 150).run(forgotten[i], Precision.F64);
    }
    assertTrue(threads.list().length > before + 100);
    System.gc();
    Gemm.packed(2, 2, 2).verify(forgotten[0], Precision.F64);
    Arrays.fill(forgotten, null);
    while (threads.list().length > before + 40) {
      System.gc();
      Thread.sleep(10);
    }
  }

  @Test
  void badSettingsAreRefused() {
    ComputeContext.Builder builder = ComputeContext.builder();
    assertRefused("backend is null", () -> builder.backend(null));
    assertRefused("devices is null", () -> builder.devices((int[]) null));
    assertRefused("devices is []", () -> builder.devices());
    assertRefused("devices is [0, -1]", () -> builder.devices(0, -1));
    assertRefused("threads is 0", () -> builder.threads(0));
    assertRefused("deviceMemoryLimit is -1", () -> builder.deviceMemoryLimit(-1));
    assertRefused("hostMemoryLimit is 0", () -> builder.hostMemoryLimit(0));
    assertRefused("threads is \"2147483647\"", () -> builder.threads(Integer.MAX_VALUE).build());
    builder.threads(1).deviceMemoryLimit(Long.MAX_VALUE).hostMemoryLimit(Long.MAX_VALUE);
    try (ComputeContext context = builder.build()) {
      Gemm.packed(500, 500, 500).verify(context.blas(), Precision.F64);
    }
  }

  @Test
  void propertiesBeatVariablesAndSparksBeatOurs() {
    ChildJvm jvm =
        new ChildJvm()
            .backend("cpu")
            .variable("FIRESTEEL_BACKEND", "gpu")
            .variable("FIRESTEEL_HOST_MEMORY_LIMIT", "64m")
            .options("-Dfiresteel.threads=5", "-Dspark.firesteel.threads=7");
    assertContains(jvm.info(), "Back end: cpu", "threads: 7", "Host memory limit: 64 MiB");
    assertContains(
        new ChildJvm().backend("fast").expectStatus(1).info(),
        "firesteel.backend is \"fast\", but must be auto, gpu or cpu");
  }

  @Test
  void anyNumberOfThreadsGivesTheRightAnswer() {
    Random random = new Random(8);
    for (int threads : new int[] {1, 3, 16}) {
      try (ComputeContext context = ComputeContext.builder().threads(threads).build()) {
        for (int[] size :
            new int[][] {{201, 150, 90}, {530, 490, 610}, {9, 5, 90_001}, {9001, 1, 70}}) {
          Gemm.random(random, size[0], size[1], size[2], 1).verify(context.blas(), Precision.F64);
        }
      }
    }
  }

  @Test
  void memoryStaysUnderItsLimits() {
    long limit = 2 << 20;
    Random random = new Random(9);
    try (ComputeContext context =
        ComputeContext.builder()
            .devices(0)
            .hostMemoryLimit(limit)
            .deviceMemoryLimit(limit)
            .build()) {
      for (int call = 0; call < 2000; call++) {
        Gemm gemm =
            call % 200 == 0 ? Gemm.random(random, 500, 450, 550, 1) : Gemm.upTo(random, 120, 1);
        gemm.verify(context.blas(), Precision.F64);
        assertTrue(context.stats().hostBytes() <= limit && context.stats().deviceBytes() <= limit);
      }
      assertTrue(context.stats().hostBytes() > 0);
    }
  }
}
