package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.ml.Forest;
import dev.firesteel.internal.ml.TreesProblem;
import java.io.InvalidObjectException;
import java.io.Serializable;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.stream.Stream;

/**
 * The serial form of both models of trees. Its name and its fields are fixed for good; a new format
 * only adds fields.
 */
final class StoredTrees implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int FORMAT = 1;
  private static final int DEEPEST = 30;

  private final int format;
  private final boolean isClassifier;
  private final int width;
  private final int classes;
  private final int[] roots;
  private final double[] treeWeights;
  private final int[] lefts;
  private final int[] features;
  private final double[] thresholds;
  private final int[] arities;
  private final int[] categoryStarts;
  private final int[] categories;
  private final double[] predictions;
  private final double[] impurities;
  private final double[] gains;
  private final double[] counts;
  private final double[] statistics;
  private final double[] history;

  StoredTrees(Forest forest, boolean isClassifier) {
    format = FORMAT;
    this.isClassifier = isClassifier;
    width = forest.width;
    classes = forest.classes;
    roots = forest.roots;
    treeWeights = forest.treeWeights;
    lefts = forest.lefts;
    features = forest.features;
    thresholds = forest.thresholds;
    arities = forest.arities;
    categoryStarts = forest.categoryStarts;
    categories = forest.categories;
    predictions = forest.predictions;
    impurities = forest.impurities;
    gains = forest.gains;
    counts = forest.counts;
    statistics = forest.statistics;
    history = forest.history;
  }

  private Object readResolve() throws InvalidObjectException {
    return SerialForms.restore(
        isClassifier ? "TreeClassifierModel" : "TreeRegressorModel",
        format,
        FORMAT,
        () -> isClassifier ? new TreeClassifierModel(forest()) : new TreeRegressorModel(forest()));
  }

  private Forest forest() {
    Forest forest = new Forest();
    forest.width = width;
    forest.classes = classes;
    forest.roots = roots.clone();
    forest.treeWeights = treeWeights.clone();
    forest.lefts = lefts.clone();
    forest.features = features.clone();
    forest.thresholds = thresholds.clone();
    forest.arities = arities.clone();
    forest.categoryStarts = categoryStarts.clone();
    forest.categories = categories.clone();
    forest.predictions = predictions.clone();
    forest.impurities = impurities.clone();
    forest.gains = gains.clone();
    forest.counts = counts.clone();
    forest.statistics = statistics.clone();
    forest.history = history.clone();
    require(hasSoundLengths(), "its lengths disagree");
    int[] depths = new int[lefts.length];
    for (int tree = 0; tree < roots.length; tree++) {
      int end = forest.endOf(tree);
      require(roots[tree] < end && end <= lefts.length, "tree %d has no nodes", tree);
      for (int node = roots[tree]; node < end; node++) {
        require(isSound(node, end, depths), "node %d is in no tree", node);
      }
    }
    return forest;
  }

  private boolean hasSoundLengths() {
    int nodes = lefts.length;
    return (classes > 0) == (isClassifier && history.length == 0)
        && classes >= 0
        && roots.length > 0
        && roots[0] == 0
        && treeWeights.length == roots.length
        && Stream.of(features, thresholds, arities, predictions, impurities, gains, counts)
            .allMatch(it -> Array.getLength(it) == nodes)
        && categoryStarts.length == nodes + 1
        && categoryStarts[0] == 0
        && categoryStarts[nodes] == categories.length
        && statistics.length == (long) nodes * (classes > 0 ? classes : 3);
  }

  /** Checks a node of a tree that ends at an index, and notes its children's depth. */
  private boolean isSound(int node, int end, int[] depths) {
    int left = lefts[node];
    if (left != 0) {
      if (left <= node || left >= end - 1 || depths[left] + depths[left + 1] > 0) {
        return false;
      }
      Arrays.fill(depths, left, left + 2, depths[node] + 1);
    }
    return depths[node] <= DEEPEST
        && features[node] >= 0
        && features[node] < width
        && arities[node] <= TreesProblem.MOST_BINS
        && categoryStarts[node] <= categoryStarts[node + 1]
        && categoryStarts[node + 1] <= categories.length;
  }
}
