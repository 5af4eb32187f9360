package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.ml.RowId;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.FlatMapFunction;

/** The rows that {@code takeSample} would choose. It is run on their numbers, so reads no row. */
final class RowSample implements FlatMapFunction<long[], Long> {
  private static final long serialVersionUID = 1;

  /** More than any partition has. */
  private static final long ROWS_EACH = 1L << 40;

  private RowSample() {}

  static RowId[] of(SparkContext spark, long[] partitionSizes, int count, long seed) {
    List<long[]> ranges = new ArrayList<>();
    for (long size : partitionSizes) {
      long first = ranges.size() * ROWS_EACH;
      ranges.add(new long[] {first, first + size});
    }
    return new JavaSparkContext(spark)
            .parallelize(ranges, ranges.size())
            .flatMap(new RowSample())
            .takeSample(false, count, seed)
            .stream()
            .map(row -> new RowId(row / ROWS_EACH, row % ROWS_EACH))
            .toArray(RowId[]::new);
  }

  @Override
  public Iterator<Long> call(long[] range) {
    return LongStream.range(range[0], range[1]).iterator();
  }
}
