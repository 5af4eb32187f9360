package dev.firesteel.tests.ml;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Workers read a long batch straight from its arrays. That must change no bit of any fit. */
class LongBatchTest {
  private static final int ROWS = 90_000;
  private static final int WIDTH = 24;

  /** Sparse rows have as many values as dense ones, in any order, and some repeat a column. */
  private static final int SPARSE_WIDTH = 200;

  private final SplittableRandom random = new SplittableRandom(5);
  private final double[] values = random.doubles((long) ROWS * WIDTH, -1, 3).toArray();
  private final int[] columns = random.ints(values.length, 0, SPARSE_WIDTH).toArray();
  private final double[] labels = random.doubles(ROWS).toArray();
  private final double[] weights = new double[ROWS];

  LongBatchTest() {
    // Weights of 1, then a long stretch of 0, then any, and last of all 0 here and there.
    Arrays.fill(weights, 0, 20_000, 1);
    for (int row = 45_000; row < ROWS; row++) {
      weights[row] = row > 85_000 && random.nextInt(9) == 0 ? 0 : random.nextDouble(0.1, 3);
    }
  }

  @OnBothBackEnds
  void batchesOfAnyLengthGiveTheSameFit(Backend backend) {
    try (ComputeContext context = Checks.on(backend).threads(4).build()) {
      for (int form = 0; form < 4; form++) {
        boolean isSparse = form % 2 == 1;
        boolean asFloats = form >= 2;
        LinearModel whole = fit(context, isSparse, asFloats, it -> add(it, isSparse, 0, ROWS));
        for (int step : new int[] {777, 31_000}) {
          Consumer<TrainingSet.Builder> inSteps =
              builder ->
                  IntStream.iterate(0, from -> from < ROWS, from -> from + step)
                      .forEach(from -> add(builder, isSparse, from, Math.min(ROWS, from + step)));
          assertEquals(whole, fit(context, isSparse, asFloats, inSteps), form + ", " + step);
        }
      }
    }
  }

  @OnBothBackEnds
  void aBadRowLateInALongBatchLeavesTheBuilderAsItWas(Backend backend) {
    try (ComputeContext context = Checks.on(backend).threads(4).build()) {
      for (boolean isSparse : new boolean[] {false, true}) {
        Consumer<TrainingSet.Builder> withRefusals =
            builder -> {
              add(builder, isSparse, 0, 5000);
              for (int row : new int[] {5001, 35_000, 70_000, ROWS - 1}) {
                refuse(
                    builder, isSparse, values, row * WIDTH + 3, " of row " + (row - 5000) + " is");
                refuse(builder, isSparse, labels, row, "label of row " + (row - 5000) + " is");
              }
              add(builder, isSparse, 5000, ROWS);
            };
        assertEquals(
            fit(context, isSparse, false, builder -> add(builder, isSparse, 0, ROWS)),
            fit(context, isSparse, false, withRefusals));
      }
    }
  }

  private void refuse(
      TrainingSet.Builder builder, boolean isSparse, double[] array, int index, String cause) {
    double good = array[index];
    array[index] = Double.NaN;
    String message =
        assertThrows(IllegalArgumentException.class, () -> add(builder, isSparse, 5000, ROWS))
            .getMessage();
    assertTrue(message.contains(cause), message);
    array[index] = good;
  }

  private void add(TrainingSet.Builder builder, boolean isSparse, int from, int to) {
    double[] own = Arrays.copyOfRange(values, from * WIDTH, to * WIDTH);
    double[] ownLabels = Arrays.copyOfRange(labels, from, to);
    double[] ownWeights = Arrays.copyOfRange(weights, from, to);
    if (isSparse) {
      int[] pointers = IntStream.rangeClosed(0, to - from).map(row -> row * WIDTH).toArray();
      int[] ownColumns = Arrays.copyOfRange(columns, from * WIDTH, to * WIDTH);
      builder.addSparse(pointers, ownColumns, own, ownLabels, ownWeights);
    } else {
      builder.add(own, ownLabels, ownWeights);
    }
  }

  private static LinearModel fit(
      ComputeContext context,
      boolean isSparse,
      boolean asFloats,
      Consumer<TrainingSet.Builder> fill) {
    TrainingSet.Builder builder = TrainingSet.builder(context, isSparse ? SPARSE_WIDTH : WIDTH);
    fill.accept(asFloats ? builder.storeAsFloats() : builder);
    try (TrainingSet set = builder.build()) {
      assertEquals(ROWS, set.numRows());
      return new LinearTrainer().withRegParam(0.1).fit(set);
    }
  }
}
