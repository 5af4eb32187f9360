package dev.firesteel.tests.ml;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.IntToDoubleFunction;

/** Seeded rows of the kinds that defeat plain arithmetic in doubles. */
final class HardData {
  private static final double[] MARKERS = {-999_999, -1e18, 9.969209968386869e36, 1e9 + 0.1};

  final Random random;
  final double[][] rows;
  final double[] weights;

  /** Whether a square may overflow or underflow, which excuses a refusal. */
  boolean isExtreme;

  private final List<String> description = new ArrayList<>();

  HardData(long seed) {
    random = new Random(new Random(seed).nextLong());
    description.add("seed " + seed);
    rows = new double[seed % 10 == 0 ? 900 : 30 + random.nextInt(90)][2 + random.nextInt(4)];
    weights = drawWeights();
    // A scale that all features share reaches k-means and PCA, where the largest would decide.
    double shared = random.nextInt(8) == 0 ? power(-200, 200) : 1;
    for (int column = 0; column < width(); column++) {
      double scale = shared == 1 && random.nextInt(8) == 0 ? power(-200, 200) : shared;
      IntToDoubleFunction feature = drawFeature(column, scale);
      for (int row = 0; row < rows.length; row++) {
        rows[row][column] = feature.applyAsDouble(row);
      }
      isExtreme |= scale < 1e-120 || scale > 1e100;
    }
  }

  int width() {
    return rows[0].length;
  }

  /** Ten to a power in this range. */
  double power(double least, double most) {
    return Math.pow(10, least + random.nextDouble() * (most - least));
  }

  private double[] drawWeights() {
    double[] drawn = new double[rows.length];
    double ratio = power(1, 30);
    int kind = random.nextInt(6);
    IntToDoubleFunction[] kinds = {
      row -> 1,
      row -> 1,
      row -> 0.1 + random.nextDouble(),
      row -> Math.pow(ratio, -row / (double) drawn.length),
      row -> Math.pow(ratio, row / (double) drawn.length),
      row -> row < drawn.length / 2 ? ratio : 1
    };
    Arrays.setAll(drawn, kinds[kind]);
    description.add("weights of kind " + kind + " and ratio " + (float) ratio);
    return drawn;
  }

  private IntToDoubleFunction drawFeature(int column, double scale) {
    double offset = power(2, 15);
    double marker = MARKERS[random.nextInt(MARKERS.length)];
    double median = Arrays.stream(weights).sorted().toArray()[rows.length / 2];
    int kind = column == 0 ? random.nextInt(2) : random.nextInt(9);
    description.add("kind " + kind + " times " + scale);
    IntToDoubleFunction[] kinds = {
      row -> random.nextGaussian(),
      row -> offset + 3 * random.nextGaussian(),
      row -> random.nextInt(3) == 0 ? random.nextGaussian() : 0,
      row -> random.nextInt(3) == 0 ? random.nextGaussian() : marker,
      // Timestamps that a few rows lack, and ones that only the light rows lack.
      row -> random.nextInt(10) == 0 ? 0 : Math.rint(offset) + random.nextInt(20),
      row -> weights[row] < median ? 0 : Math.rint(offset) + random.nextInt(20),
      row -> weights[row] < median ? 0 : 1,
      row -> offset
    };
    return kind == kinds.length
        ? row -> rows[row][column - 1]
        : row -> scale * kinds[kind].applyAsDouble(row);
  }

  @Override
  public String toString() {
    return rows.length + " rows, " + description;
  }
}
