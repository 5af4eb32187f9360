package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.matrix.Twin.assertHolds;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Lu;
import dev.firesteel.Precision;
import dev.firesteel.Qr;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Svd;
import dev.firesteel.tests.support.Plain;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** LU, QR and SVD, checked by residuals and orthogonality with naive loops. */
class FactorizationTest extends MatrixFixture {
  private static final int[][] SHAPES = {
    {1, 1},
    {1, 7},
    {7, 1},
    {2, 2},
    {9, 9},
    {33, 8},
    {8, 33},
    {70, 65},
    {130, 130},
    {260, 210},
    {97, 300}
  };

  private static double greatest(Plain x) {
    return DoubleStream.of(x.toArray()).map(Math::abs).max().orElse(0);
  }

  private static Plain identity(int order) {
    return Plain.of(order, order, (row, column) -> row == column ? 1 : 0);
  }

  private static void assertNear(Plain expected, Plain actual, Precision precision) {
    assertArrayEquals(
        expected.toArray(), actual.toArray(), 100 * greatest(expected) * rounding(precision));
  }

  private static void assertOrthonormal(ResidentMatrix x) {
    assertNear(identity((int) x.columns()), plain(x).transpose().multiply(plain(x)), x.precision());
  }

  /** Powers of two that span a good part of the precision's range. */
  private Plain scales(int rows, int columns, Precision precision) {
    int reach = precision == Precision.F32 ? 40 : 400;
    return Plain.of(rows, columns, (i, j) -> Math.scalb(1.0, random.nextInt(2 * reach) - reach));
  }

  /**
   * Matrices of full rank, of low rank and of zeros, and one with a repeated and an empty column.
   */
  private List<Plain> kinds(int rows, int columns) {
    int rank = (Math.min(rows, columns) + 2) / 3;
    Plain full = gaussian(rows, columns);
    return List.of(
        full,
        Plain.whole(random, rows, rank).multiply(Plain.whole(random, rank, columns)),
        Plain.of(rows, columns, (i, j) -> 0),
        Plain.of(rows, columns, (i, j) -> j == 2 ? 0 : full.get(i, j == 1 ? 0 : j)));
  }

  @ParameterizedTest
  @EnumSource
  void qrHoldsForEveryShapeRankAndScale(Precision precision) {
    for (int[] shape : SHAPES) {
      for (Plain level : kinds(shape[0], shape[1])) {
        Plain scales = scales(1, shape[1], precision);
        Twin a = twin(precision, level.with(scales, (x, y) -> x * y));
        Qr qr = a.matrix.qr();
        Plain r = plain(qr.r());
        assertEquals(Math.min(shape[0], shape[1]), r.rows);
        assertOrthonormal(qr.q());
        assertNear(level, plain(qr.q()).multiply(r).with(scales, (x, y) -> x / y), precision);
        Plain upper = Plain.of(r.rows, r.columns, (i, j) -> j < i ? 0 : r.get(i, j));
        assertArrayEquals(upper.toArray(), r.toArray());
        assertTrue(qr.r().diagonal().min() >= 0);
        a.assertBecame(a.plain, 0);
      }
    }
  }

  /** What is left of the second column is a thousandth of it, which no tolerance may drop. */
  @Test
  void aTallMatrixOfFloatsLosesNoColumn() {
    Plain base = gaussian(600_000, 2);
    Plain a =
        Plain.of(base.rows, 2, (i, j) -> (float) (base.get(i, 0) + j * base.get(i, 1) / 1000));
    ResidentMatrix matrix = Twin.resident(context, Precision.F32, a);
    Qr qr = matrix.qr();
    assertEquals(0, qr.q().multiply(qr.r()).subtract(matrix).normL2() / matrix.normL2(), 2e-5);
    assertEquals(Math.sqrt(a.rows / 2.0) / 1000, matrix.svd().values().get(1, 0), 0.01);
  }

  @ParameterizedTest
  @EnumSource
  void svdHoldsForEveryShapeRankAndScale(Precision precision) {
    for (int[] shape : SHAPES) {
      List<Plain> all = new ArrayList<>(kinds(shape[0], shape[1]));
      all.add(all.get(0).with(scales(1, shape[1], precision), (x, y) -> x * y));
      for (Plain level : all) {
        Twin a = twin(precision, level.with(scales(1, 1, precision), (x, y) -> x * y));
        Svd svd = a.matrix.svd();
        assertOrthonormal(svd.u());
        assertOrthonormal(svd.v());
        assertNear(a.plain, product(svd), precision);
        double[] values = svd.values().toDoubleArray();
        assertEquals(Math.min(shape[0], shape[1]), values.length);
        for (int at = 0; at < values.length; at++) {
          assertTrue(values[at] >= (at + 1 < values.length ? values[at + 1] : 0));
        }
        a.assertBecame(a.plain, 0);
      }
    }
  }

  private static Plain product(Svd svd) {
    Plain scaled = plain(svd.u()).with(plain(svd.values()).transpose(), (x, y) -> x * y);
    return scaled.multiply(plain(svd.v()).transpose());
  }

  @ParameterizedTest
  @EnumSource
  void theLeadingValuesAreWithinTheStatedError(Precision precision) {
    int side = 150;
    Plain left = plain(twin(Precision.F64, gaussian(220, side)).matrix.qr().q());
    Plain right = plain(twin(Precision.F64, gaussian(side, side)).matrix.qr().q());
    for (double decay : new double[] {0.1, 1, 3}) {
      Plain values = Plain.of(1, side, (i, j) -> Math.pow(j + 1, -decay));
      Plain a = left.with(values, (x, y) -> x * y).multiply(right);
      for (Plain turned : List.of(a, a.transpose())) {
        Svd svd = twin(precision, turned).matrix.svd(8);
        assertOrthonormal(svd.u());
        assertOrthonormal(svd.v());
        Plain rest = turned.with(product(svd), (x, y) -> x - y);
        double error = twin(Precision.F64, rest).matrix.svd().values().get(0, 0);
        // The stated bound is 2.3 times the ninth value.
        assertEquals(1, error / values.get(0, 8), 0.1);
        for (int at = 0; at < 8; at++) {
          assertEquals(1, svd.values().get(at, 0) / values.get(0, at), decay < 1 ? 0.05 : 1e-4);
        }
      }
    }
    ResidentMatrix small = twin(precision, gaussian(9, 6)).matrix;
    assertHolds(plain(small.svd().values()).rowRange(0, 2), small.svd(2).values(), 0);
    assertEquals(0, small.svd(0).u().columns());
    assertRefused("k is 7, but a 9 x 6 matrix has 6", () -> small.svd(7));
    assertRefused("iterations is -1", () -> small.svd(2, -1, 0));
  }

  @ParameterizedTest
  @EnumSource
  void luFactorsSolvesAndInverts(Precision precision) {
    for (int order : new int[] {1, 2, 3, 9, 33, 70, 260}) {
      Twin a = twin(precision, gaussian(order, order));
      Lu lu = a.matrix.lu();
      assertNear(
          plain(a.matrix.gatherRows(lu.permutation())),
          plain(lu.l()).multiply(plain(lu.u())),
          precision);
      assertEquals(1, lu.l().normMax());
      Twin b = twin(precision, a.plain.multiply(Plain.whole(random, order, side())));
      assertNear(b.plain, a.plain.multiply(plain(lu.solve(b.matrix))), precision);
      assertHolds(plain(lu.solve(b.matrix)), a.matrix.solve(b.matrix), 0);
      Plain inverse = plain(a.matrix.inverse());
      assertArrayEquals(
          identity(order).toArray(),
          a.plain.multiply(inverse).toArray(),
          3 * order * greatest(inverse) * rounding(precision));
      a.assertBecame(a.plain, 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void rowsAndColumnsOfAnySizeCostNoAccuracy(Precision precision) {
    for (int order : new int[] {2, 5, 40}) {
      Plain level = gaussian(order, order).with(identity(order), (x, y) -> y == 0 ? x : 16);
      Plain rows = scales(order, 1, precision);
      Plain x = Plain.whole(random, order, 2);
      Plain columns = order == 5 ? scales(1, order, precision) : Plain.of(1, 1, (i, j) -> 1);
      Plain a = level.with(rows, (p, q) -> p * q).with(columns, (p, q) -> p * q);
      ResidentMatrix matrix = twin(precision, a).matrix;
      Lu lu = matrix.lu();
      Plain found =
          plain(lu.solve(twin(precision, level.multiply(x).with(rows, (p, q) -> p * q)).matrix));
      assertNear(x, found.with(columns.transpose(), (p, q) -> p * q), precision);
      Plain errors =
          plain(lu.l())
              .multiply(plain(lu.u()))
              .with(plain(matrix.gatherRows(lu.permutation())), (p, q) -> p / q);
      assertArrayEquals(
          Plain.of(order, order, (i, j) -> 1).toArray(),
          errors.toArray(),
          1e5 * rounding(precision));
      double logs =
          Stream.of(rows, columns)
              .flatMapToDouble(it -> DoubleStream.of(it.toArray()))
              .map(Math::log)
              .sum();
      assertEquals(
          twin(precision, level).matrix.logDeterminant() + logs,
          lu.logDeterminant(),
          1e3 * rounding(precision));
    }
  }

  @Test
  void theDeterminantIsThatOfTheDefinition() {
    for (int trial = 0; trial < 40; trial++) {
      Plain a = gaussian(1 + trial % 5, 1 + trial % 5);
      Lu lu = twin(Precision.F64, a).matrix.lu();
      assertEquals(1, lu.determinantSign() * Math.exp(lu.logDeterminant()) / determinant(a), 1e-10);
    }
    assertEquals(
        400 * Math.log(1e300),
        context.identity(400, Precision.F64).scale(1e300).logDeterminant(),
        1e-7);
  }

  private static double determinant(Plain a) {
    double sum = a.rows == 0 ? 1 : 0;
    for (int column = 0; column < a.rows; column++) {
      int skipped = column;
      Plain minor =
          Plain.of(a.rows - 1, a.rows - 1, (i, j) -> a.get(i + 1, j < skipped ? j : j + 1));
      sum += (column % 2 == 0 ? 1 : -1) * a.get(0, column) * determinant(minor);
    }
    return sum;
  }

  @ParameterizedTest
  @EnumSource
  void aSingularMatrixIsRefusedThoughRoundingHidesItsZero(Precision precision) {
    List<Plain> all = new ArrayList<>(List.of(Plain.of(3, 3, (i, j) -> 0.1 * (3 * i + j + 1))));
    for (int[] rows : new int[][] {{58, 4, -1, -75, 63, -59}, {49, 0, 3, -69, -75, -49}}) {
      all.add(Plain.of(3, 3, (i, j) -> rows[i % 2 * 3 + j]));
    }
    for (int order : new int[] {2, 3, 4, 9, 70, 260}) {
      all.addAll(kinds(order, order).subList(1, 4));
      Plain deficient = gaussian(order, order - 1).multiply(gaussian(order - 1, order));
      all.add(deficient);
      all.add(deficient.with(scales(order, 1, precision), (x, y) -> x * y));
    }
    for (Plain a : all) {
      ResidentMatrix matrix = twin(precision, a).matrix;
      assertRefused("the matrix is singular", matrix::lu);
      assertRefused("the matrix is singular", () -> matrix.solve(matrix));
    }
  }

  @Test
  void anIllConditionedMatrixIsNotSingular() {
    Plain hilbert = Plain.of(10, 10, (i, j) -> 1.0 / (i + j + 1));
    Plain ones = Plain.of(10, 1, (i, j) -> 1);
    ResidentMatrix sides = twin(Precision.F64, hilbert.multiply(ones)).matrix;
    assertHolds(ones, twin(Precision.F64, hilbert).matrix.solve(sides), 0.01);
  }

  @Test
  void emptyMatricesHaveEmptyFactors() {
    assertEquals(0, zeros(0, 0).logDeterminant());
    assertEquals(0, zeros(0, 0).inverse().rows());
    assertEquals(3, zeros(0, 0).solve(zeros(0, 3)).columns());
    assertEquals(0, context.identity(2, Precision.F64).solve(zeros(2, 0)).columns());
    for (ResidentMatrix a : List.of(zeros(0, 0), zeros(3, 0), zeros(0, 3))) {
      Qr qr = a.qr();
      Svd svd = a.svd();
      assertHolds(plain(a), qr.q().multiply(qr.r()), 0);
      assertHolds(plain(a), svd.u().multiply(svd.v().transpose()), 0);
      assertEquals(0, svd.values().rows());
    }
  }

  @Test
  void badInputIsNamedAndLeavesNothingBehind() {
    ResidentMatrix good = context.identity(2, Precision.F64);
    ResidentMatrix wide = zeros(2, 3);
    for (double odd : new double[] {Double.NaN, Double.POSITIVE_INFINITY}) {
      ResidentMatrix bad = context.matrix(2, 2, new double[] {1, 2, odd, 4});
      long before = resident(context);
      for (Runnable call :
          List.<Runnable>of(
              bad::lu, bad::qr, bad::svd, () -> bad.svd(1), () -> bad.leastSquares(good))) {
        assertRefused("the matrix holds " + (odd > 0 ? "inf" : "NaN"), call::run);
      }
      assertRefused("b holds", () -> good.solve(bad));
      assertRefused("b holds", () -> good.leastSquares(bad));
      assertEquals(before, resident(context));
    }
    assertRefused("the matrix is 2 x 3, but must be square", wide::inverse);
    assertRefused("b is 3 x 2, but needs 2 rows", () -> good.solve(wide.transpose()));
    assertRefused("b is f32", () -> good.lu().solve(good.copy(Precision.F32)));
  }
}
