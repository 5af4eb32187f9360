package dev.firesteel.internal.spark.dataset;

import java.util.Arrays;
import java.util.Objects;
import org.apache.spark.mllib.linalg.SparseVector;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.unsafe.Platform;

/** Puts vectors in the form of Spark's {@code VectorUDT}. Each lasts until the next is written. */
public final class VectorWriter {
  private final GenericInternalRow vector = new GenericInternalRow(SparkVector.FIELDS);
  private final Elements values = new Elements();
  private final Elements indices = new Elements();

  public InternalRow dense(double[] from, int start, int count) {
    return write(null, null, values.of(from, start, count));
  }

  /** There is a value for each index, from {@code start} on. */
  public InternalRow sparse(int size, ArrayData columns, double[] from, int start) {
    return write(size, columns, values.of(from, start, columns.numElements()));
  }

  /** Writes a vector of the RDD-based API. */
  public InternalRow of(org.apache.spark.mllib.linalg.Vector row) {
    if (row instanceof SparseVector) {
      SparseVector sparse = (SparseVector) row;
      return sparse(row.size(), sparse.indices(), sparse.values(), 0, sparse.indices().length);
    }
    return dense(row.toArray(), 0, row.size());
  }

  InternalRow sparse(int size, int[] columns, double[] from, int start, int count) {
    return sparse(size, indices.of(columns, start, count), from, start);
  }

  private InternalRow write(Integer size, ArrayData columns, ArrayData stored) {
    vector.update(SparkVector.TYPE, (byte) (columns == null ? 1 : 0));
    vector.update(SparkVector.SIZE, size);
    vector.update(SparkVector.INDICES, columns);
    vector.update(SparkVector.VALUES, stored);
    return vector;
  }

  /** An array of Catalyst's, whose memory is used again and again. */
  private static final class Elements {
    private final UnsafeArrayData array = new UnsafeArrayData();
    private long[] words = new long[0];

    ArrayData of(double[] from, int start, int count) {
      Objects.checkFromIndexSize(start, count, from.length);
      return of(from, Platform.DOUBLE_ARRAY_OFFSET + 8L * start, count, 8L * count);
    }

    ArrayData of(int[] from, int start, int count) {
      Objects.checkFromIndexSize(start, count, from.length);
      return of(from, Platform.INT_ARRAY_OFFSET + 4L * start, count, 4L * count);
    }

    private ArrayData of(Object from, long offset, int count, long bytes) {
      int header = UnsafeArrayData.calculateHeaderPortionInBytes(count);
      int length = (int) ((header + bytes + 7) / 8);
      words = words.length < length ? new long[length] : words;
      // Spark compares rows by their bytes, so the bits for nulls and the padding must be 0.
      Arrays.fill(words, 0, header / 8, 0);
      words[length - 1] = 0;
      words[0] = count;
      Platform.copyMemory(from, offset, words, Platform.LONG_ARRAY_OFFSET + header, bytes);
      array.pointTo(words, Platform.LONG_ARRAY_OFFSET, Math.multiplyExact(8, length));
      return array;
    }
  }
}
