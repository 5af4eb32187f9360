package dev.firesteel.ml;

import java.util.Arrays;

/** Turns one batch of rows' margins into probabilities or classes. */
final class LogisticScores {
  /** Row by row, without the intercepts. */
  private final double[] margins;

  private final double[] intercepts;
  private final int classes;

  /** The class of the first set. A binomial model's class 0 has no set, and a margin of 0. */
  private final int firstClass;

  LogisticScores(double[] margins, double[] intercepts, int classes) {
    this.margins = margins;
    this.intercepts = intercepts;
    this.classes = classes;
    firstClass = classes - intercepts.length;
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
}
