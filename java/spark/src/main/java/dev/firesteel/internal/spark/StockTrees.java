package dev.firesteel.internal.spark;

import dev.firesteel.internal.ml.Forest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.ml.tree.CategoricalSplit;
import org.apache.spark.ml.tree.ContinuousSplit;
import org.apache.spark.ml.tree.DecisionTreeModel;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.LeafNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.Split;
import org.apache.spark.mllib.tree.impurity.ImpurityCalculator;

/** Converts between stock's nodes and a {@link Forest}. */
public final class StockTrees {
  private StockTrees() {}

  /** The root of each tree, with statistics for an impurity of this name. */
  public static Node[] rootsOf(Forest forest, String impurity) {
    return Arrays.stream(forest.roots)
        .mapToObj(root -> nodeOf(forest, root, impurity))
        .toArray(Node[]::new);
  }

  private static Node nodeOf(Forest forest, int node, String name) {
    ImpurityCalculator statistics =
        ImpurityCalculator.getCalculator(
            name, forest.statisticsOf(node), (long) forest.counts[node]);
    // Java's logarithm may differ in its last bit. A variance is the more exact as the solver has
    // it.
    double impurity =
        forest.classes > 0 && forest.impurities[node] != -1
            ? statistics.calculate()
            : forest.impurities[node];
    int left = forest.lefts[node];
    if (left == 0) {
      return new LeafNode(forest.predictions[node], impurity, statistics);
    }
    Split split =
        forest.arities[node] == 0
            ? new ContinuousSplit(forest.features[node], forest.thresholds[node])
            : new CategoricalSplit(
                forest.features[node],
                Arrays.stream(forest.categoriesOf(node)).asDoubleStream().toArray(),
                forest.arities[node]);
    return new InternalNode(
        forest.predictions[node],
        impurity,
        forest.gains[node],
        nodeOf(forest, left, name),
        nodeOf(forest, left + 1, name),
        split,
        statistics);
  }

  /**
   * The part of a forest that a {@link Voter} reads. It has statistics only if there are classes.
   * It returns null if a split leaves one side without a category, as no fitted one does.
   */
  public static Forest flatten(
      DecisionTreeModel[] trees, double[] weights, int width, int classes) {
    Forest forest = new Forest();
    forest.width = width;
    forest.classes = classes;
    forest.treeWeights = weights;
    forest.roots = new int[trees.length];
    List<Node> nodes = new ArrayList<>();
    IntStream.Builder lefts = IntStream.builder();
    for (int tree = 0; tree < trees.length; tree++) {
      forest.roots[tree] = nodes.size();
      nodes.add(trees[tree].rootNode());
      for (int at = forest.roots[tree]; at < nodes.size(); at++) {
        lefts.add(nodes.get(at) instanceof InternalNode ? nodes.size() : 0);
        if (nodes.get(at) instanceof InternalNode) {
          nodes.add(((InternalNode) nodes.get(at)).leftChild());
          nodes.add(((InternalNode) nodes.get(at)).rightChild());
        }
      }
    }
    forest.lefts = lefts.build().toArray();
    forest.predictions = nodes.stream().mapToDouble(Node::prediction).toArray();
    forest.statistics = new double[nodes.size() * classes];
    for (int at = 0; classes > 0 && at < nodes.size(); at++) {
      System.arraycopy(
          nodes.get(at).impurityStats().stats(), 0, forest.statistics, at * classes, classes);
    }
    return addSplits(forest, nodes) ? forest : null;
  }

  private static boolean addSplits(Forest forest, List<Node> nodes) {
    forest.features = new int[nodes.size()];
    forest.thresholds = new double[nodes.size()];
    forest.arities = new int[nodes.size()];
    forest.categoryStarts = new int[nodes.size() + 1];
    IntStream.Builder categories = IntStream.builder();
    for (int at = 0; at < nodes.size(); at++) {
      Split split = forest.lefts[at] > 0 ? ((InternalNode) nodes.get(at)).split() : null;
      double[] left = {};
      if (split instanceof CategoricalSplit) {
        left = ((CategoricalSplit) split).leftCategories();
        forest.arities[at] = ((CategoricalSplit) split).numCategories();
        if (left.length == 0 || left.length == forest.arities[at]) {
          return false;
        }
        Arrays.stream(left).forEach(category -> categories.add((int) category));
      } else if (split != null) {
        forest.thresholds[at] = ((ContinuousSplit) split).threshold();
      }
      forest.features[at] = split == null ? 0 : split.featureIndex();
      forest.categoryStarts[at + 1] = forest.categoryStarts[at] + left.length;
    }
    forest.categories = categories.build().toArray();
    return true;
  }
}
