package dev.firesteel.internal.spark.transforms;

import dev.firesteel.internal.spark.dataset.RowProducts;
import dev.firesteel.internal.spark.dataset.VectorWriter;
import org.apache.spark.ml.linalg.DenseMatrix;

/** The product of each row with principal components. */
final class Projection extends Transform {
  private static final long serialVersionUID = 1;

  /** It has a row for each component. */
  private final DenseMatrix components;

  Projection(DenseMatrix components) {
    this.components = components;
  }

  @Override
  Batch open() {
    VectorWriter writer = new VectorWriter();
    return new ProductBatch(
        RowProducts.byFeature(components), components.numRows(), null, settings) {
      @Override
      public Object result(int place) {
        return isFinite(place) ? writer.dense(rows.products, place * columns, columns) : null;
      }
    };
  }
}
