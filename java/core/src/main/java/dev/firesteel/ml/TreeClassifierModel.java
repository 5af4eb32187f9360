package dev.firesteel.ml;

import dev.firesteel.internal.ml.Forest;
import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * A fitted decision tree, random forest or boosted trees, which predict a class. It is an immutable
 * value that holds no native memory. A serialized model opens in every later release.
 *
 * <p>A set is predicted on where it lives, and rows in arrays on the context's threads. A category
 * that the fit did not know goes to the side of a split that has more categories.
 */
public final class TreeClassifierModel extends ClassPredictor implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient FittedTrees trees;

  TreeClassifierModel(Forest forest) {
    trees = new FittedTrees(forest);
  }

  /**
   * Counts the features.
   *
   * @return the width of a row
   */
  public int numFeatures() {
    return trees.forest.width;
  }

  /**
   * Counts the trees.
   *
   * @return at least 1
   */
  public int numTrees() {
    return trees.forest.roots.length;
  }

  /**
   * Counts the nodes.
   *
   * @return the splits and the leaves of all trees
   */
  public int numNodes() {
    return trees.forest.lefts.length;
  }

  /**
   * Says how much each feature's splits lower the impurity, as Spark does.
   *
   * @return a share for each feature. They sum to 1, unless no tree has a split
   */
  public double[] featureImportances() {
    return trees.importances();
  }

  /**
   * Returns how boosting went.
   *
   * @return a copy of the training rows' mean loss at the start and after each round. It is empty
   *     for other trees
   */
  public double[] objectiveHistory() {
    return trees.forest.history.clone();
  }

  /**
   * Writes the trees out for people.
   *
   * @return a line for each split and each leaf
   */
  public String toDebugString() {
    return trees.describe();
  }

  /**
   * Counts the classes.
   *
   * @return the largest label plus 1, and at least 2
   */
  public int numClasses() {
    return Math.max(trees.forest.classes, 2);
  }

  /**
   * Classifies rows.
   *
   * @param rows rows as wide as the model
   * @return each row's most probable class, or the first of those
   * @throws IllegalArgumentException if a feature that some tree tests is NaN or infinite
   */
  @Override
  public int[] predict(Rows rows) {
    double[] votes = trees.votes(rows);
    int classes = numClasses();
    return trees.isBoosted()
        ? Arrays.stream(votes).mapToInt(margin -> margin > 0 ? 1 : 0).toArray()
        : IntStream.range(0, votes.length / classes)
            .map(row -> Margins.indexOfLargest(votes, row * classes, classes))
            .toArray();
  }

  /**
   * Computes the probability of each class. A forest averages the shares in its leaves.
   *
   * @param rows rows as wide as the model
   * @return {@link #numClasses} probabilities for each row in turn
   * @throws IllegalArgumentException if a feature that some tree tests is NaN or infinite
   */
  public double[] probabilities(Rows rows) {
    double[] votes = trees.votes(rows);
    if (trees.isBoosted()) {
      double[] both = new double[Margins.resultLength(votes.length, 2)];
      Arrays.setAll(both, at -> 1 / (1 + Math.exp((at % 2 == 0 ? 2 : -2) * votes[at / 2])));
      return both;
    }
    int classes = numClasses();
    for (int start = 0; start < votes.length; start += classes) {
      double whole = 0;
      for (int at = start; at < start + classes; at++) {
        whole += votes[at];
      }
      for (int at = start; at < start + classes; at++) {
        // Only trees whose bags were all empty have no vote.
        votes[at] = whole > 0 ? votes[at] / whole : 1.0 / classes;
      }
    }
    return votes;
  }

  /**
   * Computes the probabilities of a set's rows where they live, even those of weight 0.
   *
   * @param set rows as wide as the model
   * @return {@link #numClasses} probabilities for each row, in the order in which the rows were
   *     added
   */
  public double[] probabilities(TrainingSet set) {
    return probabilities(Rows.of(set));
  }

  /** Models are equal if they have the same splits and leaves, bit for bit. */
  @Override
  public boolean equals(Object other) {
    return other instanceof TreeClassifierModel
        && trees.equals(((TreeClassifierModel) other).trees);
  }

  @Override
  public int hashCode() {
    return trees.hashCode();
  }

  @Override
  public String toString() {
    return trees.summary("TreeClassifierModel");
  }

  /**
   * Writes the versioned form in this model's place.
   *
   * @return that form
   */
  private Object writeReplace() {
    return new StoredTrees(trees.forest, true);
  }

  /**
   * Refuses a stream that bypasses the versioned form.
   *
   * @param in the stream
   * @throws InvalidObjectException always
   */
  private void readObject(ObjectInputStream in) throws InvalidObjectException {
    throw new InvalidObjectException("a TreeClassifierModel is read through its stored form");
  }
}
