package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Transpose;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;

/** Scores one batch of rows: first their margins, and from those probabilities or classes. */
final class LogisticScores {
  /** Floats are widened about this many at a time. */
  private static final int WIDENED = 1 << 18;

  private final double[] coefficients;
  private final double[] intercepts;
  private final int classes;
  private final int features;

  /** The class of the first set. A binomial model's class 0 has no set, and a margin of 0. */
  private final int firstClass;

  /** Row by row, without the intercepts. */
  private double[] margins;

  LogisticScores(double[] coefficients, double[] intercepts, int classes) {
    this.coefficients = coefficients;
    this.intercepts = intercepts;
    this.classes = classes;
    features = coefficients.length / intercepts.length;
    firstClass = classes - intercepts.length;
  }

  LogisticScores ofDense(double[] rows) {
    multiply(rows, 0, allocateForDense(notNull(rows, "rowMajorRows").length));
    return this;
  }

  LogisticScores ofDense(float[] rows) {
    int count = allocateForDense(notNull(rows, "rowMajorRows").length);
    int step = Math.min(count, Math.max(1, WIDENED / features));
    double[] widened = new double[step * features];
    for (int first = 0; first < count; first += step) {
      int taken = Math.min(step, count - first);
      for (int at = 0; at < taken * features; at++) {
        widened[at] = rows[first * features + at];
      }
      multiply(widened, first, taken);
    }
    return this;
  }

  LogisticScores ofSparse(int[] pointers, int[] columns, int stored, IntToDoubleFunction values) {
    int count = Checks.sparseRows(pointers, columns, stored);
    allocate(count);
    for (int row = 0; row < count; row++) {
      if (pointers[row] > pointers[row + 1] || pointers[row + 1] > stored) {
        throw Checks.refusal(
            "rowPointers has row %d from %d to %d, but must rise within the %d values",
            row, pointers[row], pointers[row + 1], stored);
      }
      for (int at = pointers[row]; at < pointers[row + 1]; at++) {
        int column = columns[at];
        if (column < 0 || column >= features) {
          throw Checks.refusal(
              "row %d has column %d, but there are %d features", row, column, features);
        }
        double value = values.applyAsDouble(at);
        for (int set = 0; set < intercepts.length; set++) {
          margins[row * classes + firstClass + set] +=
              value * coefficients[set * features + column];
        }
      }
    }
    return this;
  }

  /** A row with a NaN margin gets NaN probabilities. */
  double[] probabilities() {
    for (int start = 0; start < margins.length; start += classes) {
      int best = addInterceptsAndFindBest(start);
      if (best < 0) {
        Arrays.fill(margins, start, start + classes, Double.NaN);
        continue;
      }
      double largest = margins[start + best];
      double total = 0;
      for (int at = start; at < start + classes; at++) {
        // The comparison also serves an infinite margin.
        margins[at] = margins[at] == largest ? 1 : Math.exp(margins[at] - largest);
        total += margins[at];
      }
      for (int at = start; at < start + classes; at++) {
        margins[at] /= total;
      }
    }
    return margins;
  }

  int[] classes() {
    int[] best = new int[margins.length / classes];
    for (int row = 0; row < best.length; row++) {
      best[row] = addInterceptsAndFindBest(row * classes);
      if (best[row] < 0) {
        throw Checks.refusal("row %d has no class: a feature is NaN or infinite", row);
      }
    }
    return best;
  }

  /** Returns -1 if a margin is NaN. */
  private int addInterceptsAndFindBest(int start) {
    int best = 0;
    for (int set = 0; set < intercepts.length; set++) {
      int at = start + firstClass + set;
      margins[at] += intercepts[set];
      if (Double.isNaN(margins[at])) {
        return -1;
      }
      best = margins[at] > margins[start + best] ? at - start : best;
    }
    return best;
  }

  private int allocateForDense(int values) {
    require(
        values % features == 0,
        "rowMajorRows has length %d, which is no multiple of the %d features",
        values,
        features);
    allocate(values / features);
    return values / features;
  }

  private void allocate(int rows) {
    require(
        (long) rows * classes <= Integer.MAX_VALUE - 8,
        "%d rows of %d classes do not fit in an array: score fewer at once",
        rows,
        classes);
    margins = new double[rows * classes];
  }

  private void multiply(double[] rows, int firstRow, int count) {
    if (count > 0) {
      int start = firstRow * classes + firstClass;
      ComputeContext.shared()
          .blas()
          .gemm(
              Layout.ROW_MAJOR,
              Transpose.NO,
              Transpose.YES,
              count,
              intercepts.length,
              features,
              1,
              rows,
              0,
              features,
              coefficients,
              0,
              features,
              0,
              margins,
              start,
              classes);
    }
  }
}
