package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.matrix.Twin.assertHolds;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Stats.Activity;
import dev.firesteel.tests.support.Floats;
import dev.firesteel.tests.support.Plain;
import dev.firesteel.tests.support.Threads;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SparseMatrixTest extends MatrixFixture {
  /** Rows whose columns are unsorted and may repeat, with some rows empty. */
  private final class Entries {
    final int[] pointers;
    final int[] rows;
    final int[] columns;
    final double[] values;
    final Plain dense;

    Entries(int height, int width) {
      pointers = new int[height + 1];
      for (int row = 0; row < height; row++) {
        pointers[row + 1] =
            pointers[row] + (row / 70 == 1 ? 0 : random.nextInt(row % 9 == 5 ? 80 : 5));
      }
      rows = new int[pointers[height]];
      columns = random.ints(rows.length, 0, width).toArray();
      values = random.ints(rows.length, -4, 5).asDoubleStream().toArray();
      dense = Plain.of(height, width, (row, column) -> 0);
      for (int row = 0; row < height; row++) {
        for (int at = pointers[row]; at < pointers[row + 1]; at++) {
          rows[at] = row;
          dense.set(row, columns[at], dense.get(row, columns[at]) + values[at]);
        }
      }
    }

    ResidentSparseMatrix in(ComputeContext owner, Precision precision) {
      return precision == Precision.F64
          ? owner.sparseMatrix(dense.rows, dense.columns, pointers, columns, values)
          : owner.sparseMatrix(dense.rows, dense.columns, pointers, columns, Floats.narrow(values));
    }
  }

  /** Under this limit a block has about 700 entries. */
  private static ComputeContext withSmallBlocks() {
    return ComputeContext.builder().deviceMemoryLimit(1 << 16).build();
  }

  /** It reads back as these values, with ascending columns. */
  private static void assertEntries(Plain expected, ResidentSparseMatrix actual) {
    int[] pointers = new int[expected.rows + 1];
    int[] columns = new int[(int) actual.entryCount()];
    double[] values = new double[columns.length];
    actual.read(pointers, columns, values);
    Plain found = Plain.of(expected.rows, (int) actual.columns(), (row, column) -> 0);
    for (int row = 0; row < expected.rows; row++) {
      for (int at = pointers[row]; at < pointers[row + 1]; at++) {
        assertTrue(at == pointers[row] || columns[at - 1] < columns[at]);
        found.set(row, columns[at], values[at]);
      }
    }
    assertArrayEquals(expected.toArray(), found.toArray(), 0);
  }

  private void checkProducts(
      ComputeContext owner, Precision precision, Plain a, ResidentSparseMatrix sparse, int width) {
    Twin b = new Twin(owner, precision, random, Plain.whole(random, a.columns, width));
    assertHolds(a.multiply(b.plain), sparse.multiply(b.matrix), 0);
    assertHolds(
        a.multiply(b.plain).transpose(), b.matrix.transpose().multiply(sparse.transpose()), 0);
    double beta = random.nextInt(3);
    Twin c =
        new Twin(
            owner,
            precision,
            random,
            Plain.of(a.rows, width, (i, j) -> beta == 0 ? Double.NaN : i - j));
    c.matrix.gemm(-2, sparse, b.matrix, beta);
    c.assertBecame(c.plain.gemm(-2, a, b.plain, beta), 0);
  }

  @ParameterizedTest
  @EnumSource
  void productsMatchALoopTransposedOrNot(Precision precision) {
    for (int trial = 0; trial < 100; trial++) {
      Entries a = trial < 2 ? new Entries(3000, 500) : new Entries(side(), side());
      ResidentSparseMatrix sparse = a.in(context, precision);
      checkProducts(context, precision, a.dense, sparse, trial % 3 == 0 ? 1 : side());
      checkProducts(
          context, precision, a.dense.transpose(), sparse.transpose(), trial % 3 == 0 ? 1 : side());
    }
  }

  @ParameterizedTest
  @EnumSource
  void aRowRangeSharesItsEntriesAndMultiplies(Precision precision) {
    Entries a = new Entries(3000, 500);
    ResidentSparseMatrix sparse = a.in(context, precision);
    long before = context.stats().bytes(Activity.ALLOCATION);
    sparse.rowRange(1, 2999).close();
    assertTrue(context.stats().bytes(Activity.ALLOCATION) - before < 4 * 3000 + 4096);
    for (int from = 0; from < 24; from++) {
      int to = from + 1 + random.nextInt(from % 2 == 0 ? 20 : 2000);
      ResidentSparseMatrix view = sparse.rowRange(from, 3000).rowRange(0, to - from);
      Plain dense = a.dense.rowRange(from, to);
      assertEntries(dense, view);
      assertHolds(dense, view.toDense(), 0);
      checkProducts(context, precision, dense, view, from % 3 == 0 ? 1 : 8);
      checkProducts(context, precision, dense.transpose(), view.transpose(), from % 3 == 0 ? 1 : 8);
    }
  }

  @Test
  void compressingSeesAnotherThreadsWriteWhollyOrNotAtAll() {
    ResidentMatrix x = zeros(50, 8).fill(1);
    ResidentMatrix edge = x.columnRange(6, 8);
    AtomicBoolean isDone = new AtomicBoolean();
    Threads.inParallel(
        2,
        thread -> {
          try {
            for (int round = 0; thread == 0 ? round < 2000 : !isDone.get(); round++) {
              if (thread == 1) {
                edge.fill(round % 2);
                continue;
              }
              try (ResidentSparseMatrix sparse = x.toSparse()) {
                int width = sparse.entryCount() == 400 ? 8 : 6;
                assertEntries(Plain.of(50, 8, (row, column) -> column < width ? 1 : 0), sparse);
              }
            }
          } finally {
            isDone.set(true);
          }
        });
  }

  @Test
  void aVeryWideFactorIsTakenInParts() {
    Entries a = new Entries(3, 2);
    checkProducts(context, Precision.F32, a.dense, a.in(context, Precision.F32), 300_000);
  }

  @ParameterizedTest
  @EnumSource
  void manyBlocksActAsOneMatrix(Precision precision) {
    try (ComputeContext small = withSmallBlocks()) {
      Entries a = new Entries(600, 7);
      ResidentSparseMatrix sparse = a.in(small, precision);
      for (int width = 1; width <= 2; width++) {
        checkProducts(small, precision, a.dense, sparse, width);
        checkProducts(small, precision, a.dense.transpose(), sparse.transpose(), width);
      }
      assertEntries(a.dense, sparse);
      assertEntries(a.dense.transpose(), sparse.transpose());
      assertEntries(a.dense.rowRange(3, 590), sparse.rowRange(3, 590));
      assertEntries(a.dense.columnRange(2, 5), sparse.columnRange(2, 5));
      assertEntries(
          a.dense.transpose().columnRange(80, 90), sparse.transpose().columnRange(80, 90));
      assertHolds(a.dense.transpose(), sparse.transpose().toDense(), 0);
      assertEntries(a.dense, sparse.toDense().toSparse());
    }
  }

  @ParameterizedTest
  @EnumSource
  void denseAndTripletsGiveTheSameEntries(Precision precision) {
    for (int trial = 0; trial < 30; trial++) {
      Entries a = new Entries(side(), side());
      ResidentSparseMatrix compressed = twin(precision, a.dense).matrix.toSparse();
      assertEntries(a.dense, compressed);
      assertEquals(
          DoubleStream.of(a.dense.toArray()).filter(x -> x != 0).count(), compressed.entryCount());
      assertHolds(a.dense, compressed.toDense(), 0);
      // With rows and columns exchanged, the triplets are in no order.
      ResidentSparseMatrix turned =
          context.sparseMatrixFromTriplets(
              a.dense.columns, a.dense.rows, a.columns, a.rows, a.values, precision);
      assertEquals(precision, turned.precision());
      assertEntries(a.dense.transpose(), turned);
    }
  }

  @Test
  void aBuilderTakesBuffersAndSurvivesABadBatch() {
    try (ComputeContext small = withSmallBlocks()) {
      ResidentSparseMatrix.Builder builder = ResidentSparseMatrix.builder(small, 3, Precision.F32);
      builder.addRows(new int[] {0, 2}, new int[] {2, 0}, new double[] {0.1, 5});
      for (int count : new int[] {2, 100_000}) {
        int[] columns = new int[count];
        columns[count - 1] = 3;
        int[] pointers = IntStream.rangeClosed(0, count).toArray();
        assertRefused(
            "columnIndices[" + (count - 1) + "] is 3",
            () -> builder.addRows(pointers, columns, new float[count]));
      }
      builder.addRows(
          IntBuffer.wrap(new int[] {0, 0, 1}),
          IntBuffer.wrap(new int[] {9, 1}, 1, 1),
          DoubleBuffer.wrap(new double[] {7}));
      ResidentSparseMatrix built = builder.build();
      assertThrows(IllegalStateException.class, builder::build);
      assertLinesMatch(
          List.of("ResidentSparseMatrix.3 x 3, F32, 3 entries, (on .+|in several places)."),
          List.of(built.toString()));
      IntBuffer pointers = IntBuffer.allocate(4);
      FloatBuffer values = ByteBuffer.allocateDirect(12).asFloatBuffer();
      built.read(pointers, IntBuffer.allocate(3), values);
      assertEquals(IntBuffer.wrap(new int[] {0, 2, 2, 3}), pointers);
      assertEquals(FloatBuffer.wrap(new float[] {5, 0.1f, 7}), values);
    }
  }

  @Test
  void invalidIndicesAreRefusedBeforeAnyLaunch() {
    int[] two = {0, 1};
    double[] values = {1, 2};
    assertRefused(
        "columnIndices[1] is 3, but must be at least 0 and less than 3",
        () -> context.sparseMatrix(1, 3, new int[] {0, 2}, new int[] {0, 3}, values));
    assertRefused(
        "columnIndices[0] is -1",
        () -> context.sparseMatrix(1, 3, new int[] {0, 2}, new int[] {-1, 0}, values));
    assertRefused(
        "rowPointers[0] is 1", () -> context.sparseMatrix(1, 3, new int[] {1, 2}, two, values));
    assertRefused(
        "rowPointers[2] is 2", () -> context.sparseMatrix(2, 3, new int[] {0, 5, 2}, two, values));
    assertRefused("rowPointers ends at 1", () -> context.sparseMatrix(1, 3, two, two, values));
    assertRefused("rowPointers has length 2", () -> context.sparseMatrix(2, 3, two, two, values));
    assertRefused(
        "columnIndices has length 2", () -> context.sparseMatrix(1, 3, two, two, new float[1]));
    assertRefused(
        "columns is 2147483648", () -> context.sparseMatrix(1, 1L << 31, two, two, values));
    assertRefused("values is null", () -> context.sparseMatrix(1, 3, two, two, (float[]) null));
    assertRefused(
        "rowIndices[1] is 1", () -> context.sparseMatrixFromTriplets(1, 3, two, two, values));
    assertRefused(
        "rowIndices has length 2",
        () -> context.sparseMatrixFromTriplets(2, 3, two, two, new float[1]));
    assertEquals(0, context.stats().count(Activity.ALLOCATION));

    ResidentSparseMatrix good = context.sparseMatrixFromTriplets(2, 3, two, two, values);
    assertRefused("other is 2 x 1, but needs 3 rows", () -> good.multiply(zeros(2, 1)));
    assertRefused("other is f32", () -> good.multiply(context.zeros(3, 1, Precision.F32)));
    assertRefused(
        "values has length 3, but needs length 2", () -> good.read(new int[3], two, new double[3]));
    assertArrayEquals(new double[] {3, 8}, good.multiply(row(3, 4, 5).transpose()).toDoubleArray());
  }
}
