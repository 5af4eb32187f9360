package dev.firesteel.internal.spark.transforms;

import dev.firesteel.NativeLibraryException;
import dev.firesteel.internal.spark.dataset.FitContexts;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.dataset.RowProducts;
import dev.firesteel.internal.spark.dataset.SparkVector;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/** A batch whose results follow from its rows' products with one matrix. */
abstract class ProductBatch implements Transform.Batch {
  final RowProducts rows;
  final int columns;

  private final int width;

  /** It is null on a machine that cannot load the native library. */
  private final FitContexts.Hold hold;

  /** The first three are as for {@link RowProducts}. */
  ProductBatch(double[] matrix, int columns, double[] constants, FitSettings settings) {
    this.columns = columns;
    width = matrix.length / columns;
    rows = new RowProducts(matrix, columns, constants);
    hold = holdForTask(settings);
  }

  private static FitContexts.Hold holdForTask(FitSettings settings) {
    try {
      FitContexts.Hold hold = settings.holdSolverContext();
      TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> hold.close());
      return hold;
    } catch (NativeLibraryException e) {
      if (settings.isStrict()) {
        throw e;
      }
      return null;
    }
  }

  @Override
  public final int capacity() {
    return rows.capacity();
  }

  @Override
  public final boolean add(SparkVector features, double offset) {
    boolean suits = hold != null && features.size == width;
    if (suits) {
      rows.add(features);
    }
    return suits;
  }

  @Override
  public final void compute() {
    if (hold != null) {
      rows.multiply(hold.context());
    }
  }

  /** Stock skips some zeros, so an infinity or a NaN may spread differently there. */
  final boolean isFinite(int place) {
    double sum = 0;
    for (int at = place * columns; at < (place + 1) * columns; at++) {
      sum += rows.products[at];
    }
    return Double.isFinite(sum);
  }
}
