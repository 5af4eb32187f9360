package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Stats;
import dev.firesteel.Stats.Activity;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Probe;
import dev.firesteel.tests.support.Threads;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Life under small limits, on any back end. */
class MemoryLimitTest {
  private static final long MEBIBYTE = 1 << 20;

  private static ComputeContext.Builder limited(long device, long host) {
    return ComputeContext.builder().deviceMemoryLimit(device).hostMemoryLimit(host);
  }

  private static void assertWithin(ComputeContext context, long device, long host) {
    Stats stats = context.stats();
    assertTrue(stats.deviceBytes() <= device && stats.hostBytes() <= host, stats::toString);
  }

  @Test
  void aThousandUnclosedMatricesAreReclaimed() {
    // In a small heap of its own, each collection is quick.
    String output =
        new ChildJvm()
            .options(
                "-Xmx64m", "-Dfiresteel.deviceMemoryLimit=256m", "-Dfiresteel.hostMemoryLimit=256m")
            .run(Probe.class, "litter");
    assertContains(output, "litter: reclaimed");
  }

  @Test
  void memoryStaysFlatOverTenThousandCallsOfRandomSizes() {
    Random random = new Random(1);
    try (ComputeContext context = ComputeContext.builder().build()) {
      long early = 0;
      for (int call = 0; call < 10_000; call++) {
        int rows = 1 + random.nextInt(call % 100 == 0 ? 10_000 : 100);
        try (ResidentMatrix x = context.zeros(rows, 1 + random.nextInt(300), Precision.F64);
            ResidentMatrix y = x.add(call)) {
          assertEquals(call, y.get(rows - 1, 0));
        }
        early = call == 2000 ? context.stats().hostBytes() : early;
      }
      // Twice the two largest matrices, and one shared slab each time. The host pools its latest.
      assertWithin(context, 2 * (2 * 24 + 32) * MEBIBYTE, early + 2 * 24 * MEBIBYTE);
      assertEquals(0, context.stats().count(Activity.COLLECTION));
      context.releasePooledMemory();
      assertEquals(0, context.stats().deviceBytes());
    }
  }

  @Test
  void atTheLimitOneCollectionComesBeforeTheExceptionAndNothingIsLost() {
    try (ComputeContext context = limited(4 * MEBIBYTE, 8 * MEBIBYTE).build()) {
      List<ResidentMatrix> kept = new ArrayList<>();
      Executable fillUp =
          () -> {
            while (kept.size() < 100) {
              double[] values = new double[1 << 17];
              Arrays.fill(values, kept.size());
              kept.add(context.matrix(512, 256, values));
            }
          };
      String message = assertThrows(MemoryExhaustedException.class, fillUp).getMessage();
      assertContains(
          message,
          "no room for 1048576 bytes",
          "hostMemoryLimit is 8388608",
          "Locked: 1048576 bytes");
      // Under auto, the CPU's attempt after a GPU's has one too.
      assertEquals(
          message.contains("could not take over") ? 2 : 1,
          context.stats().count(Activity.COLLECTION));
      assertWithin(context, 4 * MEBIBYTE, 8 * MEBIBYTE);
      assertTrue(kept.size() >= 4);
      for (int i = 0; i < kept.size(); i++) {
        assertEquals((double) i * (1 << 17), DoubleStream.of(kept.get(i).toDoubleArray()).sum());
      }
      kept.subList(2, kept.size()).forEach(ResidentMatrix::close);
      assertEquals(1 << 17, kept.get(0).add(kept.get(1)).sum());
    }
  }

  @Test
  void forgottenMatricesMakeWayForTrainingRows() {
    try (ComputeContext context = limited(16 * MEBIBYTE, 32 * MEBIBYTE).build()) {
      List<ResidentMatrix> forgotten = new ArrayList<>();
      assertThrows(
          MemoryExhaustedException.class,
          () ->
              IntStream.range(0, 100)
                  .forEach(i -> forgotten.add(context.zeros(512, 256, Precision.F64))));
      forgotten.clear();
      double[] labels = IntStream.range(0, 100_000).mapToDouble(i -> i % 2).toArray();
      double[] rows = IntStream.range(0, 800_000).mapToDouble(i -> i / 8 % 2 + i % 7).toArray();
      try (TrainingSet set = TrainingSet.builder(context, 8).add(rows, labels).build()) {
        assertEquals(8, new LogisticTrainer().withMaxIter(2).fit(set).coefficients().length);
        assertWithin(context, 16 * MEBIBYTE, 32 * MEBIBYTE);
      }
    }
  }

  @Test
  void openBuildersCountAndForgottenOnesAreReclaimed() {
    double[] values = new Random(1).doubles(10_000).toArray();
    int[] pointers = IntStream.rangeClosed(0, 100).map(row -> 100 * row).toArray();
    int[] columns = IntStream.range(0, 10_000).map(entry -> entry % 100).toArray();
    double[] refused = values.clone();
    refused[9_999] = Double.NaN;
    List<Function<ComputeContext, Object>> kinds =
        List.of(
            context -> TrainingSet.builder(context, 100).add(values),
            context -> TrainingSet.builder(context, 100).addSparse(pointers, columns, values),
            context ->
                ResidentSparseMatrix.builder(context, 100, Precision.F64)
                    .addRows(pointers, columns, values),
            context -> {
              TrainingSet.Builder builder = TrainingSet.builder(context, 100);
              try {
                return builder.add(refused);
              } catch (IllegalArgumentException e) {
                return builder;
              }
            });
    for (Function<ComputeContext, Object> kind : kinds) {
      try (ComputeContext context = Checks.on(Backend.CPU).hostMemoryLimit(8 * MEBIBYTE).build()) {
        List<Object> open = new ArrayList<>();
        Executable fillUp =
            () -> IntStream.range(0, 500).forEach(i -> open.add(kind.apply(context)));
        assertContains(
            assertThrows(MemoryExhaustedException.class, fillUp).getMessage(), "hostMemoryLimit");
        assertTrue(open.size() > 10 && resident(context) >= 8L * values.length * open.size());
        assertWithin(context, 0, 8 * MEBIBYTE);
        open.clear();
        IntStream.range(0, 10).forEach(i -> open.add(kind.apply(context)));
        assertTrue(resident(context) < 4 * MEBIBYTE);
      }
    }
  }

  @Test
  void withoutAGpuNothingIsSetAsideForStaging() {
    assumeFalse(Checks.hasGpu());
    try (ComputeContext context = limited(MEBIBYTE, 16 * MEBIBYTE).build()) {
      assertEquals(14 << 17, context.zeros(14 << 17, 1, Precision.F64).fill(1).sum());
    }
    try (ComputeContext context = limited(MEBIBYTE, 16 * MEBIBYTE).build()) {
      assertEquals(
          12_000, TrainingSet.builder(context, 100).add(new double[1_200_000]).build().numRows());
    }
  }

  @Test
  void aSparseMatrixThatFillsMostOfTheLimitIsReadBackEitherWay() {
    int side = 400;
    int[] pointers = IntStream.rangeClosed(0, side).map(row -> side * row).toArray();
    int[] columns = IntStream.range(0, side * side).map(entry -> entry % side).toArray();
    double[] values = IntStream.range(0, side * side).asDoubleStream().toArray();
    try (ComputeContext context = Checks.on(Backend.CPU).hostMemoryLimit(3 * MEBIBYTE).build()) {
      ResidentSparseMatrix matrix =
          ResidentSparseMatrix.builder(context, side, Precision.F64)
              .addRows(pointers, columns, values)
              .build();
      for (boolean isTransposed : new boolean[] {false, true}) {
        int[] readPointers = new int[side + 1];
        int[] readColumns = new int[side * side];
        double[] read = new double[side * side];
        (isTransposed ? matrix.transpose() : matrix).read(readPointers, readColumns, read);
        assertArrayEquals(pointers, readPointers);
        assertArrayEquals(columns, readColumns);
        assertArrayEquals(
            DoubleStream.of(values)
                .map(at -> isTransposed ? at % side * side + (int) at / side : at)
                .toArray(),
            read);
      }
    }
  }

  @Test
  void anExhaustedAddressSpaceIsAnException() {
    assumeTrue(Files.isExecutable(Path.of("/usr/bin/prlimit")));
    // The JVM itself dies if it cannot map memory, so it gets no cause to.
    String output =
        new ChildJvm()
            .backend("cpu")
            .options("-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
            .run(AddressSpace.class);
    assertContains(output, "raise ulimit -v");
    assertEquals(6, output.lines().filter(line -> line.startsWith("fitted")).count(), output);
  }

  @Test
  void eightThreadsUnderATinyLimitMatchPlainArrays() {
    long limit = 160 << 10;
    ComputeContext.Builder builder = limited(limit, 16 * MEBIBYTE);
    try (ComputeContext context = (Checks.hasGpu() ? builder.devices(0, 0) : builder).build()) {
      MatrixModel model = new MatrixModel(context);
      Threads.inParallel(8, thread -> model.run(new Random(thread), 500));
      assertWithin(context, 2 * limit, 16 * MEBIBYTE);
      model.checkAndClose();
      Stats stats = context.stats();
      assertEquals(0, resident(context));
      assertTrue(stats.cpuCalls() > 0 || stats.count(Activity.EVICTION) > 100, stats::toString);
    }
  }
}
