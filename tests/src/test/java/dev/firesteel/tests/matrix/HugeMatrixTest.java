package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Axis;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import java.util.Arrays;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Past 2^31 elements or bytes. Needs 40 GB on the GPU or the host, and no -Xcheck:jni. */
@Tag("huge")
@EnabledIfSystemProperty(
    named = "firesteel.huge",
    matches = "true",
    disabledReason = "-Dfiresteel.huge=true runs it")
class HugeMatrixTest extends MatrixFixture {
  private static final int ROWS = 65_536;
  private static final int COLUMNS = 32_769;

  @Test
  void fiveHundredAndFortyMillionFloatsKeepTheirLastValue() {
    float[] values = new float[540_000_000];
    values[values.length - 1] = 3;
    ResidentMatrix x = context.matrix(540_000, 1000, values).scale(2);
    assertEquals(values.length - 1, x.argmax());
    x.readRows(0, values);
    context.blas().scal(values.length, 2, values, 0, 1);
    assertEquals(12, values[values.length - 1]);
    assertEquals(12, context.blas().nrm2(values.length, values, 0, 1));
  }

  @Test
  void aMatrixOfMoreThanTwoToTheThirtyOneElementsWorksToItsLastValue() {
    ResidentMatrix a = context.zeros(ROWS, COLUMNS, Precision.F32);
    float[] band = new float[1024 * COLUMNS];
    for (int first = 0; first < ROWS; first += 1024) {
      Arrays.fill(band, first / 1024);
      band[band.length - 1] += 5;
      a.writeRows(first, band);
    }
    ResidentMatrix x = context.zeros(COLUMNS, 1, Precision.F32).fill(1);
    ResidentMatrix y = context.zeros(ROWS, 1, Precision.F32).gemv(1, a, x, 0);
    assertEquals(63 * COLUMNS + 5, y.get(ROWS - 1, 0));
    assertEquals(1024 * 2016 + 5 * 64, x.gemv(1, a.transpose(), y.fill(1), 0).get(COLUMNS - 1, 0));
    ResidentMatrix two = context.zeros(COLUMNS, 2, Precision.F32).fill(1);
    assertEquals(63 * COLUMNS + 5, a.multiply(two).get(ROWS - 1, 1));

    assertEquals((long) ROWS * COLUMNS - 1, a.argmax());
    assertEquals(1024.0 * 2016 * COLUMNS + 5 * 64, a.sum());
    assertEquals(68, a.max(Axis.EACH_COLUMN).get(0, COLUMNS - 1));
    a.inPlace().add(y);
    assertEquals(69, a.get(ROWS - 1, COLUMNS - 1));
    try (ResidentMatrix turned = a.transpose().copy()) {
      assertEquals(69, turned.get(COLUMNS - 1, ROWS - 1));
    }
    int[] last = {ROWS - 1};
    ResidentSparseMatrix picker =
        context.sparseMatrix(1, ROWS, new int[] {0, 1}, last, new float[] {2});
    assertEquals(138, picker.multiply(a).get(0, COLUMNS - 1));
    a.gemm(1, picker.transpose(), x.fill(1).transpose(), 1);
    assertEquals(71, a.get(ROWS - 1, COLUMNS - 1));
    assertRefused("2147549184 elements do not fit", a::toFloatArray);
  }

  @Test
  void soDoesOneRowOfThatLength() {
    long length = (1L << 31) + 7;
    ResidentMatrix x = context.zeros(2, length, Precision.F32);
    x.columnRange(length - 2, length).writeRows(0, new float[] {1, 2, 3, 4});
    assertArrayEquals(new double[] {5, 11, 11, 25}, x.multiply(x.transpose()).toDoubleArray());
    assertArrayEquals(new long[] {length - 1, length - 1}, x.argmax(Axis.EACH_ROW));
    x.fillUniform(1, 0, 1);
    assertEquals(0.5, x.columnRange(length - 10_000, length).mean(), 0.01);
    x.inPlace().softmax();
    assertEquals(2, x.sum(), 1e-4);
  }

  @Test
  void soDoesASparseMatrixOfThatManyEntries() {
    ResidentMatrix dense = context.zeros(ROWS, COLUMNS, Precision.F32).fill(1);
    dense.rowRange(ROWS - 1, ROWS).fill(2);
    ResidentSparseMatrix sparse = dense.toSparse();
    assertEquals((long) ROWS * COLUMNS, sparse.entryCount());
    ResidentMatrix ones = context.zeros(COLUMNS, 1, Precision.F32).fill(1);
    assertEquals(2 * COLUMNS, sparse.multiply(ones).get(ROWS - 1, 0));
  }
}
