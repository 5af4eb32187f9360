package dev.firesteel.internal.spark.metrics;

import dev.firesteel.internal.spark.ObstacleException;
import dev.firesteel.internal.spark.dataset.FitContexts;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.dataset.RowProducts;
import dev.firesteel.internal.spark.dataset.SparkVector;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.TreeMap;
import org.apache.spark.sql.catalyst.InternalRow;
import scala.Tuple2;

/**
 * Each row's mean distance from the rows of every cluster. By squared distance or by cosine, that
 * follows from the row's product with the cluster's mean.
 */
final class Silhouette implements Serializable {
  private static final long serialVersionUID = 1;

  private static final int LONGEST_ARRAY = 1 << 27;

  private final boolean isCosine;

  /** The clusters' names, in order. */
  private final double[] names;

  private final double[] weights;
  private final double[] meanSquares;

  /** The clusters' means, feature by feature, times their factor in a distance. */
  private final double[] means;

  private Silhouette(TreeMap<Double, double[]> clusters, int width, boolean isCosine) {
    this.isCosine = isCosine;
    names = clusters.keySet().stream().mapToDouble(name -> name).toArray();
    weights = clusters.values().stream().mapToDouble(sums -> sums[width + 1]).toArray();
    meanSquares = clusters.values().stream().mapToDouble(it -> it[width] / it[width + 1]).toArray();
    means = new double[width * names.length];
    for (int cluster = 0; cluster < names.length; cluster++) {
      double[] sums = clusters.get(names[cluster]);
      for (int feature = 0; feature < width; feature++) {
        means[feature * names.length + cluster] =
            (isCosine ? -1 : -2) * sums[feature] / weights[cluster];
      }
    }
  }

  /**
   * Returns null unless there are several {@link ClusterSums}, of one width and with a mean each.
   */
  static Silhouette of(List<Tuple2<Double, double[]>> sums, boolean isCosine) {
    TreeMap<Double, double[]> clusters = new TreeMap<>();
    sums.forEach(cluster -> clusters.put(cluster._1(), cluster._2()));
    int width = clusters.size() < 2 ? 0 : sums.get(0)._2().length - ClusterSums.TOTALS;
    if (width <= 0
        || clusters.values().stream().anyMatch(it -> it.length != sums.get(0)._2().length)) {
      return null;
    } else if ((long) width * clusters.size() > LONGEST_ARRAY) {
      throw new ObstacleException(
          "the means of "
              + clusters.size()
              + " clusters of "
              + width
              + " features do not fit in a message");
    }
    Silhouette silhouette = new Silhouette(clusters, width, isCosine);
    return Arrays.stream(silhouette.meanSquares).allMatch(Double::isFinite) ? silhouette : null;
  }

  /**
   * Returns the weighted sum of the silhouettes of a scan's rows, and their weight. They are NaN if
   * these are not the rows that were summed.
   */
  double[] sum(Iterator<InternalRow> rows, FitSettings settings) {
    double[] constants = isCosine ? new double[names.length] : meanSquares;
    RowProducts batch = new RowProducts(means, names.length, constants);
    int[] clusters = new int[batch.capacity()];
    double[] rowWeights = new double[batch.capacity()];
    double[] total = new double[2];
    try (FitContexts.Hold hold = settings.holdSolverContext()) {
      while (rows.hasNext()) {
        InternalRow row = rows.next();
        SparkVector vector = Evaluation.isUsual(row) ? new SparkVector(row, 0) : null;
        int cluster = vector == null ? -1 : Arrays.binarySearch(names, row.getDouble(1) + 0.0);
        if (cluster < 0 || vector.size != width()) {
          return new double[] {Double.NaN, Double.NaN};
        }
        int place = batch.add(vector);
        clusters[place] = cluster;
        rowWeights[place] = row.getDouble(2);
        int count = batch.isFull() || !rows.hasNext() ? batch.multiply(hold.context()) : 0;
        for (int at = 0; at < count; at++) {
          total[0] += rowWeights[at] * ofRow(batch, at, clusters[at], rowWeights[at]);
          total[1] += rowWeights[at];
        }
      }
    }
    return total;
  }

  int width() {
    return means.length / names.length;
  }

  private double ofRow(RowProducts batch, int row, int own, double weight) {
    if (weights[own] == weight) {
      return 0;
    }
    double squares = batch.squares[row];
    double score = batch.products[row * names.length + own] + (isCosine ? 0 : meanSquares[own]);
    // The row is no neighbour of its own.
    double within = distance(score, squares) * weights[own] / (weights[own] - weight);
    double outside =
        distance(batch.best(row) == own ? batch.second(row) : batch.least(row), squares);
    return within == outside ? 0 : within < outside ? 1 - within / outside : outside / within - 1;
  }

  private double distance(double score, double squares) {
    return isCosine ? 1 + score / Math.sqrt(squares) : squares + score;
  }
}
