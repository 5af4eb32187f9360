package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.matrix.Twin.assertHolds;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Axis;
import dev.firesteel.ComputeContext;
import dev.firesteel.Lease.Access;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.support.Floats;
import dev.firesteel.tests.support.Plain;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Making matrices, reading them back, and their views. */
class MatrixTransferTest extends MatrixFixture {
  @ParameterizedTest
  @EnumSource
  void anyViewIsWrittenAndReadByRows(Precision precision) {
    for (int trial = 0; trial < 100; trial++) {
      Twin x = twin(precision, side(), side());
      assertHolds(x.plain, x.matrix, 0);
      int from = random.nextInt(x.plain.rows);
      int to = from + random.nextInt(x.plain.rows - from + 1);
      Plain fresh = Plain.whole(random, to - from, x.plain.columns);
      if (random.nextBoolean()) {
        x.matrix.writeRows(from, fresh.toArray());
      } else {
        x.matrix.writeRows(from, Floats.narrow(fresh.toArray()));
      }
      x.plain.rowRange(from, to).assign(fresh);
      x.assertBecame(x.plain, 0);
      float[] back = new float[fresh.toArray().length];
      x.matrix.readRows(from, back);
      assertArrayEquals(Floats.narrow(fresh.toArray()), back);
      assertEquals(x.plain.get(from, 0), x.matrix.get(from, 0));
    }
  }

  @ParameterizedTest
  @EnumSource
  void aWriteComesAfterTheQueuedOperationsThatReadItsTarget(Precision precision) {
    ResidentMatrix whole = context.zeros(300, 310, precision);
    ResidentMatrix part = whole.columnRange(3, 303);
    ResidentMatrix sum = context.zeros(300, 300, precision);
    ResidentMatrix ballast = context.zeros(2000, 2000, precision);
    Plain expected = Plain.of(300, 300, (row, column) -> 0);
    for (int batch = 0; batch < 12; batch++) {
      Plain values = Plain.whole(random, 300, 300);
      ResidentMatrix target = batch % 2 == 0 ? part : part.transpose();
      target.writeRows(0, values.toArray());
      // Keeps a GPU behind the next write.
      IntStream.range(0, whole.isOnDevice() ? 200 : 0).forEach(i -> ballast.fillNormal(i, 0, 1));
      sum.axpy(1, target);
      Plain before = expected;
      expected = Plain.of(300, 300, (i, j) -> before.get(i, j) + values.get(i, j));
    }
    assertHolds(expected, sum, 0);
    assertEquals(0, whole.columnRange(0, 3).normL1() + whole.columnRange(303, 310).normL1());
  }

  @ParameterizedTest
  @EnumSource
  void copiesOfManyWindowsKeepTheirOrder(Precision precision) {
    // So small a limit makes the staging slots small.
    try (ComputeContext small = ComputeContext.builder().hostMemoryLimit(8 << 20).build()) {
      for (int[] shape : new int[][] {{500, 700}, {2, 90_001}, {90_001, 2}}) {
        Plain plain = Plain.of(shape[0], shape[1], (row, column) -> row * shape[1] + column);
        try (ResidentMatrix x = Twin.resident(small, precision, plain);
            ResidentMatrix turned = x.transpose();
            ResidentMatrix part = turned.rowRange(1, shape[1])) {
          assertHolds(plain, x, 0);
          Plain plainPart = plain.transpose().rowRange(1, shape[1]);
          assertHolds(plainPart, part, 0);
          plainPart.assign(plainPart.with(plainPart, (value, same) -> -value));
          part.writeRows(0, plainPart.toArray());
          assertHolds(plain, x, 0);
        }
      }
    }
  }

  @Test
  void everyKindOfBufferWorksAndKeepsItsPosition() {
    int count = 3 * 400_000;
    List<ByteBuffer> memories = new ArrayList<>();
    for (ByteOrder order : List.of(ByteOrder.BIG_ENDIAN, ByteOrder.LITTLE_ENDIAN)) {
      memories.add(ByteBuffer.allocate(8 * count + 16).order(order));
      memories.add(ByteBuffer.allocateDirect(8 * count + 16).order(order));
      memories.add(ByteBuffer.allocateDirect(8 * count + 17).position(1).slice().order(order));
    }
    double[] values = IntStream.range(0, count).asDoubleStream().toArray();
    List<DoubleBuffer> doubles =
        new ArrayList<>(List.of(DoubleBuffer.allocate(count + 3).position(1).slice()));
    List<FloatBuffer> floats =
        new ArrayList<>(List.of(FloatBuffer.allocate(count + 3).position(1).slice()));
    memories.forEach(memory -> doubles.add(memory.asDoubleBuffer()));
    memories.forEach(memory -> floats.add(memory.asFloatBuffer()));

    for (DoubleBuffer buffer : doubles) {
      buffer.position(1).put(values).put(-1).position(1).limit(count + 1);
      try (ResidentMatrix x = context.matrix(count / 3, 3, buffer);
          ResidentMatrix y =
              context.matrix(count / 3, 3, buffer.asReadOnlyBuffer(), Precision.F32)) {
        assertArrayEquals(values, x.toDoubleArray());
        y.scale(2).readRows(0, buffer);
        assertEquals(1, buffer.position());
        assertEquals(DoubleBuffer.wrap(y.toDoubleArray()), buffer);
        assertEquals(2.0 * (count - 1), buffer.get(count));
        assertEquals(-1, buffer.clear().get(count + 1));
        assertRefused("values is read-only", () -> x.readRows(0, buffer.asReadOnlyBuffer()));
        assertRefused("values has", () -> x.writeRows(0, buffer));
        assertRefused("values has", () -> context.matrix(2, 2, buffer));
      }
    }
    for (FloatBuffer buffer : floats) {
      buffer.position(1).put(Floats.narrow(values)).position(1).limit(count + 1);
      try (ResidentMatrix x = context.matrix(count / 3, 3, buffer)) {
        assertEquals(Precision.F32, x.precision());
        x.writeRows(1, buffer.limit(7));
        x.readRows(1, buffer.limit(13));
        assertEquals(
            FloatBuffer.wrap(new float[] {0, 1, 2, 3, 4, 5, 9, 10, 11, 12, 13, 14}), buffer);
      }
    }
  }

  @Test
  void doublesAreRoundedOnlyOnRequest() {
    double[] values = {0.1, 1e300, -1e-300, Double.NaN};
    assertArrayEquals(values, context.matrix(2, 2, values).toDoubleArray());
    float[] rounded = Floats.narrow(values);
    assertArrayEquals(rounded, context.matrix(2, 2, values, Precision.F32).toFloatArray());
    ResidentMatrix narrowed = context.matrix(2, 2, values).copy(Precision.F32);
    assertEquals((double) 0.1f, narrowed.copy(Precision.F64).get(0, 0));
    assertRefused("other is f32, but the other operand is f64", () -> zeros(2, 2).add(narrowed));
    assertRefused("other is f32, but", () -> zeros(2, 2).multiply(narrowed));
  }

  @Test
  void aViewSharesItsElementsAndKeepsThemAlive() {
    ResidentMatrix x = context.matrix(2, 3, new double[] {1, 2, 3, 4, 5, 6});
    ResidentMatrix view = x.transpose().rowRange(1, 3);
    x.scale(10);
    ResidentMatrix copy = view.copy();
    x.close();
    assertArrayEquals(new double[] {20, 50, 30, 60}, view.toDoubleArray());
    view.fill(7);
    assertArrayEquals(new double[] {20, 50, 30, 60}, copy.toDoubleArray());
    String text = view.toString();
    assertTrue(text.matches("ResidentMatrix\\[2 x 2, F64, on (the host|device 0)]"), text);
    assertEquals("ResidentMatrix[closed]", x.toString());
  }

  @Test
  void emptyMatricesWork() {
    ResidentMatrix wide = context.matrix(0, 3, new double[0]);
    assertHolds(Plain.of(3, 3, (row, column) -> 0), wide.transpose().multiply(wide), 0);
    assertHolds(Plain.of(3, 3, (row, column) -> 0), wide.gram(), 0);
    assertEquals("ResidentMatrix[0 x 3, F64]", wide.exp().softmax().add(zeros(1, 3)).toString());
    assertArrayEquals(new double[3], wide.sum(Axis.EACH_COLUMN).toDoubleArray());
    assertEquals(
        0, wide.sum() + wide.normL2() + wide.normMax() + wide.countNonZeros() + wide.dot(wide));
    assertEquals(Double.NaN, wide.mean());
    assertEquals(0, wide.argmax(Axis.EACH_ROW).length);
    assertRefused("the matrix is 0 x 3, so it has no least", wide::max);
    assertEquals(
        0, zeros(0, 0).solveCholesky(wide).rows() + zeros(0, 0).symmetricEigen().values().rows());
    assertEquals(3, wide.transpose().toSparse().toDense().rows());
    wide.fillNormal(1, 0, 1).leaseOnDevice(Access.WRITE).close();
  }

  @Test
  void badArgumentsAreNamed() {
    ResidentMatrix x = zeros(2, 3);
    assertRefused("values is null", () -> context.matrix(1, 1, (double[]) null));
    assertRefused("precision is null", () -> context.zeros(1, 1, null));
    assertRefused("rows is -1", () -> context.matrix(-1, -1, new double[1]));
    assertRefused("columns is -2", () -> zeros(1, -2));
    assertRefused("values has 5 elements, but a 2 x 3", () -> context.matrix(2, 3, new float[5]));
    assertRefused("values has 0 elements", () -> context.matrix(1L << 32, 1L << 32, new float[0]));
    assertRefused("a 4294967296 x 4294967296 matrix is too large", () -> zeros(1L << 32, 1L << 32));
    assertThrows(MemoryExhaustedException.class, () -> zeros(1L << 25, 1L << 25));
    assertRefused("from 1 to 3 is no range of a matrix with 2 rows", () -> x.rowRange(1, 3));
    assertRefused("from 2 to 1", () -> x.columnRange(2, 1));
    assertRefused("from -1 to 1", () -> x.columnRange(-1, 1));
    assertRefused("row 2, column 0 is outside a 2 x 3", () -> x.get(2, 0));
    assertRefused("firstRow is 1 and values has 2 rows", () -> x.writeRows(1, new double[6]));
    assertRefused("firstRow is", () -> x.readRows(Long.MAX_VALUE, new double[3]));
    assertRefused(
        "values has 4 elements, but must be whole rows", () -> x.readRows(0, new float[4]));
    assertRefused("device is -1", () -> x.moveToDevice(-1));
    try (ComputeContext other = ComputeContext.builder().build()) {
      assertRefused("other belongs to another", () -> x.add(other.zeros(2, 3, Precision.F64)));
    }
  }
}
