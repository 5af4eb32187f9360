package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.NeedsGpu;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrainingSetTest {
  private static final LogisticTrainer TRAINER = new LogisticTrainer().withRegParam(0.01);

  /** Several chunks' worth. */
  private static final Table TABLE = Table.random(1, 20_000, 64, 2, 0.5);

  private final ComputeContext context = ComputeContext.shared();

  private static LogisticModel fit(TrainingSet set) {
    try (set) {
      return TRAINER.fit(set);
    }
  }

  @Test
  void neitherBatchesNorThreadsChangeABit() {
    Table table = TABLE.unweighted();
    try (ComputeContext serial = ComputeContext.builder().threads(1).build()) {
      for (boolean isSparse : new boolean[] {false, true}) {
        TrainingSet.Builder builder = TrainingSet.builder(serial, 64);
        for (int from = 0, size = 0; from < 20_000; from += size, size = 3 * size + 1) {
          table.slice(from, Math.min(from + size, 20_000)).addTo(builder, isSparse);
        }
        assertEquals(fit(table.toSet(context, isSparse)), fit(builder.build()));
      }
    }
  }

  @Test
  void floatsGoInAndFloatStorageHalvesTheMemory() {
    Table table = Table.load("breast_cancer_offset.csv", false);
    try (ComputeContext own = ComputeContext.builder().build()) {
      Table centred = table.offset(1, -1e8);
      TrainingSet doubles = centred.toSet(own, false);
      long doubleBytes = resident(own);
      TrainingSet floats =
          centred.addTo(TrainingSet.builder(own, 10).storeAsFloats(), false).build();
      assertTrue(resident(own) - doubleBytes < 0.62 * doubleBytes);
      assertArrayEquals(
          fit(doubles).probabilities(centred.rowMajor()),
          fit(floats).probabilities(centred.rowMajor()),
          1e-5);
      // A float cannot tell 1e8 from 1e8 + 3, so these rows must stay doubles.
      assertEquals(
          fit(table.toSet(own, false)),
          fit(table.addTo(TrainingSet.builder(own, 10).storeAsFloats(), false).build()));
    }
    LogisticModel expected =
        fit(
            TrainingSet.builder(context, 1)
                .add(new double[] {1, 2, 0.5}, new double[] {0, 1, 1})
                .build());
    float[] rows = {1, 2, 0.5f};
    float[] labels = {0, 1, 1};
    assertEquals(expected, fit(TrainingSet.builder(context, 1).add(rows, labels).build()));
    TrainingSet sparse =
        TrainingSet.builder(context, 1)
            .addSparse(new int[] {0, 1, 2, 3}, new int[3], rows, labels)
            .build();
    assertArrayEquals(expected.coefficients(), fit(sparse).coefficients(), 1e-9);
  }

  @Test
  void anOutlierCostsFloatStorageNoOtherValue() {
    Table table = Table.random(5, 5000, 2, 2, 1).unweighted();
    table.rows[0][0] = 1e12;
    try (TrainingSet floats =
        table.addTo(TrainingSet.builder(context, 2).storeAsFloats(), false).build()) {
      LogisticModel plain = LogisticModel.of(new double[] {-1e-3, 0.5}, 0);
      double objective =
          new LogisticTrainer()
              .withInitialModel(plain)
              .withMaxIter(0)
              .fit(floats)
              .objectiveHistory()[0];
      assertEquals(
          table.objective(plain.coefficients(), plain.intercepts(), 0, 0, true), objective, 1e-7);
    }
  }

  @Test
  void sparseColumnsMayBeUnsortedOrRepeated() {
    double[] labels = {0, 1, 1};
    assertEquals(
        fit(
            TrainingSet.builder(context, 3)
                .addSparse(
                    new int[] {0, 2, 2, 3}, new int[] {0, 2, 0}, new double[] {5, 1, 2}, labels)
                .build()),
        fit(
            TrainingSet.builder(context, 3)
                .addSparse(
                    new int[] {0, 3, 3, 4},
                    new int[] {0, 2, 0, 0},
                    new double[] {1, 1, 4, 2},
                    labels)
                .build()));
  }

  @Test
  void aBadBatchIsRefusedWholeAndNothingIsLost() {
    TrainingSet.Builder builder = TABLE.addTo(TrainingSet.builder(context, 64), false);
    double[] late = TABLE.rowMajor();
    late[late.length - 2] = Double.NaN;
    double[] row = new double[64];
    double[] one = {1};
    int[] pointers = {0, 1};
    assertRefused("feature 62 of row 19999 is NaN", () -> builder.add(late, TABLE.labels));
    assertRefused("rowMajorRows has length 1", () -> builder.add(one, one));
    assertRefused("weights has length 64", () -> builder.add(row, one, row));
    assertRefused("the weight of row 0 is -1.0", () -> builder.add(row, one, new double[] {-1}));
    assertRefused(
        "the weight of row 0 is inf", () -> builder.add(row, one, new double[] {1 / 0.0}));
    assertRefused("the label of row 0 is NaN", () -> builder.add(row, new double[] {Double.NaN}));
    assertRefused("offsets has length 64", () -> builder.add(row, one, one, row));
    assertRefused("offsets is null", () -> builder.add(row, one, one, null));
    assertRefused(
        "the offset of row 0 is NaN", () -> builder.add(row, one, one, new double[] {Double.NaN}));
    assertRefused("labels is null", () -> builder.add(row, null));
    assertRefused("weights is null", () -> builder.add(row, one, null));
    assertRefused("columnIndices is null", () -> builder.addSparse(pointers, null, one, one));
    assertRefused(
        "row 0 has column 64", () -> builder.addSparse(pointers, new int[] {64}, one, one));
    assertRefused(
        "row 0 has column -1", () -> builder.addSparse(pointers, new int[] {-1}, one, one));
    assertRefused(
        "feature 7 of row 0 is inf",
        () -> builder.addSparse(pointers, new int[] {7}, new double[] {1 / 0.0}, one));
    assertRefused(
        "rowPointers runs from 1", () -> builder.addSparse(new int[] {1, 1}, new int[1], one, one));
    assertRefused(
        "rowPointers has row 0 from 0 to 5",
        () -> builder.addSparse(new int[] {0, 5, 1}, new int[1], one, new double[2]));
    assertThrows(IllegalStateException.class, builder::storeAsFloats);

    TrainingSet set = builder.build();
    assertEquals(20_000, set.numRows());
    assertEquals(fit(TABLE.toSet(context, false)), fit(set));
    assertRefused("features is 0", () -> TrainingSet.builder(context, 0));
    assertRefused(
        "feature 0 of row 0 is 1e39, too large",
        () -> TrainingSet.builder(context, 1).storeAsFloats().add(new double[] {1e39}, one));
  }

  @Test
  void closingFreesAtOnceAndLaterUseThrows() throws InterruptedException {
    ComputeContext own = ComputeContext.builder().build();
    TrainingSet.Builder builder = TABLE.unweighted().addTo(TrainingSet.builder(own, 64), false);
    TrainingSet set = builder.build();
    builder.close();
    assertEquals(20_000 * 65 * 8, resident(own), 0.1 * 20_000 * 65 * 8);
    assertThrows(IllegalStateException.class, builder::build);
    assertThrows(
        IllegalStateException.class,
        () -> TRAINER.withProgressListener((iteration, value) -> set.close()).fit(set));
    set.close();
    assertEquals(0, resident(own));
    assertThrows(IllegalStateException.class, () -> TRAINER.fit(set));

    TABLE.addTo(TrainingSet.builder(own, 64), false).close();
    assertEquals(0, resident(own));
    TABLE.toSet(own, false);
    for (int tries = 0; tries < 200 && resident(own) > 0; tries++) {
      System.gc();
      Thread.sleep(20);
    }
    assertEquals(0, resident(own), "a forgotten set is reclaimed");

    TrainingSet orphan = TABLE.toSet(own, false);
    own.close();
    assertThrows(IllegalStateException.class, () -> TRAINER.fit(orphan));
  }

  @Test
  void oneShortageAmongManyFitsNamesTheLimitAndHarmsNoOther() {
    Table small = TABLE.slice(0, 500);
    try (ComputeContext tight =
        ComputeContext.builder().hostMemoryLimit(4 << 20).deviceMemoryLimit(2 << 20).build()) {
      LogisticModel first = fit(small.toSet(tight, false));
      for (int run = 0; run < 20; run++) {
        if (run == 7) {
          TrainingSet.Builder builder = TrainingSet.builder(tight, 64);
          String message =
              assertThrows(MemoryExhaustedException.class, () -> TABLE.addTo(builder, false))
                  .getMessage();
          assertContains(message, "hostMemoryLimit, which is 4194304 bytes");
          assertEquals(0, resident(tight));
          assertThrows(IllegalStateException.class, builder::build);
        }
        assertEquals(first, fit(small.toSet(tight, false)));
        assertTrue(tight.stats().hostBytes() <= 4 << 20);
      }
    }
  }

  @NeedsGpu
  void rowsBeyondTheDeviceLimitStreamThroughAndGiveTheSameBits() {
    Table classes = Table.random(2, 20_000, 64, 5, 0.5);
    try (ComputeContext tight =
        ComputeContext.builder().backend(Backend.GPU).deviceMemoryLimit(12 << 20).build()) {
      for (Table table : new Table[] {TABLE, classes}) {
        for (boolean isSparse : new boolean[] {false, true}) {
          TrainingSet resident = table.toSet(tight, isSparse);
          assertEquals(0, tight.stats().residentHostBytes());
          TrainingSet streamed = table.toSet(tight, isSparse);
          assertTrue(tight.stats().residentHostBytes() > 1 << 20);
          assertArrayEquals(
              new double[] {6}, tight.blas().multiply(1, 1, 1, new double[] {2}, new double[] {3}));
          LogisticModel model = fit(streamed);
          assertTrue(tight.stats().deviceBytes() <= 12 << 20);
          assertEquals(fit(resident), model);
          assertArrayEquals(
              fit(table.toSet(context, isSparse)).coefficients(), model.coefficients(), 1e-8);
        }
      }
      assertEquals(0, tight.stats().cpuCalls());
    }
  }

  @NeedsGpu
  void kernelsAreCompiledOnceAndKeptOnDisk(@TempDir Path folder) throws IOException {
    System.setProperty("firesteel.kernelCache", folder.toString());
    try {
      Map<Path, Object> first = null;
      for (int run = 0; run < 2; run++) {
        try (ComputeContext own = ComputeContext.builder().backend(Backend.GPU).build()) {
          fit(TABLE.toSet(own, false));
        }
        try (Stream<Path> files = Files.list(folder)) {
          Map<Path, Object> stamps =
              files.collect(Collectors.toMap(file -> file, file -> file.toFile().lastModified()));
          first = first == null ? stamps : first;
          assertEquals(2, stamps.size());
          assertEquals(first, stamps);
        }
      }
    } finally {
      System.clearProperty("firesteel.kernelCache");
    }
  }

  @NeedsGpu
  void aSetHoldsMoreValuesThanAnArrayCan() {
    assertContains(new ChildJvm().backend("gpu").run(HugeSet.class), "2150400000 values");
  }

  /** In a JVM of its own, because {@code -Xcheck:jni} would copy every batch many times. */
  static final class HugeSet {
    private HugeSet() {}

    public static void main(String[] args) {
      Table batch = Table.random(3, 8192, 256, 2, 1).unweighted();
      double[] rows = batch.rowMajor();
      Table last = Table.random(4, 3200, 256, 2, 1).unweighted();
      TrainingSet.Builder builder =
          TrainingSet.builder(ComputeContext.shared(), 256).storeAsFloats();
      for (int copy = 0; copy < 1025; copy++) {
        builder.add(rows, batch.labels);
      }
      TrainingSet set = last.addTo(builder, false).build();

      // Weights stand for the copies.
      double[] weights = new double[8192];
      Arrays.fill(weights, 1025);
      TrainingSet.Builder same =
          TrainingSet.builder(ComputeContext.shared(), 256).add(rows, batch.labels, weights);
      LogisticTrainer trainer = TRAINER.withStandardization(false).withTol(0);
      assertArrayEquals(
          trainer.fit(last.addTo(same, false).build()).coefficients(),
          trainer.fit(set).coefficients(),
          1e-6);
      System.out.println(set.numRows() * set.numFeatures() + " values");
    }
  }
}
