package dev.firesteel.tests.robustness.fuzz;

import static dev.firesteel.tests.robustness.fuzz.Recipes.ANY;
import static dev.firesteel.tests.robustness.fuzz.Recipes.of;

import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Transpose;
import java.util.ArrayList;
import java.util.List;

/** Calls on resident matrices, dense and sparse. */
final class MatrixRecipes {
  private static final String DENSE = "ResidentMatrix";
  private static final String SPARSE = "ResidentSparseMatrix";

  private MatrixRecipes() {}

  static void addTo(Recipes all) {
    addMakingAndReading(all);
    addProducts(all);
  }

  private static void addMakingAndReading(Recipes all) {
    all.add("ComputeContext", "matrix", d -> of(ANY, d.rows, d.columns, d.values(d.m * d.n)));
    all.add("ComputeContext", "zeros", d -> of(ANY, d.rows, d.columns));
    all.add(
        "ComputeContext",
        "sparseMatrix",
        d -> of(ANY, d.m, d.columns, d.sparseRows(d.m, d.columns)));
    all.add("ComputeContext", "sparseMatrixFromTriplets", MatrixRecipes::triplets);
    all.add(SPARSE + ".Builder", "addRows", d -> of(ANY, d.sparseRows(d.m, d.columns)));
    all.add(SPARSE, "read", MatrixRecipes::readSparse);
    for (String owner : List.of(DENSE, SPARSE)) {
      all.add(owner, "rowRange", d -> of(ANY, range(d, d.rows)));
      all.add(owner, "columnRange", d -> of(ANY, range(d, d.columns)));
      all.add(owner, "moveToDevice", d -> of(ANY, 0));
    }
    all.add(DENSE, "get", d -> of(ANY, d.rows / 2, d.columns - 1));
    all.add(DENSE, "fillUniform", d -> of(ANY, ANY, -3, ANY));
    all.add(DENSE, "readRows|writeRows", d -> of(ANY, d.m / 2, d.values((d.m - d.m / 2) * d.n)));
  }

  private static void addProducts(Recipes all) {
    all.add(DENSE, "multiply(" + DENSE, d -> of(ANY, d.matrix(d.columns, d.depth)));
    all.add(DENSE, "multiply(" + SPARSE, d -> of(ANY, d.sparse(d.columns, d.depth)));
    all.add(SPARSE, "multiply", d -> of(ANY, d.matrix(d.columns, d.depth)));
    all.add(
        DENSE, "gemm", d -> of(ANY, ANY, d.matrix(d.rows, d.depth), d.matrix(d.depth, d.columns)));
    all.add(
        DENSE,
        "gemm(double, " + SPARSE,
        d -> of(ANY, ANY, d.sparse(d.rows, d.depth), d.matrix(d.depth, d.columns)));
    all.add(DENSE, "gemv", d -> of(d.matrix(d.m, 1), ANY, d.matrix(d.m, d.n), d.matrix(1, d.n)));
    all.add(DENSE, "gemmStridedBatched", MatrixRecipes::stridedBatch);
    all.add(DENSE, "gemmBatched", MatrixRecipes::listedBatch);
    all.add(DENSE, "syrk", d -> of(d.matrix(d.m, d.m), ANY, ANY, d.matrix(d.m, d.columns)));
    all.add(DENSE, "cholesky|symmetricEigen|solveCholesky|solveTriangular", d -> of(square(d)));
    all.add(DENSE, "lu|solve|inverse|logDeterminant", d -> of(square(d)));
  }

  private static ResidentMatrix square(Draw d) {
    return d.oneIn(4) ? d.matrix(d.m, d.m) : d.positiveDefinite(d.m);
  }

  private static List<Object> range(Draw d, long side) {
    long from = d.random.nextLong(side + 1);
    return of(from, d.random.nextLong(from, side + 1));
  }

  private static List<Object> triplets(Draw d) {
    int count = d.m * d.n == 0 ? 0 : 3 * d.k;
    return of(
        ANY, d.rows, d.columns, d.indices(count, d.m), d.indices(count, d.n), d.values(count));
  }

  private static List<Object> readSparse(Draw d) {
    ResidentSparseMatrix matrix = d.sparse(d.rows, d.columns);
    int entries = (int) matrix.entryCount();
    return of(matrix, new int[d.m + 1], new int[entries], new double[entries]);
  }

  private static List<Object> stridedBatch(Draw d) {
    long count = d.between(1, 3);
    Transpose turnsA = d.make(Transpose.class);
    Transpose turnsB = d.make(Transpose.class);
    ResidentMatrix a = stack(d, d.oneIn(3) ? 1 : count, turnsA, d.rows, d.depth);
    ResidentMatrix b = stack(d, d.oneIn(3) ? 1 : count, turnsB, d.depth, d.columns);
    return of(d.matrix(count * d.rows, d.columns), count, turnsA, turnsB, ANY, a, b);
  }

  private static ResidentMatrix stack(
      Draw d, long count, Transpose turns, long rows, long columns) {
    return turns == Transpose.YES
        ? d.matrix(count * columns, rows)
        : d.matrix(count * rows, columns);
  }

  private static List<Object> listedBatch(Draw d) {
    List<ResidentMatrix> a = new ArrayList<>();
    List<ResidentMatrix> b = new ArrayList<>();
    List<ResidentMatrix> c = new ArrayList<>();
    for (int left = d.between(0, 3); left > 0; left--) {
      long depth = d.oneIn(2) ? d.depth : d.side();
      a.add(d.matrix(d.rows, depth));
      b.add(d.matrix(depth, d.columns));
      c.add(d.matrix(d.rows, d.columns));
    }
    return List.of(ANY, a, b, ANY, c);
  }
}
