package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.Messages;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Map;
import java.util.function.IntToDoubleFunction;
import java.util.stream.DoubleStream;

/**
 * Sums, tree by tree, the votes of the leaves that a row reaches. The native {@code Votes} has the
 * same fields, and describes them.
 */
public final class Voter implements Serializable {
  private static final long serialVersionUID = 1;

  public final int width;
  public final int outputs;

  /** How many numbers a leaf votes. With fewer than there are outputs, each tree has its own. */
  final int voteLength;

  final int[] roots;
  final int[] features;
  final int[] lefts;
  final double[] thresholds;
  final int[] categoryStarts;
  final double[] categories;
  final double[] votes;

  /** Threads that race make equal ones, whose fields are final. */
  private transient VotingTile.Tables tables;

  /** What a leaf votes. */
  public enum Vote {
    /** Its prediction times its tree's weight. */
    VALUE,
    /** Its prediction, as an output of its tree's own. Native code does not take this. */
    APART,
    /** The weight of each class. */
    WEIGHTS,
    /** Each class's share of that weight. */
    SHARES
  }

  public Voter(Forest forest, Vote vote) {
    width = forest.width;
    boolean hasClasses = vote == Vote.WEIGHTS || vote == Vote.SHARES;
    voteLength = hasClasses ? forest.classes : 1;
    outputs = vote == Vote.APART ? forest.roots.length : voteLength;
    roots = forest.roots;
    features = forest.features;
    lefts = forest.lefts;
    thresholds = forest.thresholds.clone();
    categoryStarts = new int[lefts.length + 1];
    votes = new double[lefts.length * voteLength];
    DoubleStream.Builder listed = DoubleStream.builder();
    for (int tree = 0; tree < roots.length; tree++) {
      for (int node = roots[tree]; node < forest.endOf(tree); node++) {
        categoryStarts[node + 1] = categoryStarts[node];
        if (forest.arities[node] > 0) {
          list(forest, node, listed);
        } else if (lefts[node] == 0 && !hasClasses) {
          votes[node] =
              forest.predictions[node] * (vote == Vote.VALUE ? forest.treeWeights[tree] : 1);
        } else if (lefts[node] == 0) {
          double whole = vote == Vote.SHARES ? forest.weightOf(node) : 1;
          for (int at = node * outputs; whole != 0 && at < (node + 1) * outputs; at++) {
            votes[at] = forest.statistics[at] / whole;
          }
        }
      }
    }
    categories = listed.build().toArray();
  }

  /** Lists the side that has fewer categories. As in Spark, any unknown value goes to the other. */
  private void list(Forest forest, int node, DoubleStream.Builder listed) {
    int[] left = forest.categoriesOf(node);
    boolean listsLeft = left.length <= forest.arities[node] / 2;
    for (int category = 0; category < forest.arities[node]; category++) {
      if (Arrays.binarySearch(left, category) >= 0 == listsLeft) {
        listed.add(category);
        categoryStarts[node + 1]++;
      }
    }
    thresholds[node] = listsLeft ? 0 : 1;
  }

  /** The message that predicts on resident rows. */
  public byte[] model() {
    return Messages.encode(Map.of("Trees", this));
  }

  public int trees() {
    return roots.length;
  }

  /** Counts the features that some node tests. */
  public int usedFeatures() {
    return tables().used.length;
  }

  /** Starts a tile for about so many rows, which one thread may use. */
  public VotingTile tile(long rows) {
    return new VotingTile(this, tables(), rows);
  }

  private VotingTile.Tables tables() {
    VotingTile.Tables known = tables;
    if (known == null) {
      known = new VotingTile.Tables(this);
      tables = known;
    }
    return known;
  }

  /** The sums for one row, of which only the features on its ways are read. A NaN goes right. */
  public double[] of(IntToDoubleFunction row) {
    double[] sums = new double[outputs];
    for (int tree = 0; tree < roots.length; tree++) {
      int node = roots[tree];
      while (lefts[node] > 0) {
        node = lefts[node] + sideOf(node, row.applyAsDouble(features[node]));
      }
      for (int at = 0; at < voteLength; at++) {
        sums[firstOutput(tree) + at] += votes[node * voteLength + at];
      }
    }
    return sums;
  }

  int firstOutput(int tree) {
    return tree * voteLength % outputs;
  }

  /** Returns 0 for the left, and 1 for the right. */
  int sideOf(int node, double value) {
    int start = categoryStarts[node];
    int end = categoryStarts[node + 1];
    if (start == end) {
      return value <= thresholds[node] ? 0 : 1;
    }
    // Adding 0 turns a negative zero into the positive one, which the search tells apart.
    boolean isListed = Arrays.binarySearch(categories, start, end, value + 0.0) >= 0;
    return isListed == (thresholds[node] == 0) ? 0 : 1;
  }
}
