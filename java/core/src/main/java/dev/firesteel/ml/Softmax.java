package dev.firesteel.ml;

import java.util.Arrays;

/** Turns rows' margins into the probabilities of their classes. A NaN margin spoils its row. */
final class Softmax {
  private Softmax() {}

  /** Each row has the margin of class 1, and class 0 has a margin of 0. */
  static double[] binomial(Rows rows, double[] margins) {
    double[] both = new double[Margins.resultLength(margins.length, 2)];
    rows.forEachPart(
        margins.length,
        (from, to) -> {
          for (int row = from; row < to; row++) {
            double odds = Math.exp(-Math.abs(margins[row]));
            int likelier = margins[row] > 0 ? 1 : 0;
            both[2 * row + likelier] = 1 / (1 + odds);
            both[2 * row + 1 - likelier] = odds / (1 + odds);
          }
        });
    return both;
  }

  /** Each row has a margin for every class. The probabilities take the margins' place. */
  static double[] multinomial(Rows rows, double[] margins, int classes) {
    rows.forEachPart(
        margins.length / classes,
        (from, to) -> {
          for (int row = from; row < to; row++) {
            normalise(margins, row * classes, classes);
          }
        });
    return margins;
  }

  private static void normalise(double[] margins, int start, int classes) {
    int best = Margins.indexOfLargest(margins, start, classes);
    if (best == Margins.NO_CLASS) {
      Arrays.fill(margins, start, start + classes, Double.NaN);
      return;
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
}
