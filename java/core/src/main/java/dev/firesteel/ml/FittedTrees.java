package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.ml.Forest;
import dev.firesteel.internal.ml.Voter;
import dev.firesteel.internal.ml.VotingTile;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** What the two models of trees share. */
final class FittedTrees {
  final Forest forest;
  private final Voter voter;

  FittedTrees(Forest forest) {
    this.forest = forest;
    voter = new Voter(forest, forest.classes > 0 ? Voter.Vote.SHARES : Voter.Vote.VALUE);
  }

  boolean isBoosted() {
    return forest.history.length > 0;
  }

  /** Returns the sums of each row's votes in turn. */
  double[] votes(Rows rows) {
    long count = notNull(rows, "rows").count(forest.width);
    double[] sums = new double[Margins.resultLength(count, voter.outputs)];
    if (rows.set != null) {
      rows.set.predict(voter.model(), sums);
    } else {
      rows.forEachPart((int) count, forest.roots.length, (from, to) -> vote(rows, from, to, sums));
    }
    return sums;
  }

  private void vote(Rows rows, int from, int to, double[] sums) {
    VotingTile tile = voter.tile(to - from);
    IntToDoubleFunction stored =
        rows.values instanceof double[]
            ? at -> ((double[]) rows.values)[at]
            : at -> ((float[]) rows.values)[at];
    for (int first = from, end; first < to; first = end) {
      end = first + Math.min(tile.capacity(), to - first);
      for (int row = first; row < end; row++) {
        if (!add(tile, rows, row, stored)) {
          throw Checks.refusal("row %d has no prediction: a feature is NaN or infinite", row);
        }
      }
      tile.compute();
      System.arraycopy(tile.sums, 0, sums, first * voter.outputs, (end - first) * voter.outputs);
    }
  }

  private boolean add(VotingTile tile, Rows rows, int row, IntToDoubleFunction stored) {
    if (rows.pointers == null) {
      return tile.add(feature -> stored.applyAsDouble(row * forest.width + feature));
    }
    int start = rows.pointers[row];
    int end = rows.pointers[row + 1];
    if (start < 0 || start > end || end > rows.columns.length) {
      throw Checks.refusal(
          "rowPointers runs from %d to %d in row %d, but must rise within the values",
          start, end, row);
    }
    IntUnaryOperator columns =
        at -> {
          if (rows.columns[at] < 0 || rows.columns[at] >= forest.width) {
            throw Checks.refusal(
                "row %d has column %d, but there are %d features",
                row, rows.columns[at], forest.width);
          }
          return rows.columns[at];
        };
    return tile.add(start, end, columns, stored);
  }

  /**
   * Each feature's share of the gains, each times its node's weight. A forest's trees count alike.
   */
  double[] importances() {
    double[] shares = new double[forest.width];
    for (int tree = 0; tree < forest.roots.length; tree++) {
      int[] nodes =
          IntStream.range(forest.roots[tree], forest.endOf(tree))
              .filter(it -> forest.lefts[it] > 0)
              .toArray();
      double whole = isBoosted() ? 1 : Arrays.stream(nodes).mapToDouble(this::weightedGain).sum();
      for (int node : nodes) {
        shares[forest.features[node]] += weightedGain(node) / whole;
      }
    }
    double whole = Arrays.stream(shares).sum();
    return whole > 0 ? Arrays.stream(shares).map(share -> share / whole).toArray() : shares;
  }

  private double weightedGain(int node) {
    return forest.gains[node] * forest.weightOf(node);
  }

  String describe() {
    StringBuilder text = new StringBuilder();
    for (int tree = 0; tree < forest.roots.length; tree++) {
      text.append("Tree ")
          .append(tree)
          .append(", of weight ")
          .append(forest.treeWeights[tree])
          .append('\n');
      describe(forest.roots[tree], "  ", text);
    }
    return text.toString();
  }

  private void describe(int node, String indent, StringBuilder text) {
    if (forest.lefts[node] == 0) {
      text.append(indent).append("predict ").append(forest.predictions[node]).append('\n');
      return;
    }
    text.append(indent).append("if feature ").append(forest.features[node]);
    text.append(
        forest.arities[node] > 0
            ? " in " + Arrays.toString(forest.categoriesOf(node))
            : " <= " + forest.thresholds[node]);
    describe(forest.lefts[node], indent + "  ", text.append('\n'));
    describe(forest.lefts[node] + 1, indent + "  ", text.append(indent).append("else\n"));
  }

  String summary(String name) {
    return name
        + "["
        + forest.roots.length
        + " trees, "
        + forest.lefts.length
        + " nodes, "
        + forest.width
        + " features]";
  }

  /** All that a prediction depends on. */
  private Object[] essence() {
    Forest own = forest;
    return new Object[] {
      own.width,
      own.classes,
      isBoosted(),
      own.roots,
      own.treeWeights,
      own.lefts,
      own.features,
      own.thresholds,
      own.arities,
      own.categoryStarts,
      own.categories,
      own.classes > 0 ? own.statistics : own.predictions
    };
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof FittedTrees
        && Arrays.deepEquals(essence(), ((FittedTrees) other).essence());
  }

  @Override
  public int hashCode() {
    return Arrays.deepHashCode(essence());
  }
}
