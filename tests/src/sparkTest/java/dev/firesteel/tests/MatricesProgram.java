package dev.firesteel.tests;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.spark.FitReport;
import dev.firesteel.tests.support.Plain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.DoubleStream;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.mllib.linalg.DenseMatrix;
import org.apache.spark.mllib.linalg.Matrices;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.SparseMatrix;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.mllib.linalg.distributed.BlockMatrix;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;
import org.apache.spark.util.LongAccumulator;
import scala.Tuple2;

/** A program of RDDs, with no session, that checks its distributed matrices by naive loops. */
final class MatricesProgram {
  private final JavaSparkContext spark;
  private final Random random = new Random(1);

  private MatricesProgram(JavaSparkContext spark) {
    this.spark = spark;
  }

  public static void main(String[] args) {
    SparkConf conf = new SparkConf().setMaster(args[0]).setAppName("matrices");
    conf.set("spark.ui.enabled", "false")
        .set("spark.driver.host", "127.0.0.1")
        .set("spark.executor.memory", "600m");
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      MatricesProgram program = new MatricesProgram(spark);
      program.multiplyBlocks();
      if (spark.isLocal()) {
        program.multiplyCachedBlocks();
      }
      program.sumRows();
      program.decompose(140, 1);
      program.decompose(3000, 0.01);
      program.leaveOddRows();
    }
    assertEquals(
        "ProvidedBLAS",
        org.apache.spark.ml.linalg.BLAS$.MODULE$.nativeBLAS().getClass().getSimpleName());
    assertEquals(
        "ProvidedBLAS",
        org.apache.spark.mllib.linalg.BLAS$.MODULE$.nativeBLAS().getClass().getSimpleName());
    System.out.println("all matrices are right");
  }

  private Plain random(int rows, int columns, double density) {
    return Plain.of(
        rows, columns, (i, j) -> random.nextDouble() < density ? random.nextInt(9) - 4 : 0);
  }

  private static Plain plain(Matrix matrix) {
    return Plain.of(matrix.numRows(), matrix.numCols(), matrix::apply);
  }

  /** A block is stored by rows or by columns, and is left out if it is empty. */
  private BlockMatrix blocks(Plain whole, int height, int width, double sparseShare) {
    List<Tuple2<Tuple2<Object, Object>, Matrix>> all = new ArrayList<>();
    for (int top = 0; top < whole.rows; top += height) {
      for (int left = 0; left < whole.columns; left += width) {
        Plain part =
            whole
                .rowRange(top, Math.min(top + height, whole.rows))
                .columnRange(left, Math.min(left + width, whole.columns));
        boolean isTurned = random.nextBoolean();
        Plain stored = isTurned ? part.transpose() : part;
        DenseMatrix dense =
            new DenseMatrix(stored.rows, stored.columns, stored.transpose().toArray());
        Matrix block = random.nextDouble() < sparseShare ? dense.toSparse() : dense;
        if (dense.numNonzeros() > 0) {
          all.add(
              new Tuple2<>(
                  new Tuple2<>(top / height, left / width), isTurned ? block.transpose() : block));
        }
      }
    }
    return new BlockMatrix(
        spark.parallelize(all, 1 + random.nextInt(5)).rdd(),
        height,
        width,
        whole.rows,
        whole.columns);
  }

  private void multiplyBlocks() {
    for (int trial = 0; trial < 9; trial++) {
      double sparseShare = trial % 3 / 2.0;
      Plain a = random(37, 26, sparseShare == 1 ? 0.03 : 0.5);
      Plain b = random(26, 41, sparseShare == 1 ? 0.03 : 0.5);
      BlockMatrix left = blocks(a, 12, 5, sparseShare);
      BlockMatrix right = blocks(b, 5, 20, sparseShare);
      if (trial % 2 == 0) {
        left.cache().blocks().count();
      }
      BlockMatrix product = left.multiply(right, 1 + trial / 3);
      product.validate();
      assertArrayEquals(a.multiply(b).toArray(), plain(product.toLocalMatrix()).toArray(), 0);
      assertArrayEquals(
          a.multiply(b).multiply(b.transpose()).toArray(),
          plain(product.multiply(right.transpose()).toLocalMatrix()).toArray(),
          0);
      assertTrue(product.blocks().partitioner().isDefined());
      for (var block : product.blocks().toJavaRDD().collect()) {
        boolean isLarge = block._2().numRows() * block._2().numCols() > 20;
        assertTrue(sparseShare < 1 || !isLarge || block._2() instanceof SparseMatrix);
      }
    }
    BlockMatrix square = blocks(random(8, 8, 1), 4, 2, 0);
    assertThrows(SparkException.class, () -> square.multiply(square));
  }

  private static int taskBytes(BlockMatrix matrix) {
    return SerializationUtils.serialize(matrix.blocks().partitions()[0]).length;
  }

  private static BlockMatrix stored(BlockMatrix matrix) {
    matrix.cache().blocks().count();
    return matrix;
  }

  @SuppressWarnings("serial")
  private void multiplyCachedBlocks() {
    BlockMatrix local = stored(blocks(random(200, 200, 1), 100, 100, 0));
    assertTrue(taskBytes(local.multiply(local)) < 10_000);

    LongAccumulator made = spark.sc().longAccumulator();
    JavaRDD<Tuple2<Tuple2<Object, Object>, Matrix>> diagonal =
        spark
            .parallelize(List.of(0, 1, 2, 3), 4)
            .map(
                at -> {
                  made.add(1);
                  return new Tuple2<>(new Tuple2<>(at, at), Matrices.eye(2));
                });
    BlockMatrix identity = stored(new BlockMatrix(diagonal.rdd(), 2, 2, 8, 8));
    BlockMatrix power = stored(identity.multiply(identity));
    int first = taskBytes(power);
    for (int turn = 0; turn < 5; turn++) {
      power = stored(power.multiply(identity));
    }
    assertTrue(taskBytes(power) <= first + 200);

    BlockMatrix square = identity.multiply(identity);
    square.blocks().count();
    diagonal.unpersist(true);
    assertArrayEquals(Matrices.eye(8).toArray(), square.toLocalMatrix().toArray());
    assertTrue(made.sum() <= 3 * 4, "blocks made: " + made.sum());
  }

  private RowMatrix rows(Plain values, double sparseShare) {
    List<Vector> all = new ArrayList<>();
    for (int row = 0; row < values.rows; row++) {
      Vector dense = Vectors.dense(values.rowRange(row, row + 1).toArray());
      all.add(random.nextDouble() < sparseShare ? dense.toSparse() : dense);
    }
    return new RowMatrix(spark.parallelize(all, 3).rdd().retag(Vector.class));
  }

  private void sumRows() {
    for (Plain a : List.of(random(1500, 7, 0.8), random(20, 600, 0.01))) {
      RowMatrix matrix = rows(a, a.columns > 7 ? 1 : 0.5);
      assertArrayEquals(
          a.transpose().multiply(a).toArray(), plain(matrix.computeGramianMatrix()).toArray(), 0);
      Plain means = Plain.of(1, a.rows, (i, j) -> 1.0 / a.rows).multiply(a);
      Plain centred = a.with(means, (x, mean) -> (x - mean) / Math.sqrt(a.rows - 1));
      Plain covariance = centred.transpose().multiply(centred);
      assertArrayEquals(covariance.toArray(), plain(matrix.computeCovariance()).toArray(), 1e-12);

      Plain factor = random(a.columns, 3, 1);
      RowMatrix product = matrix.multiply(new DenseMatrix(a.columns, 3, factor.toArray(), true));
      double[] found =
          product.rows().toJavaRDD().collect().stream()
              .flatMapToDouble(row -> DoubleStream.of(row.toArray()))
              .toArray();
      assertArrayEquals(a.multiply(factor).toArray(), found, 0);
      assertEquals(a.rows, product.numRows());
    }
  }

  private void decompose(int width, double density) {
    Plain a = random(60, width, density);
    var svd = rows(a, density < 1 ? 1 : 0).computeSVD(3, true, 1e-9);
    FitReport report = FitReport.all().get(FitReport.all().size() - 1);
    assertEquals(width, report.features());
    assertEquals(density < 1, report.iterations() > 1);
    try (ComputeContext context = ComputeContext.builder().build()) {
      double[] values = context.matrix(a.rows, width, a.toArray()).svd().values().toDoubleArray();
      assertArrayEquals(Arrays.copyOf(values, 3), svd.s().toArray(), 1e-8);
    }
    List<Vector> u = svd.U().rows().toJavaRDD().collect();
    Plain scaled = Plain.of(a.rows, 3, (i, j) -> u.get(i).apply(j) / svd.s().apply(j));
    assertArrayEquals(plain(svd.V()).toArray(), a.transpose().multiply(scaled).toArray(), 1e-7);
  }

  private void leaveOddRows() {
    Matrix gram =
        rows(Plain.of(2, 2, (i, j) -> i + j == 0 ? Double.NaN : 1), 0).computeGramianMatrix();
    assertArrayEquals(new double[] {Double.NaN, Double.NaN, Double.NaN, 2}, gram.toArray());
    RowMatrix one = rows(random(1, 2, 1), 0);
    assertContains(
        assertThrows(IllegalArgumentException.class, one::computeCovariance).getMessage(),
        "only 1 rows");
  }
}
