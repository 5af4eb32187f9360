package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.ml.Table;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.Plain;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Least squares against NIST's certified values, and against solutions that are known by design.
 */
class LeastSquaresTest extends MatrixFixture {
  private double[] solve(Plain a, double[] b) {
    return twin(Precision.F64, a)
        .matrix
        .leastSquares(context.matrix(b.length, 1, b))
        .toDoubleArray();
  }

  private static void assertDigits(double[] certified, double[] found, double share) {
    for (int at = 0; at < certified.length; at++) {
      assertEquals(1, found[at] / certified[at], share, "coefficient " + at);
    }
  }

  @Test
  void filip() {
    Table filip = Table.load("filip.csv", false);
    double[] certified = {
      -1467.48961422980, -2772.17959193342, -2316.37108160893, -1127.97394098372,
      -354.478233703349, -75.1242017393757, -10.8753180355343, -1.06221498588947,
      -0.670191154593408e-1, -0.246781078275479e-2, -0.402962525080404e-4
    };
    Plain powers = Plain.of(filip.rows.length, 11, (i, j) -> Math.pow(filip.rows[i][0], j));
    assertDigits(certified, solve(powers, filip.labels), 1e-6);
  }

  @Test
  void longley() {
    Table longley = Table.load("longley.csv", false);
    double[] certified = {
      -3482258.63459582,
      15.0618722713733,
      -0.358191792925910e-1,
      -2.02022980381683,
      -1.03322686717359,
      -0.511041056535807e-1,
      1829.15146461355
    };
    Plain a = Plain.of(longley.rows.length, 7, (i, j) -> j == 0 ? 1 : longley.rows[i][j - 1]);
    assertDigits(certified, solve(a, longley.labels), 1e-9);
  }

  /** The first two of Wampler's sets are polynomials with no error. */
  @ParameterizedTest
  @ValueSource(doubles = {1, 0.1})
  void wampler(double ratio) {
    Plain certified = Plain.of(6, 1, (i, j) -> Math.pow(ratio, i));
    Plain powers = Plain.of(21, 6, Math::pow);
    assertDigits(certified.toArray(), solve(powers, powers.multiply(certified).toArray()), 1e-8);
  }

  /** The shortest solution is the only one in the span of the rows. */
  @ParameterizedTest
  @EnumSource
  void theSolutionIsTheShortestForEveryShapeAndRank(Precision precision) {
    int[][] cases = {
      {1, 1, 1}, {40, 9, 9}, {40, 9, 4}, {9, 40, 9}, {9, 40, 4}, {12, 12, 5}, {250, 110, 30}
    };
    for (int[] sizes : cases) {
      int rank = sizes[2];
      Plain half =
          Plain.whole(random, sizes[0], rank)
              .with(Plain.of(sizes[0], rank, (i, j) -> i == j ? 9 : 0), Double::sum);
      Plain rows =
          Plain.whole(random, rank, sizes[1])
              .with(Plain.of(rank, sizes[1], (i, j) -> i == j ? 9 : 0), Double::sum);
      Plain a = half.multiply(rows);
      Plain x = rows.transpose().multiply(gaussian(rank, 3));
      Plain b = a.multiply(x);
      if (sizes[0] > rank) {
        // Repeated rows with opposite errors leave a residual that no solution can lessen.
        Plain errors = gaussian(a.rows, 3);
        Plain once = a;
        Plain sides = b;
        int each = a.rows;
        b =
            Plain.of(
                2 * each,
                3,
                (i, j) -> sides.get(i % each, j) + (i < each ? 50 : -50) * errors.get(i % each, j));
        a = Plain.of(2 * each, a.columns, (i, j) -> once.get(i % each, j));
      }
      ResidentMatrix found = twin(precision, a).matrix.leastSquares(twin(precision, b).matrix);
      Checks.assertClose(
          x.toArray(), found.toDoubleArray(), 300 * rounding(precision), Arrays.toString(sizes));
    }
  }

  @Test
  void floatsKeepTheirSmallSingularValues() {
    Plain a = Plain.of(400, 400, (i, j) -> random.nextInt(64) + 20);
    Plain x = Plain.whole(random, 400, 1);
    ResidentMatrix sides = twin(Precision.F32, a.multiply(x)).matrix;
    assertArrayEquals(
        x.toArray(), twin(Precision.F32, a).matrix.leastSquares(sides).toDoubleArray(), 1e-4);
  }

  @Test
  void unitsDoNotDecideTheRank() {
    Plain level = gaussian(30, 3);
    double[] b = level.multiply(Plain.of(3, 1, (i, j) -> i + 1)).toArray();
    double[] units = {1e100, 1e-100, 1, 3e-100};
    Plain full = Plain.of(30, 3, (i, j) -> level.get(i, j) * units[j]);
    assertDigits(new double[] {1e-100, 2e100, 3}, solve(full, b), 1e-12);
    Plain repeated = Plain.of(30, 4, (i, j) -> level.get(i, j == 3 ? 1 : j) * units[j]);
    assertDigits(new double[] {1e-100, 0.2e100, 3, 0.6e100}, solve(repeated, b), 1e-12);

    Plain wide = Plain.of(2, 3, (i, j) -> j == i ? units[i] : 0);
    assertArrayEquals(new double[] {5, 7, 0}, solve(wide, new double[] {5e100, 7e-100}), 1e-14);
  }

  @Test
  void nothingToFitGivesZeros() {
    assertArrayEquals(new double[3], solve(Plain.of(2, 3, (i, j) -> 0), new double[] {1, 2}), 0);
    assertArrayEquals(new double[2], solve(Plain.of(3, 2, (i, j) -> 0), new double[] {1, 2, 3}), 0);
    assertArrayEquals(new double[6], zeros(0, 3).leastSquares(zeros(0, 2)).toDoubleArray());
    assertEquals(0, zeros(3, 0).leastSquares(zeros(3, 2)).rows());
    assertEquals(0, zeros(3, 2).leastSquares(zeros(3, 0)).columns());
    assertRefused("b is 2 x 1, but needs 3 rows", () -> zeros(3, 2).leastSquares(zeros(2, 1)));
  }
}
