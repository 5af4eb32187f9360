package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static dev.firesteel.tests.support.Checks.resident;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.SymmetricEigen;
import dev.firesteel.Triangle;
import dev.firesteel.tests.support.Plain;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Each answer is checked by multiplying it back with naive loops. */
class SolverTest extends MatrixFixture {
  private static final int[] ORDERS = {1, 2, 3, 8, 9, 33, 70, 300};

  private static void assertClose(Plain expected, Plain actual, Precision precision) {
    double scale = DoubleStream.of(expected.toArray()).map(Math::abs).max().orElseThrow();
    assertArrayEquals(expected.toArray(), actual.toArray(), 50 * scale * rounding(precision));
  }

  private Plain positiveDefinite(int order) {
    Plain x = Plain.whole(random, order, order);
    Plain product = x.multiply(x.transpose());
    return Plain.of(order, order, (i, j) -> product.get(i, j) + (i == j ? 10 * order : 0));
  }

  private static Plain lower(Plain x, double above) {
    return Plain.of(x.rows, x.rows, (i, j) -> j <= i ? x.get(i, j) : above);
  }

  @ParameterizedTest
  @EnumSource
  void aTriangularSolveReadsOneTriangle(Precision precision) {
    for (int trial = 0; trial < 4 * ORDERS.length; trial++) {
      Plain full = positiveDefinite(ORDERS[trial / 4]);
      boolean isLower = trial % 2 == 0;
      Twin a =
          twin(precision, isLower ? lower(full, Double.NaN) : lower(full, Double.NaN).transpose());
      Twin b = twin(precision, Plain.of(full.rows, side(), (i, j) -> 1 + random.nextInt(9)));
      Plain x =
          plain(a.matrix.solveTriangular(isLower ? Triangle.LOWER : Triangle.UPPER, b.matrix));
      assertClose(
          b.plain, (isLower ? lower(full, 0) : lower(full, 0).transpose()).multiply(x), precision);
      b.assertBecame(b.plain, 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void choleskyFactorsAndSolves(Precision precision) {
    for (int order : ORDERS) {
      Plain full = positiveDefinite(order);
      Twin a = twin(precision, lower(full, Double.NaN));
      Plain factor = plain(a.matrix.cholesky());
      assertArrayEquals(lower(factor, 0).toArray(), factor.toArray());
      assertClose(full, factor.multiply(factor.transpose()), precision);
      Twin b = twin(precision, Plain.of(order, side(), (i, j) -> 1 + random.nextInt(9)));
      assertClose(b.plain, full.multiply(plain(a.matrix.solveCholesky(b.matrix))), precision);
      a.assertBecame(a.plain, 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void eigenvectorsAreOrthonormalAndInAscendingOrder(Precision precision) {
    for (int order : ORDERS) {
      Plain half = Plain.whole(random, order, order);
      Plain full = half.with(half.transpose(), (x, y) -> x + y + 1);
      try (SymmetricEigen eigen =
          twin(precision, lower(full, Double.NaN)).matrix.symmetricEigen()) {
        Plain values = plain(eigen.values());
        Plain vectors = plain(eigen.vectors());
        assertArrayEquals(DoubleStream.of(values.toArray()).sorted().toArray(), values.toArray());
        assertClose(
            Plain.of(order, order, (i, j) -> i == j ? 1 : 0),
            vectors.transpose().multiply(vectors),
            precision);
        Plain stretched = vectors.with(values.transpose(), (x, value) -> x * value);
        assertClose(stretched, full.multiply(vectors), precision);
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void eigenvaluesAreAsAccurateAtAnyScale(Precision precision) {
    Plain[] kinds = {
      positiveDefinite(200),
      Plain.of(200, 200, (i, j) -> Math.pow(0.99, Math.abs(i - j))),
      Plain.of(200, 200, (i, j) -> i == j ? 1.001 : 1)
    };
    for (Plain kind : kinds) {
      for (double scale : new double[] {1e-30, 1e-6, 1, 1e15}) {
        Plain full = kind.with(kind, (x, same) -> (float) (x * scale));
        SymmetricEigen eigen = twin(precision, full).matrix.symmetricEigen();
        Plain vectors = plain(eigen.vectors());
        Plain stretched = vectors.with(plain(eigen.values()).transpose(), (x, value) -> x * value);
        assertClose(stretched, full.multiply(vectors), precision);
      }
    }
  }

  @Test
  void aLargeDecompositionTakesScratchMemoryAndGivesItBack() {
    try (ResidentMatrix x = zeros(1000, 900).fillNormal(1, 0, 1);
        ResidentMatrix gram = x.gram();
        SymmetricEigen eigen = gram.symmetricEigen()) {
      assertEquals(1, eigen.values().sum() / x.dot(x), 1e-12);
    }
    assertEquals(0, resident(context));
  }

  @Test
  void whatCannotBeFactoredIsRefused() {
    ResidentMatrix indefinite = context.matrix(3, 3, new double[] {4, 0, 0, 2, 1, 0, 0, 0, 1});
    assertRefused(
        "the matrix is not positive definite: its leading minor of order 2", indefinite::cholesky);
    Plain late = positiveDefinite(300);
    late.set(250, 250, -1);
    assertRefused(
        "the matrix is not positive definite: its leading minor of order 251",
        twin(Precision.F64, late).matrix::cholesky);
    assertRefused("the matrix's lower triangle holds NaN", row(Double.NaN)::cholesky);
    assertRefused("the matrix's lower triangle holds inf", row(1 / 0.0)::symmetricEigen);
    assertRefused("the matrix is 1 x 2, but must be square", row(1, 2)::symmetricEigen);
    assertRefused("b is 1 x 2, but needs 3 rows", () -> indefinite.solveCholesky(row(1, 2)));
    assertRefused("triangle is null", () -> indefinite.solveTriangular(null, indefinite));
  }
}
