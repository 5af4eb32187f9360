package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.ComputeContext;
import dev.firesteel.internal.Bridge;
import dev.firesteel.internal.jni.NativePredictions;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.util.stream.IntStream;

/**
 * Rows in a program's arrays, with the context through which a model predicts on them.
 *
 * <p>The arrays are not copied, so each prediction reads them as they are then. A model checks them
 * against its own width. There is nothing to close.
 */
public final class Rows {
  /** A loop over fewer items than this is not worth another thread. */
  private static final int SMALLEST_PART = 1 << 15;

  final ComputeContext context;

  /** The set that holds the rows, or null if the arrays below do. */
  final TrainingSet set;

  /** A {@code double[]} or a {@code float[]}. */
  final Object values;

  /** Dense rows have null pointers and columns. */
  final int[] pointers;

  final int[] columns;

  /** Null if the offsets are all 0. */
  final double[] offsets;

  /** A loop over the items from one index up to another. */
  interface Part {
    void run(int from, int to);
  }

  private Rows(
      ComputeContext context,
      TrainingSet set,
      Object values,
      int[] pointers,
      int[] columns,
      double[] offsets) {
    this.context = notNull(context, "context");
    this.set = set;
    this.values = values;
    this.pointers = pointers;
    this.columns = columns;
    this.offsets = offsets;
  }

  /**
   * Names dense rows.
   *
   * @param context where the predictions are computed
   * @param rowMajorRows whole rows, one after another
   * @return the rows, with no offsets
   */
  public static Rows dense(ComputeContext context, double[] rowMajorRows) {
    return new Rows(context, null, notNull(rowMajorRows, "rowMajorRows"), null, null, null);
  }

  /**
   * Does as {@link #dense(ComputeContext, double[])} does, from floats. Sums are taken in doubles.
   *
   * @param context where the predictions are computed
   * @param rowMajorRows whole rows, one after another
   * @return the rows, with no offsets
   */
  public static Rows dense(ComputeContext context, float[] rowMajorRows) {
    return new Rows(context, null, notNull(rowMajorRows, "rowMajorRows"), null, null, null);
  }

  /**
   * Names compressed sparse rows.
   *
   * @param context where the predictions are computed
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value, in any order; repeated ones are summed
   * @param values the stored values
   * @return the rows, with no offsets
   */
  public static Rows sparse(
      ComputeContext context, int[] rowPointers, int[] columnIndices, double[] values) {
    Checks.sparseRows(rowPointers, columnIndices, notNull(values, "values").length);
    return new Rows(context, null, values, rowPointers, columnIndices, null);
  }

  /**
   * Does as {@link #sparse(ComputeContext, int[], int[], double[])} does, from floats.
   *
   * @param context where the predictions are computed
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value, in any order; repeated ones are summed
   * @param values the stored values
   * @return the rows, with no offsets
   */
  public static Rows sparse(
      ComputeContext context, int[] rowPointers, int[] columnIndices, float[] values) {
    Checks.sparseRows(rowPointers, columnIndices, notNull(values, "values").length);
    return new Rows(context, null, values, rowPointers, columnIndices, null);
  }

  /**
   * Gives the rows offsets. A generalized linear model adds each row's offset to its margin, and
   * the other models' predictions ignore it.
   *
   * @param offsets one for each row
   * @return the same rows, with these offsets
   */
  public Rows withOffsets(double[] offsets) {
    return new Rows(context, set, values, pointers, columns, notNull(offsets, "offsets"));
  }

  /** Names the rows of a set, which are predicted on where they live. */
  static Rows of(TrainingSet set) {
    return new Rows(notNull(set, "set").context(), set, null, null, null, null);
  }

  /** Checks the rows against a model's width, and counts them. */
  long count(int features) {
    if (set != null) {
      int width = set.numFeatures();
      require(width == features, "the set has %d features, but the model has %d", width, features);
      return set.numRows();
    }
    int length = Array.getLength(values);
    int count =
        pointers == null ? Checks.wholeRows(length, features, "rowMajorRows") : pointers.length - 1;
    if (offsets != null && offsets.length != count) {
      throw Checks.refusal("offsets has length %d, but there are %d rows", offsets.length, count);
    }
    return count;
  }

  /** Runs a loop over some items, in parts, on no more threads than the context may use. */
  void forEachPart(int items, Part part) {
    forEachPart(items, 1, part);
  }

  /** The same, where each item is so many times the work of a simple one. */
  void forEachPart(int items, int cost, Part part) {
    long worthwhile = Math.min(items, (long) items * cost / SMALLEST_PART);
    if (worthwhile < 2) {
      part.run(0, items);
      return;
    }
    long parts = Math.min(worthwhile, NativePredictions.threads(Bridge.handle(context)));
    Reference.reachabilityFence(context);
    IntStream.range(0, (int) parts)
        .parallel()
        .forEach(
            at -> part.run((int) (items * (long) at / parts), (int) (items * (at + 1L) / parts)));
  }
}
