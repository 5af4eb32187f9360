package dev.firesteel.internal.ml;

import java.util.Arrays;
import java.util.BitSet;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Rows that go down each tree together, a level at a time. Their loads then overlap, and the tree
 * stays in the cache. A row keeps only the features that some node tests.
 */
public final class VotingTile {
  private static final int MOST_ROWS = 256;
  private static final int MOST_VALUES = 1 << 17;

  /** The sums of each row in turn, once they are computed. */
  public final double[] sums;

  private final Voter voter;
  private final Tables tables;
  private final double[] values;
  private final int[] nodes;
  private int rows;

  VotingTile(Voter voter, Tables tables, long wanted) {
    this.voter = voter;
    this.tables = tables;
    int most = Math.min(MOST_ROWS, MOST_VALUES / Math.max(tables.used.length, voter.outputs));
    nodes = new int[(int) Math.max(1, Math.min(wanted, most))];
    values = new double[nodes.length * tables.used.length];
    sums = new double[nodes.length * voter.outputs];
  }

  public int capacity() {
    return nodes.length;
  }

  /** Takes a dense row, unless a feature that it keeps is not finite. */
  public boolean add(IntToDoubleFunction row) {
    int start = rows * tables.used.length;
    for (int place = 0; place < tables.used.length; place++) {
      values[start + place] = row.applyAsDouble(tables.used[place]);
    }
    return takeIfFinite(start);
  }

  /** The same for a sparse row, whose entries have these indexes. Repeated columns are summed. */
  public boolean add(int from, int to, IntUnaryOperator columns, IntToDoubleFunction stored) {
    int start = rows * tables.used.length;
    Arrays.fill(values, start, start + tables.used.length, 0);
    for (int at = from; at < to; at++) {
      int place = Arrays.binarySearch(tables.used, columns.applyAsInt(at));
      if (place >= 0) {
        values[start + place] += stored.applyAsDouble(at);
      }
    }
    return takeIfFinite(start);
  }

  private boolean takeIfFinite(int start) {
    for (int at = start; at < start + tables.used.length; at++) {
      if (!Double.isFinite(values[at])) {
        return false;
      }
    }
    rows++;
    return true;
  }

  /** Computes the sums of the rows that were taken. The next row starts another batch. */
  public void compute() {
    int outputs = voter.outputs;
    Arrays.fill(sums, 0, rows * outputs, 0);
    for (int tree = 0; tree < voter.roots.length; tree++) {
      Arrays.fill(nodes, 0, rows, voter.roots[tree]);
      int levels = tables.depths[tree];
      while (levels > 0) {
        levels = descend() ? levels - 1 : 0;
      }
      for (int at = 0, output = voter.firstOutput(tree); at < voter.voteLength; at++, output++) {
        for (int row = 0; row < rows; row++) {
          sums[row * outputs + output] += voter.votes[nodes[row] * voter.voteLength + at];
        }
      }
    }
    rows = 0;
  }

  /** Takes every row down one level, and returns whether any has moved. */
  private boolean descend() {
    long[] ways = tables.ways;
    double[] limits = tables.limits;
    int stride = tables.used.length;
    int moved = 0;
    for (int row = 0, start = 0; row < rows; row++, start += stride) {
      int node = nodes[row];
      long way = ways[node];
      int place = (int) (way >> Integer.SIZE);
      // A difference's sign is exact, and unlike a comparison it is never compiled to a branch.
      int side =
          place < 0
              ? voter.sideOf(node, values[start + ~place])
              : (int) (Double.doubleToRawLongBits(limits[node] - values[start + place]) >>> 63);
      nodes[row] = (int) way + side;
      moved |= (int) way + side - node;
    }
    return moved != 0;
  }

  /** The nodes as tiles read them. A leaf sends every finite value back to itself. */
  static final class Tables {
    /** The features that some node tests, which rise. */
    final int[] used;

    /**
     * The feature's place among those, or its complement if it is categorical; and the left child.
     */
    private final long[] ways;

    private final double[] limits;
    private final int[] depths;

    Tables(Voter voter) {
      BitSet tested = new BitSet();
      IntStream.range(0, voter.lefts.length)
          .filter(node -> voter.lefts[node] > 0)
          .forEach(node -> tested.set(voter.features[node]));
      used = tested.stream().toArray();
      ways = new long[voter.lefts.length];
      limits = new double[ways.length];
      int[] heights = new int[ways.length];
      for (int node = ways.length - 1; node >= 0; node--) {
        int left = voter.lefts[node];
        long place = left > 0 ? Arrays.binarySearch(used, voter.features[node]) : 0;
        boolean isCategorical = voter.categoryStarts[node] < voter.categoryStarts[node + 1];
        ways[node] = (isCategorical ? ~place : place) << Integer.SIZE | (left > 0 ? left : node);
        // Adding 0 turns a negative zero into the positive one.
        limits[node] = left > 0 ? voter.thresholds[node] + 0.0 : Double.POSITIVE_INFINITY;
        heights[node] = left > 0 ? 1 + Math.max(heights[left], heights[left + 1]) : 0;
      }
      depths = Arrays.stream(voter.roots).map(root -> heights[root]).toArray();
    }
  }
}
