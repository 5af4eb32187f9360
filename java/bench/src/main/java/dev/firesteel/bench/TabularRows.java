package dev.firesteel.bench;

import java.util.SplittableRandom;

/** Rows of 64 independent features. The label follows products, steps and slopes of 16 of them. */
final class TabularRows {
  static final int WIDTH = 64;

  /** How many rows after the training rows measure a model's error. */
  static final int HELD_OUT = 1 << 16;

  private TabularRows() {}

  /** Writes the features of the row that has a number, and returns its label. */
  static double draw(long number, double[] values, int start) {
    SplittableRandom random = new SplittableRandom(7919 * number + 1);
    for (int at = start; at < start + WIDTH; at++) {
      values[at] = 2 * (random.nextDouble() + random.nextDouble() + random.nextDouble() - 1.5);
    }
    double margin = 0;
    for (int at = start; at < start + 16; at += 4) {
      margin +=
          values[at] * values[at + 1] + (values[at + 2] > 0.3 ? 1 : -0.6) + 0.5 * values[at + 3];
    }
    return random.nextDouble() < 1 / (1 + Math.exp(-margin)) ? 1 : 0;
  }
}
