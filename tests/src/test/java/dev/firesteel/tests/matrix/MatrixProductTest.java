package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.matrix.Twin.assertHolds;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.Lease;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Transpose;
import dev.firesteel.Triangle;
import dev.firesteel.tests.support.Plain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MatrixProductTest extends MatrixFixture {
  private double beta() {
    return random.nextInt(4) - 1;
  }

  /** With a beta of 0, its old values must not be read. */
  private Twin output(Precision precision, int rows, int columns, double beta) {
    return twin(
        precision, Plain.of(rows, columns, (row, column) -> beta == 0 ? Double.NaN : row - column));
  }

  @ParameterizedTest
  @EnumSource
  void gemmMatchesALoopInEveryLayout(Precision precision) {
    for (int trial = 0; trial < 250; trial++) {
      Twin a = trial == 0 ? twin(precision, 400, 390) : twin(precision, side(), side());
      Twin b = twin(precision, a.plain.columns, trial == 0 ? 410 : side());
      assertHolds(a.plain.multiply(b.plain), a.matrix.multiply(b.matrix), 0);
      double beta = beta();
      Twin c = output(precision, a.plain.rows, b.plain.columns, beta);
      c.matrix.gemm(2, a.matrix, b.matrix, beta);
      c.assertBecame(c.plain.gemm(2, a.plain, b.plain, beta), 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void gemvTakesRowsAndColumns(Precision precision) {
    for (int trial = 0; trial < 60; trial++) {
      double beta = beta();
      Twin a = twin(precision, side(), side());
      Twin x = twin(precision, a.plain.columns, 1);
      Twin y = output(precision, a.plain.rows, 1, beta);
      (trial % 2 == 0 ? y.matrix : y.matrix.transpose())
          .gemv(-1, a.matrix, trial % 3 == 0 ? x.matrix : x.matrix.transpose(), beta);
      y.assertBecame(y.plain.gemm(-1, a.plain, x.plain, beta), 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aStridedBatchMayTransposeOrShareItsFactors(Precision precision) {
    for (int trial = 0; trial < 120; trial++) {
      int count = 1 + random.nextInt(5);
      int[] sides = random.ints(3, 1, 10).toArray();
      boolean[] turns = {random.nextBoolean(), random.nextBoolean()};
      int shared = random.nextInt(4);
      Twin[] stacks = new Twin[2];
      int[] heights = new int[2];
      for (int i = 0; i < 2; i++) {
        heights[i] = sides[turns[i] ? i + 1 : i];
        stacks[i] =
            twin(precision, heights[i] * (shared == i ? 1 : count), sides[turns[i] ? i : i + 1]);
      }
      double beta = beta();
      Twin c = output(precision, count * sides[0], sides[2], beta);
      c.matrix.gemmStridedBatched(
          count,
          turns[0] ? Transpose.YES : Transpose.NO,
          turns[1] ? Transpose.YES : Transpose.NO,
          3,
          stacks[0].matrix,
          stacks[1].matrix,
          beta);
      for (int member = 0; member < count; member++) {
        Plain[] factors = new Plain[2];
        for (int i = 0; i < 2; i++) {
          int first = shared == i ? 0 : member * heights[i];
          Plain one = stacks[i].plain.rowRange(first, first + heights[i]);
          factors[i] = turns[i] ? one.transpose() : one;
        }
        Plain part = c.plain.rowRange(member * sides[0], (member + 1) * sides[0]);
        part.assign(part.gemm(3, factors[0], factors[1], beta));
      }
      c.assertBecame(c.plain, 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aListMayMixShapesAndShareInputs(Precision precision) {
    List<Twin[]> products = new ArrayList<>();
    Twin shared = twin(precision, 8, 4);
    for (int i = 0; i < 200; i++) {
      Twin b = i % 3 == 0 ? shared : twin(precision, i % 50 == 1 ? 0 : 8, i % 7 == 0 ? side() : 4);
      products.add(
          new Twin[] {twin(precision, 12, b.plain.rows), b, twin(precision, 12, b.plain.columns)});
    }
    IntFunction<List<ResidentMatrix>> list =
        role ->
            Arrays.asList(
                products.stream().map(all -> all[role].matrix).toArray(ResidentMatrix[]::new));
    ResidentMatrix.gemmBatched(2, list.apply(0), list.apply(1), -1, list.apply(2));
    products.forEach(
        all -> all[2].assertBecame(all[2].plain.gemm(2, all[0].plain, all[1].plain, -1), 0));
  }

  @Test
  void aListThatIsRefusedChangesNoOutput() {
    List<ResidentMatrix> a = List.of(row(2), zeros(1, 0));
    List<ResidentMatrix> b = List.of(row(3), zeros(0, 1));
    List<ResidentMatrix> c = List.of(row(4), row(5));
    Lease lease = c.get(1).leaseOnHost(Lease.Access.READ);
    assertThrows(IllegalStateException.class, () -> ResidentMatrix.gemmBatched(1, a, b, 2, c));
    assertEquals(4, c.get(0).sum());
    lease.close();
    ResidentMatrix.gemmBatched(Double.POSITIVE_INFINITY, a, b, 2, c);
    assertEquals(Double.POSITIVE_INFINITY, c.get(0).sum());
    assertEquals(10, c.get(1).sum());
  }

  @Test
  void aLongListOfViewsFillsOneMatrix() {
    int count = 6000;
    Twin b = twin(Precision.F64, 2, 2);
    Plain a = Plain.whole(random, 2 * count, 2);
    ResidentMatrix[] stacks = {Twin.resident(context, Precision.F64, a), zeros(2 * count, 2)};
    IntFunction<List<ResidentMatrix>> members =
        role ->
            Arrays.asList(
                IntStream.range(0, count)
                    .mapToObj(i -> stacks[role].rowRange(2 * i, 2 * i + 2))
                    .toArray(ResidentMatrix[]::new));
    ResidentMatrix.gemmBatched(
        1, members.apply(0), Collections.nCopies(count, b.matrix.copy()), 0, members.apply(1));
    assertHolds(a.multiply(b.plain), stacks[1], 0);
  }

  @ParameterizedTest
  @EnumSource
  void syrkWritesOneTriangleAndGramBoth(Precision precision) {
    for (int trial = 0; trial < 44; trial++) {
      Twin a =
          trial < 4 ? twin(precision, trial < 2 ? 300 : 2100, 3) : twin(precision, side(), side());
      Triangle triangle = Triangle.values()[trial % 2];
      double beta = beta();
      double alpha = trial % 11 == 10 ? 0 : 2;
      int order = a.plain.rows;
      Twin c = output(precision, order, order, beta);
      c.matrix.syrk(triangle, alpha, a.matrix, beta);
      Plain full = c.plain.gemm(alpha, a.plain, a.plain.transpose(), beta);
      c.assertBecame(
          Plain.of(
              order,
              order,
              (i, j) ->
                  (i == j || i > j == (triangle == Triangle.LOWER) ? full : c.plain).get(i, j)),
          0);
      assertHolds(a.plain.multiply(a.plain.transpose()), a.matrix.transpose().gram(), 0);
    }
  }

  @Test
  void disjointPartsOfOneMatrixMultiplyButOverlappingOnesDoNot() {
    Twin x = twin(Precision.F64, 8, 16);
    ResidentMatrix left = x.matrix.columnRange(0, 8);
    ResidentMatrix right = x.matrix.columnRange(8, 16);
    ResidentMatrix middle = x.matrix.columnRange(7, 15);
    assertRefused(
        "the output shares elements with the input b", () -> right.gemm(1, left, middle, 0));
    assertRefused(
        "the output shares elements with the input a", () -> left.syrk(Triangle.LOWER, 1, left, 0));
    List<ResidentMatrix> inputs = Collections.nCopies(2, zeros(8, 8));
    assertRefused(
        "c[", () -> ResidentMatrix.gemmBatched(1, inputs, inputs, 0, List.of(left, middle)));
    right.gemm(1, left, left.transpose(), 0);
    Plain plainLeft = x.plain.columnRange(0, 8);
    x.plain.columnRange(8, 16).assign(plainLeft.multiply(plainLeft.transpose()));
    x.assertBecame(x.plain, 0);
  }

  @Test
  void anAlphaOfZeroIgnoresNansAndBadShapesAreNamed() {
    assertEquals(6, row(3).gemm(0, row(Double.NaN), row(1), 2).get(0, 0));
    ResidentMatrix c = zeros(2, 2);
    ResidentMatrix a = zeros(2, 3);
    assertRefused("other is 2 x 3, but needs 3 rows", () -> a.multiply(a));
    assertRefused("a is 2 x 3 and b is 2 x 3", () -> c.gemm(1, a, a, 0));
    assertRefused(
        "the output is 2 x 2, but the product is 3 x 3", () -> c.gemm(1, a.transpose(), a, 0));
    assertRefused(
        "x is 1 x 2, but must be a vector of 3", () -> zeros(2, 1).gemv(1, a, zeros(1, 2), 0));
    assertRefused(
        "batchCount is 3", () -> c.gemmStridedBatched(3, Transpose.NO, Transpose.NO, 1, a, a, 0));
    assertRefused(
        "b is 2 x 3, but must be one 3 x 2",
        () -> c.gemmStridedBatched(2, Transpose.NO, Transpose.NO, 1, a, a, 0));
    List<ResidentMatrix> one = List.of(a);
    assertRefused(
        "a, b and c have the sizes [1, 1, 0]",
        () -> ResidentMatrix.gemmBatched(1, one, one, 0, List.of()));
    assertRefused(
        "at index 0, a is 2 x 3 and b",
        () -> ResidentMatrix.gemmBatched(1, one, one, 0, List.of(c)));
    assertRefused(
        "c[0] is null",
        () -> ResidentMatrix.gemmBatched(1, one, one, 0, Collections.singletonList(null)));
  }

  @Test
  void aListIsRefusedExactlyIfAnOutputSharesAnElement() {
    int refusals = 0;
    for (int round = 0; round < 400; round++) {
      int rows = round % 2 == 0 ? 3 : 60;
      int columns = 63 - rows;
      ResidentMatrix whole = zeros(rows, columns);
      int[][] corners = new int[9][];
      List<ResidentMatrix> squares = new ArrayList<>();
      boolean overlaps = false;
      // The first three are the outputs.
      for (int at = 0; at < corners.length; at++) {
        int row = random.nextInt(rows - 1);
        int column = random.nextInt(columns - 1);
        corners[at] = new int[] {row, column};
        squares.add(whole.rowRange(row, row + 2).columnRange(column, column + 2));
        for (int[] output : Arrays.copyOf(corners, Math.min(at, 3))) {
          overlaps |= Math.abs(output[0] - row) < 2 && Math.abs(output[1] - column) < 2;
        }
      }
      Runnable call =
          () ->
              ResidentMatrix.gemmBatched(
                  1, squares.subList(3, 6), squares.subList(6, 9), 0, squares.subList(0, 3));
      if (overlaps) {
        assertThrows(IllegalArgumentException.class, call::run);
        refusals++;
      } else {
        call.run();
      }
    }
    assertEquals(250, refusals, 100);
  }
}
