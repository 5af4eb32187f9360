package dev.firesteel.bench;

import breeze.linalg.DenseMatrix;
import breeze.linalg.operators.HasOps$;
import java.io.IOException;
import java.util.Random;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.mllib.linalg.Matrices;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.distributed.BlockMatrix;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** Products of square matrices, in a program like {@link WholeJobs} whose rows are their order. */
final class MatrixJobs {
  private static final int BLOCKS = 8;

  private MatrixJobs() {}

  public static void main(String[] args) throws IOException {
    int cores = Integer.parseInt(args[1]);
    int order = Integer.parseInt(args[2]);
    Stages stages = new Stages(order, order, Integer.parseInt(args[3]));
    if (args[0].equals("breeze")) {
      DenseMatrix<Object> a =
          new DenseMatrix<>(order, order, new Random(1).doubles(order * order).toArray());
      stages.time(
          "Breeze's A * B",
          () -> (Double) HasOps$.MODULE$.impl_OpMulMatrix_DMD_DMD_eq_DMD().apply(a, a).apply(1, 2));
    } else {
      BenchSession.run(
          "local[" + cores + "]",
          cores,
          spark -> multiplyBlocks(spark, cores, order / BLOCKS, stages));
    }
  }

  @SuppressWarnings("serial")
  private static void multiplyBlocks(SparkSession spark, int partitions, int side, Stages stages) {
    JavaRDD<Tuple2<Tuple2<Object, Object>, Matrix>> blocks =
        spark
            .range(0, BLOCKS * BLOCKS, 1, partitions)
            .javaRDD()
            .map(
                at ->
                    new Tuple2<>(
                        new Tuple2<>((int) (at / BLOCKS), (int) (at % BLOCKS)),
                        Matrices.rand(side, side, new Random(at))));
    BlockMatrix matrix = new BlockMatrix(blocks.rdd(), side, side).cache();
    matrix.blocks().count();
    stages.time(
        "BlockMatrix.multiply",
        () ->
            matrix
                .multiply(matrix)
                .blocks()
                .toJavaRDD()
                .mapToDouble(it -> it._2().apply(1, 2))
                .mean());
  }
}
