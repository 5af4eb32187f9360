package dev.firesteel.internal.spark.matrices;

import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.dataset.FitContexts;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.dataset.RowProducts;
import dev.firesteel.internal.spark.dataset.SparkVector;
import dev.firesteel.internal.spark.dataset.VectorWriter;
import java.util.Arrays;
import java.util.Iterator;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;
import org.apache.spark.util.TaskCompletionListener;

/** A partition's rows times a local matrix, a batch at a time. */
public final class RowMultiplication implements Iterator<Vector> {
  private final Iterator<Vector> source;
  private final VectorWriter writer = new VectorWriter();
  private final FitContexts.Hold hold;
  private final RowProducts batch;
  private final int width;
  private final int columns;
  private int count;
  private int given;

  private RowMultiplication(
      Iterator<Vector> source, double[] factor, int columns, FitSettings settings) {
    this.source = source;
    this.columns = columns;
    width = factor.length / columns;
    batch = new RowProducts(factor, columns, null);
    hold = settings.holdSolverContext();
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> hold.close());
  }

  /** The product is as lazy as stock's. The factor is not empty, and has a row for each column. */
  @SuppressWarnings("serial")
  public static RowMatrix of(MatrixCall call, RowMatrix matrix, Matrix factor) {
    FitSettings settings = call.settings;
    int columns = factor.numCols();
    Broadcast<double[]> byFeature =
        new JavaSparkContext(matrix.rows().context()).broadcast(factor.transpose().toArray());
    JavaRDD<Vector> rows =
        matrix
            .rows()
            .toJavaRDD()
            .mapPartitions(own -> new RowMultiplication(own, byFeature.value(), columns, settings));
    call.log.info("Firesteel {} multiplies rows by {} columns", call.uid, columns);
    // Asking for the count would run a job, unless the matrix knows it.
    long height = Internals.field(matrix, "nRows");
    return new RowMatrix(rows.rdd().retag(Vector.class), height, columns);
  }

  @Override
  public boolean hasNext() {
    return given < count || source.hasNext();
  }

  @Override
  public Vector next() {
    if (given == count) {
      do {
        Vector row = source.next();
        if (row.size() != width) {
          throw new IllegalArgumentException(
              "a row has " + row.size() + " columns, but the matrix has " + width);
        }
        batch.add(new SparkVector(writer.of(row)));
      } while (!batch.isFull() && source.hasNext());
      count = batch.multiply(hold.context());
      given = 0;
    }
    int start = given++ * columns;
    return Vectors.dense(Arrays.copyOfRange(batch.products, start, start + columns));
  }
}
