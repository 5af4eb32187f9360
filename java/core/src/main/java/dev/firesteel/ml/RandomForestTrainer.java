package dev.firesteel.ml;

import dev.firesteel.internal.Arguments;
import dev.firesteel.internal.ml.TreesProblem;

/** Fits a random forest, in which each tree draws its rows, and each node its features. */
public final class RandomForestTrainer extends TreeTrainer<RandomForestTrainer> {
  /** Makes a trainer with the default settings. */
  public RandomForestTrainer() {
    this(new TreeSettings(20, true));
  }

  private RandomForestTrainer(TreeSettings settings) {
    super(settings, RandomForestTrainer::new);
  }

  /**
   * Sets the number of trees. The default is 20.
   *
   * @param numTrees positive
   * @return a trainer with this setting
   */
  public RandomForestTrainer withNumTrees(int numTrees) {
    Arguments.positive(numTrees, "numTrees");
    return with(copy -> copy.trees = numTrees);
  }

  /**
   * Sets a classifier's impurity. The default is {@code gini}.
   *
   * @param impurity {@code gini} or {@code entropy}
   * @return a trainer with this setting
   */
  public RandomForestTrainer withImpurity(String impurity) {
    String chosen = Checks.oneOf(impurity, "impurity", "gini", "entropy");
    return with(copy -> copy.impurity = chosen);
  }

  /**
   * Sets how many features each node draws. The default is {@code auto}, which is {@code sqrt} for
   * a classifier, {@code onethird} for a regressor, and {@code all} for a lone tree.
   *
   * @param featureSubsetStrategy {@code auto}, {@code all}, {@code sqrt}, {@code log2}, {@code
   *     onethird}, a count such as {@code 8}, or a share such as {@code 0.5}
   * @return a trainer with this setting
   */
  public RandomForestTrainer withFeatureSubsetStrategy(String featureSubsetStrategy) {
    String plain = TreesProblem.checkStrategy(featureSubsetStrategy);
    return with(copy -> copy.featureSubsetStrategy = plain);
  }

  /**
   * Sets the size of each tree's bag, as a share of the rows. The default is 1.
   *
   * @param subsamplingRate over 0, and at most 1
   * @return a trainer with this setting
   */
  public RandomForestTrainer withSubsamplingRate(double subsamplingRate) {
    TreeSettings.checkShare(subsamplingRate, "subsamplingRate");
    return with(copy -> copy.subsamplingRate = subsamplingRate);
  }

  /**
   * Sets whether a bag may have a row more than once. The default is true.
   *
   * @param bootstrap false to draw without replacement
   * @return a trainer with this setting
   */
  public RandomForestTrainer withBootstrap(boolean bootstrap) {

    return with(copy -> copy.bootstrap = bootstrap);
  }
}
