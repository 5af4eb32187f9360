package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.arrayLength;
import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.Layout;
import dev.firesteel.Transpose;
import dev.firesteel.internal.Bridge;
import dev.firesteel.internal.jni.NativePredictions;
import java.lang.ref.Reference;
import java.util.function.IntUnaryOperator;

/**
 * Computes a linear model's margins on any rows, and the classes that follow from them. A model has
 * a row of coefficients for each of its intercepts.
 */
final class Margins {
  /** The class of a row that has a NaN margin. */
  static final int NO_CLASS = -1;

  /** Floats are widened about this many at a time. */
  private static final int WIDENED = 1 << 18;

  private final Rows rows;
  private final double[] coefficients;
  private final double[] intercepts;
  private final int features;
  private final int count;
  private final double[] margins;

  private Margins(Rows rows, double[] coefficients, double[] intercepts) {
    this.rows = notNull(rows, "rows");
    this.coefficients = coefficients;
    this.intercepts = intercepts;
    features = coefficients.length / intercepts.length;
    margins = new double[resultLength(rows.count(features), intercepts.length)];
    count = margins.length / intercepts.length;
  }

  /** Returns each row's margins in turn, one for each intercept. */
  static double[] of(Rows rows, double[] coefficients, double... intercepts) {
    return new Margins(rows, coefficients, intercepts).compute(false);
  }

  /** Returns each row's margin with the row's offset added. */
  static double[] withOffsets(Rows rows, double[] coefficients, double intercept) {
    return new Margins(rows, coefficients, new double[] {intercept}).compute(true);
  }

  /** Returns 1 for each row whose margin is over a threshold, and 0 for the others. */
  static int[] above(Rows rows, double[] coefficients, double intercept, double threshold) {
    double[] margins = of(rows, coefficients, intercept);
    return classes(
        rows,
        margins.length,
        row -> Double.isNaN(margins[row]) ? NO_CLASS : margins[row] > threshold ? 1 : 0);
  }

  /** Returns the index of each row's largest margin. */
  static int[] largest(Rows rows, double[] coefficients, double[] intercepts) {
    double[] margins = of(rows, coefficients, intercepts);
    int sets = intercepts.length;
    return classes(rows, margins.length / sets, row -> indexOfLargest(margins, row * sets, sets));
  }

  /** Returns the first of a row's largest margins, counted from the row's start. */
  static int indexOfLargest(double[] margins, int start, int sets) {
    int best = start;
    for (int at = start; at < start + sets; at++) {
      if (Double.isNaN(margins[at])) {
        return NO_CLASS;
      }
      best = margins[at] > margins[best] ? at : best;
    }
    return best - start;
  }

  /** Refuses a result that no array can hold. */
  static int resultLength(long rows, int forEachRow) {
    return arrayLength(rows * forEachRow, "score fewer rows at once");
  }

  private static int[] classes(Rows rows, int count, IntUnaryOperator classOf) {
    int[] classes = new int[count];
    rows.forEachPart(
        count,
        (from, to) -> {
          for (int row = from; row < to; row++) {
            classes[row] = classOf.applyAsInt(row);
          }
        });
    for (int row = 0; row < count; row++) {
      if (classes[row] == NO_CLASS) {
        throw Checks.refusal("row %d has no class: a feature is NaN or infinite", row);
      }
    }
    return classes;
  }

  private double[] compute(boolean addsOffsets) {
    if (rows.set != null) {
      rows.set.predict(NativePredictions.linear(coefficients, intercepts, addsOffsets), margins);
      return margins;
    }
    if (rows.pointers != null) {
      multiplySparse();
    } else if (rows.values instanceof double[]) {
      multiplyDense((double[]) rows.values, 0, count);
    } else {
      multiplyFloats((float[]) rows.values);
    }
    for (double intercept : intercepts) {
      // Principal components have no intercepts, and many results.
      if (intercept != 0) {
        rows.forEachPart(count, this::addIntercepts);
        break;
      }
    }
    if (addsOffsets && rows.offsets != null) {
      rows.forEachPart(count, this::addOffsets);
    }
    return margins;
  }

  private void addIntercepts(int from, int to) {
    for (int row = from; row < to; row++) {
      for (int set = 0; set < intercepts.length; set++) {
        margins[row * intercepts.length + set] += intercepts[set];
      }
    }
  }

  private void addOffsets(int from, int to) {
    for (int row = from; row < to; row++) {
      margins[row] += rows.offsets[row];
    }
  }

  private void multiplySparse() {
    long context = Bridge.handle(rows.context);
    if (rows.values instanceof double[]) {
      NativePredictions.multiplySparse(
          context,
          rows.pointers,
          rows.columns,
          (double[]) rows.values,
          coefficients,
          features,
          margins);
    } else {
      NativePredictions.multiplySparse(
          context,
          rows.pointers,
          rows.columns,
          (float[]) rows.values,
          coefficients,
          features,
          margins);
    }
    Reference.reachabilityFence(rows);
  }

  private void multiplyFloats(float[] values) {
    int step = Math.min(count, Math.max(1, WIDENED / features));
    double[] widened = new double[step * features];
    for (int first = 0; first < count; first += Math.min(step, count - first)) {
      int taken = Math.min(step, count - first);
      for (int at = 0; at < taken * features; at++) {
        widened[at] = values[first * features + at];
      }
      multiplyDense(widened, first, taken);
    }
  }

  private void multiplyDense(double[] values, int firstRow, int height) {
    int sets = intercepts.length;
    rows.context
        .blas()
        .gemm(
            Layout.ROW_MAJOR,
            Transpose.NO,
            Transpose.YES,
            height,
            sets,
            features,
            1,
            values,
            0,
            features,
            coefficients,
            0,
            features,
            0,
            margins,
            firstRow * sets,
            sets);
  }
}
