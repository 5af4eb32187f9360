package dev.firesteel.tests.docs;

import static dev.firesteel.Precision.F32;
import static dev.firesteel.Precision.F64;
import static dev.firesteel.Stats.Activity.ALLOCATION;
import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.Axis;
import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Stats;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.ElementType;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Window;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.NeedsGpu;
import java.util.Arrays;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** The limits of docs/limits.md: one step beyond and, where that is cheap, the limit itself. */
class LimitsTest {
  private static final int MOST_INT = Integer.MAX_VALUE;
  private static final int LONGEST_ARRAY = MOST_INT - 8;
  private static final long MOST_BYTES = 1L << 56;
  private static final int MEMORY_LIMIT = 64 << 20;
  private static final int[] NO_INTS = {};
  private static final double[] NO_DOUBLES = {};

  private ComputeContext context =
      ComputeContext.builder()
          .hostMemoryLimit(MEMORY_LIMIT)
          .deviceMemoryLimit(MEMORY_LIMIT)
          .build();

  @AfterEach
  void closeTheContext() {
    context.close();
  }

  private void assertBeyond(long limit, Executable call) {
    assertRefusedAtOnce(IllegalArgumentException.class, " " + limit, call);
  }

  private void assertBeyondMemory(Executable call) {
    assertRefusedAtOnce(
        MemoryExhaustedException.class, "MemoryLimit is " + MEMORY_LIMIT + " bytes", call);
  }

  private void assertRefusedAtOnce(Class<? extends Exception> type, String limit, Executable call) {
    List<Long> before = workDone();
    assertContains(assertThrows(type, call).getMessage(), limit);
    assertEquals(before, workDone(), "allocations, and calls on the CPU and on GPUs");
  }

  private List<Long> workDone() {
    Stats stats = context.stats();
    return List.of(
        stats.count(ALLOCATION), stats.cpuCalls(), Arrays.stream(stats.deviceCalls()).sum());
  }

  /** Two sparse rows. The first stores every feature, and the second has this label. */
  private TrainingSet rows(int features, double label) {
    return TrainingSet.builder(context, features)
        .addSparse(
            new int[] {0, features, features},
            IntStream.range(0, features).toArray(),
            DoubleStream.generate(() -> 1).limit(features).toArray(),
            new double[] {0, label})
        .build();
  }

  @Test
  void resultsThatAreArrays() {
    int tooMany = LONGEST_ARRAY + 1;
    assertBeyond(
        LONGEST_ARRAY, () -> context.blas().multiply(tooMany, 1, 0, NO_DOUBLES, NO_DOUBLES));
    assertBeyond(LONGEST_ARRAY, () -> context.zeros(tooMany, 0, F32).argmax(Axis.EACH_ROW));
    assertBeyond(LONGEST_ARRAY, () -> context.zeros(0, tooMany, F32).argmax(Axis.EACH_COLUMN));

    int classes = 1 << 16;
    LogisticModel model = LogisticModel.of(new double[classes], new double[classes]);
    int rows = LONGEST_ARRAY / classes + 1;
    assertBeyond(LONGEST_ARRAY, () -> model.probabilities(new double[rows]));
    assertBeyond(LONGEST_ARRAY, () -> model.predict(new int[rows + 1], NO_INTS, NO_DOUBLES));
  }

  @Test
  void denseMatrices() {
    ResidentMatrix tallest = context.zeros(MOST_BYTES, 0, F64);
    assertEquals(MOST_BYTES, tallest.transpose().columns());
    assertBeyond(MOST_BYTES, () -> context.zeros(MOST_BYTES + 1, 0, F64));
    assertBeyond(MOST_BYTES, () -> context.zeros(MOST_BYTES / 8 + 1, 1, F64));
    assertBeyond(MOST_BYTES, () -> tallest.multiply(tallest.transpose()));

    assertBeyondMemory(() -> context.zeros(MOST_BYTES / 8, 1, F64));
    assertBeyondMemory(() -> context.zeros(MEMORY_LIMIT / 8 + 1, 1, F64));
    ResidentMatrix row = context.zeros(1, 3000, F64);
    assertBeyondMemory(() -> row.transpose().multiply(row));
  }

  @Test
  void sparseMatrices() {
    int[] last = {MOST_INT - 1};
    double[] one = {1};
    assertEquals(1, context.sparseMatrix(1, MOST_INT, new int[] {0, 1}, last, one).entryCount());
    assertBeyond(MOST_INT, () -> context.sparseMatrix(1, 1L << 31, new int[] {0, 1}, last, one));
    assertBeyond(MOST_INT, () -> ResidentSparseMatrix.builder(context, 1L << 31, F32));
    assertBeyond(MOST_INT, () -> context.zeros(0, 1L << 31, F32).toSparse());
    assertBeyond(MOST_INT, () -> context.sparseMatrixFromTriplets(1L << 31, 1, last, last, one));
    assertBeyondMemory(() -> context.sparseMatrixFromTriplets(MOST_INT, 1, last, last, one));
  }

  @Test
  void sparseRowsWithNoEntriesCostNothing() {
    ResidentSparseMatrix tall = context.zeros(MOST_BYTES, 0, F32).toSparse();
    assertEquals(MOST_BYTES - 1, tall.rowRange(1, MOST_BYTES).rows());
    int[] pointers = {-1};
    tall.transpose().read(pointers, NO_INTS, NO_DOUBLES);
    assertArrayEquals(new int[1], pointers);
  }

  @Test
  void features() {
    int most = 1_000_000_000;
    assertBeyond(most, () -> TrainingSet.builder(context, most + 1));
    TrainingSet empty =
        TrainingSet.builder(context, most)
            .addSparse(new int[3], NO_INTS, NO_DOUBLES, new double[] {0, 1})
            .build();
    assertRefusedAtOnce(
        MemoryExhaustedException.class,
        "the most is 250000000",
        () -> new LinearTrainer().fit(empty));
    assertBeyondMemory(() -> rows(MEMORY_LIMIT / 64 + 1, 1));

    TrainingSet wide = rows(4097, 1);
    assertBeyond(4096, () -> new LinearTrainer().withSolver("normal").fit(wide));
    assertBeyond(4097, () -> new PcaTrainer().withK(4098).fit(wide));
    assertBeyondMemory(() -> new PcaTrainer().fit(wide));
    TrainingSet wider = rows(200_000, 1);
    assertBeyondMemory(() -> new LinearTrainer().fit(wider));
    assertBeyondMemory(() -> new LogisticTrainer().fit(wider));
  }

  @Test
  void classesAndClusters() {
    // A GPU's staging would leave too little of the limit to load the wide rows.
    context.close();
    context = ComputeContext.builder().backend(Backend.CPU).hostMemoryLimit(MEMORY_LIMIT).build();
    int lastClass = (1 << 20) - 1;
    TrainingSet beyond = rows(1, lastClass + 1);
    assertBeyond(lastClass, () -> new LogisticTrainer().fit(beyond));
    TrainingSet within = rows(1, lastClass);
    assertBeyondMemory(() -> new LogisticTrainer().fit(within));

    KMeansTrainer most = new KMeansTrainer().withK(MOST_INT);
    assertEquals(2, most.fit(rows(1, 0)).numClusters());
    TrainingSet wide = rows(400_000, 0);
    assertBeyondMemory(() -> most.fit(wide));
    most.withInitSteps(10_000);
    assertBeyond(10_000, () -> most.withInitSteps(10_001));
  }

  @Test
  void sumsThatOutgrowAnArrayUnderAnyMemoryLimit() {
    context.close();
    context = ComputeContext.builder().hostMemoryLimit(Long.MAX_VALUE).build();
    TrainingSet wide = rows(65_534, 1);
    TrainingSet nearlyWide = rows(60_000, 1);
    TrainingSet manyClasses = rows(2047, (1 << 20) - 1);
    int count = 2048;
    TrainingSet manyWide =
        TrainingSet.builder(context, 1 << 19)
            .addSparse(new int[count + 1], NO_INTS, NO_DOUBLES)
            .build();
    for (Executable fit :
        List.<Executable>of(
            () -> new PcaTrainer().fit(wide),
            () -> new LogisticTrainer().fit(manyClasses),
            () -> new KMeansTrainer().withK(count).fit(manyWide),
            () -> new KMeansTrainer().withK(count / 4).withInitMode("random").fit(manyWide),
            () -> new PcaTrainer().withK(5000).fit(nearlyWide))) {
      assertRefusedAtOnce(MemoryExhaustedException.class, "do not fit in an array", fit);
    }
  }

  @Test
  void images() {
    ImageShape longest = new ImageShape(1, 1, MOST_INT);
    Window pixel = Window.of(1, 1);
    assertEquals(longest, new Convolution(longest, 1, pixel).output());
    assertBeyond(MOST_INT, () -> new ImageShape(2, 1, 1 << 30));
    ImageShape half = new ImageShape(1, 1, 1 << 30);
    assertBeyond(MOST_INT, () -> new Convolution(half, 2, pixel));
    assertBeyond(
        MOST_INT, () -> new Convolution(half, 1, pixel.withPadding(0, 1 << 29).withStride(9)));
  }

  @Test
  void threadsAndDevices() {
    ComputeContext.Builder builder = ComputeContext.builder().backend(Backend.CPU);
    builder.threads(1024).devices(new int[64]).build().close();
    assertBeyond(64, builder.devices(new int[65])::build);
    assertBeyond(1024, builder.devices(0).threads(1025)::build);
  }

  @Test
  void gridsThatCoverElements() {
    assertEquals(MOST_INT, Grid.covering(2L * MOST_INT, 2).blocksX());
    assertBeyond(MOST_INT, () -> Grid.covering(2L * MOST_INT + 1, 2));
  }

  @NeedsGpu
  void buffersAndLaunches() {
    context.close();
    context =
        Checks.on(Backend.GPU)
            .hostMemoryLimit(MEMORY_LIMIT)
            .deviceMemoryLimit(MEMORY_LIMIT)
            .build();
    Gpu gpu = Gpu.of(context);
    CudaStream stream = gpu.stream();
    Kernel idle = gpu.compile("__global__ void idle() {}", "idle");
    assertBeyond(MOST_BYTES, () -> gpu.deviceBuffer(ElementType.BYTE, MOST_BYTES + 1));
    assertBeyondMemory(() -> gpu.deviceBuffer(ElementType.BYTE, MEMORY_LIMIT + 1));
    assertBeyondMemory(() -> gpu.managedBuffer(ElementType.BYTE, MEMORY_LIMIT + 1));
    assertBeyondMemory(() -> gpu.pageLockedBuffer(ElementType.BYTE, MEMORY_LIMIT + 1));

    stream.launch(idle, Grid.of(1, 65_535, 1, 1024, 1, 1));
    stream.launch(idle, Grid.of(1, 1, 65_535, 1, 16, 64));
    stream.synchronize();
    assertBeyond(65_535, () -> stream.launch(idle, Grid.of(1, 65_536, 1, 1, 1, 1)));
    assertBeyond(65_535, () -> stream.launch(idle, Grid.of(1, 1, 65_536, 1, 1, 1)));
    assertBeyond(1024, () -> stream.launch(idle, Grid.of(1, 1025)));
    assertBeyond(1024, () -> stream.launch(idle, Grid.of(1, 1, 25, 41)));
    assertBeyond(64, () -> stream.launch(idle, Grid.of(1, 1, 1, 1, 1, 65)));
    assertBeyond(32_768, () -> stream.launch(idle, Grid.of(1, 1), (Object) new byte[32_769]));
  }
}
