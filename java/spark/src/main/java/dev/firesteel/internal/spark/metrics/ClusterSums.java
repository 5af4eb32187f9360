package dev.firesteel.internal.spark.metrics;

import dev.firesteel.internal.spark.dataset.Dots;
import dev.firesteel.internal.spark.dataset.SparkVector;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.Tuple2;

/**
 * One cluster's sums, as a plain array: its weighted rows, their weighted squared lengths, and
 * their weight. For a cosine, the rows are first scaled to length 1. An empty array stands for an
 * odd row.
 */
final class ClusterSums {
  /** The numbers that follow those of the features. */
  static final int TOTALS = 2;

  private ClusterSums() {}

  /** Sums the rows of a scan, whose labels are their clusters. */
  static Iterator<Tuple2<Double, double[]>> of(Iterator<InternalRow> rows, boolean isCosine) {
    Map<Double, double[]> clusters = new HashMap<>();
    double[] values = new double[0];
    while (rows.hasNext()) {
      InternalRow row = rows.next();
      SparkVector vector = Evaluation.isUsual(row) ? new SparkVector(row, 0) : null;
      double[] sums =
          vector == null
              ? null
              : clusters.computeIfAbsent(
                  row.getDouble(1) + 0.0, any -> new double[vector.size + TOTALS]);
      if (sums == null || sums.length != vector.size + TOTALS) {
        return List.of(new Tuple2<>(0.0, new double[0])).iterator();
      }
      int stored = vector.values.numElements();
      values = values.length < stored ? new double[stored] : values;
      vector.copyValues(values, 0);
      addRow(vector, values, row.getDouble(2), isCosine, sums);
    }
    return clusters.entrySet().stream()
        .map(it -> new Tuple2<>(it.getKey(), it.getValue()))
        .iterator();
  }

  private static void addRow(
      SparkVector vector, double[] values, double weight, boolean isCosine, double[] sums) {
    int stored = vector.values.numElements();
    double squares = Dots.of(values, values, 0, stored);
    // A row of zeros has no cosine, and leaves a NaN among its cluster's totals.
    double factor = isCosine ? weight / Math.sqrt(squares) : weight;
    if (vector.indices == null) {
      for (int at = 0; at < stored; at++) {
        sums[at] += factor * values[at];
      }
    } else {
      for (int at = 0; at < stored; at++) {
        sums[vector.indices.getInt(at)] += factor * values[at];
      }
    }
    sums[vector.size] += factor * squares;
    sums[vector.size + 1] += weight;
  }

  static double[] add(double[] total, double[] other) {
    if (total.length != other.length) {
      return new double[0];
    }
    Arrays.setAll(total, at -> total[at] + other[at]);
    return total;
  }
}
