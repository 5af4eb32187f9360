package dev.firesteel.ml;

import dev.firesteel.internal.ml.Forest;
import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/**
 * A fitted decision tree, random forest or boosted trees, which predict a number. It is an
 * immutable value that holds no native memory. A serialized model opens in every later release.
 *
 * <p>A set is predicted on where it lives, and rows in arrays on the context's threads. A category
 * that the fit did not know goes to the side of a split that has more categories.
 */
public final class TreeRegressorModel extends ValuePredictor implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient FittedTrees trees;

  TreeRegressorModel(Forest forest) {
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
   * Predicts on rows.
   *
   * @param rows rows as wide as the model
   * @return the mean of a forest's trees, or the weighted sum of boosted ones, for each row
   * @throws IllegalArgumentException if a feature that some tree tests is NaN or infinite
   */
  @Override
  public double[] predict(Rows rows) {
    double[] votes = trees.votes(rows);
    int count = trees.isBoosted() ? 1 : numTrees();
    Arrays.setAll(votes, row -> votes[row] / count);
    return votes;
  }

  /** Models are equal if they have the same splits and leaves, bit for bit. */
  @Override
  public boolean equals(Object other) {
    return other instanceof TreeRegressorModel && trees.equals(((TreeRegressorModel) other).trees);
  }

  @Override
  public int hashCode() {
    return trees.hashCode();
  }

  @Override
  public String toString() {
    return trees.summary("TreeRegressorModel");
  }

  /**
   * Writes the versioned form in this model's place.
   *
   * @return that form
   */
  private Object writeReplace() {
    return new StoredTrees(trees.forest, false);
  }

  /**
   * Refuses a stream that bypasses the versioned form.
   *
   * @param in the stream
   * @throws InvalidObjectException always
   */
  private void readObject(ObjectInputStream in) throws InvalidObjectException {
    throw new InvalidObjectException("a TreeRegressorModel is read through its stored form");
  }
}
