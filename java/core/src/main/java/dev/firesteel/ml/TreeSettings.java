package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.ml.Forest;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.ml.TreesProblem;
import java.util.List;
import java.util.function.Consumer;

/** The settings of the trainers of trees. A trainer changes them only in a copy. */
final class TreeSettings implements Cloneable {
  String impurity = "gini";
  int maxDepth = 5;
  int maxBins = 32;
  int minInstancesPerNode = 1;
  double minWeightFractionPerNode;
  double minInfoGain;
  int[][] categorical = {};
  long seed;
  int trees;
  String featureSubsetStrategy = "auto";
  double subsamplingRate = 1;
  boolean bootstrap;
  String lossType = "squared";
  double stepSize = 0.1;
  double validationTol = 0.01;

  /** It is null if no rows validate. */
  TrainingSet validationSet;

  Fitter fitter = Fitter.UNWATCHED;

  TreeSettings(int trees, boolean bootstrap) {
    this.trees = trees;
    this.bootstrap = bootstrap;
  }

  static void checkShare(double share, String name) {
    require(share > 0 && share <= 1, "%s is %s, but must be over 0 and at most 1", name, share);
  }

  TreeSettings changed(Consumer<TreeSettings> change) {
    try {
      TreeSettings copy = (TreeSettings) clone();
      change.accept(copy);
      return copy;
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  Forest fit(TrainingSet set, boolean isClassifier, boolean isBoosted) {
    List<TrainingSet> others = validationSet == null ? List.of() : List.of(validationSet);
    return fitter.solve(set, others, rows -> pose(rows, isClassifier, isBoosted));
  }

  private TreesProblem pose(TrainingSet set, boolean isClassifier, boolean isBoosted) {
    RowSummary summary = summaryOf(set);
    TreesProblem problem = new TreesProblem();
    problem.categorical = categorical;
    problem.maxBins = maxBins;
    problem.maxDepth = maxDepth;
    problem.minInstancesPerNode = minInstancesPerNode;
    problem.minWeightFractionPerNode = minWeightFractionPerNode;
    problem.minInfoGain = minInfoGain;
    problem.trees = trees;
    problem.subsamplingRate = subsamplingRate;
    problem.bootstrap = bootstrap;
    problem.seed = seed;
    if (isBoosted) {
      problem.boosting = new TreesProblem.Boosting();
      problem.boosting.loss = isClassifier ? "logistic" : lossType;
      problem.boosting.stepSize = stepSize;
      problem.boosting.validationTol = validationTol;
    } else if (isClassifier) {
      problem.impurity = impurity;
      problem.classes = (int) Math.max(Math.max(summary.classes(), 2), summary.largestLabel() + 1);
    }
    if (validationSet != null) {
      require(validationSet.context() == set.context(), "the validation set is of another context");
      require(
          validationSet.numFeatures() == set.numFeatures(),
          "the validation set has %d features, but the set has %d",
          validationSet.numFeatures(),
          set.numFeatures());
      problem.validateOn(1, summaryOf(validationSet));
    }
    problem.chooseFeatures(featureSubsetStrategy, summary.width());
    return problem;
  }

  private static RowSummary summaryOf(TrainingSet set) {
    RowSummary summary = set.labelledSummary();
    require(!summary.hasOffsets(), "the rows have offsets, which trees do not take");
    return summary;
  }
}
