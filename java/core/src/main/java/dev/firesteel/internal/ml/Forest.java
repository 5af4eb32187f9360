package dev.firesteel.internal.ml;

import java.io.Serializable;
import java.util.Arrays;

/**
 * Fitted trees, as arrays with an element for each node. A tree's nodes are together, and each
 * comes before its children.
 */
public final class Forest implements Serializable {
  private static final long serialVersionUID = 1;

  /** The features in a row. */
  public int width;

  /** It is 0 if the trees predict numbers, as boosted ones do. */
  public int classes;

  public int[] roots;
  public double[] treeWeights;

  /** The left child, which the right one follows, or 0 for a leaf. */
  public int[] lefts;

  public int[] features;

  /** A row goes left if its value is no greater, unless the feature is categorical. */
  public double[] thresholds;

  /** The number of categories of the node's feature, or 0 if that is continuous. */
  public int[] arities;

  /** Where each node's categories start, and where the last node's end. */
  public int[] categoryStarts;

  /** The categories that go left, which rise. */
  public int[] categories;

  public double[] predictions;

  /** As in Spark, it is -1 for a leaf that had no allowed split. */
  public double[] impurities;

  public double[] gains;

  /** The rows, each as often as the tree's bag has it. */
  public double[] counts;

  /**
   * The weight of each class; or the weight, and the weighted sums of targets and their squares.
   */
  public double[] statistics;

  /** The mean loss before the first round of boosting and after each. Other trees have none. */
  public double[] history;

  /** A copy of a node's statistics. */
  public double[] statisticsOf(int node) {
    int each = classes > 0 ? classes : 3;
    return Arrays.copyOfRange(statistics, node * each, (node + 1) * each);
  }

  /** The weight of a node's rows. */
  public double weightOf(int node) {
    double[] own = statisticsOf(node);
    double weight = own[0];
    // A stream would compensate its sum, and so differ from Spark's.
    for (int label = 1; label < classes; label++) {
      weight += own[label];
    }
    return weight;
  }

  /** The categories that go left at a node. */
  public int[] categoriesOf(int node) {
    return Arrays.copyOfRange(categories, categoryStarts[node], categoryStarts[node + 1]);
  }

  /** Where a tree's nodes end. */
  public int endOf(int tree) {
    return tree + 1 < roots.length ? roots[tree + 1] : lefts.length;
  }
}
