package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertClose;
import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.PcaModel;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Principal components against Spark's answers, and against their definition. */
class PcaTrainerTest {
  @OnBothBackEnds
  void findsSparksComponents(Backend backend) throws IOException {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (Case problem : Case.load("pca")) {
        int k = (int) problem.numbers("k")[0];
        Table first = problem.table.slice(0, 20);
        double[] projected = Arrays.stream(problem.numbers("projected")).map(Math::abs).toArray();
        problem.table.forEachKind(
            context,
            set -> {
              PcaModel model = new PcaTrainer().withK(k).fit(set);
              problem.assertComponents(model.components(), model.explainedVariance());
              double[] scores = model.transform(first.rowMajor());
              assertClose(projected, Arrays.stream(scores).map(Math::abs).toArray(), 1e-8, problem);
              assertClose(
                  scores,
                  model.transform(first.pointers(), first.columns(), first.nonZeros()),
                  1e-14,
                  problem);
            });
      }
    }
  }

  @OnBothBackEnds
  void anOffsetOf1e8CostsNoPrecision(Backend backend) throws IOException {
    // Whole numbers, so that adding the offset rounds nothing away. Many of them are zeros.
    Case digits = Case.load("pca").get(2);
    try (ComputeContext context = Checks.on(backend).build()) {
      digits
          .table
          .offset(42, 1e8)
          .forEachKind(
              context,
              set -> {
                PcaModel model = new PcaTrainer().withK(8).fit(set);
                digits.assertComponents(model.components(), model.explainedVariance());
                assertClose(
                    digits.numbers("explainedVariance"), model.explainedVariance(), 1e-13, set);
              });
    }
  }

  @OnBothBackEnds
  void componentsAreEigenvectorsAtEverySizeAtWhichTheKernelsChange(Backend backend) {
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int width : new int[] {1, 3, 32, 33, 64, 65, 200, 256, 700}) {
        int count = (backend == Backend.GPU ? 2_000_000 : 300_000) / Math.max(width, 20) + 3;
        Table table = Table.random(width, count, width, 2, width % 2 == 0 ? 0.1 : 0.6);
        PcaTrainer trainer = new PcaTrainer().withK(Math.min(width, 4));
        table.forEachKind(
            context,
            set -> {
              PcaModel model = trainer.fit(set);
              assertEigenvectors(table, model, 1e-11);
              assertEquals(model, trainer.fit(set));
            });
        try (TrainingSet set =
            table.toSet(TrainingSet.builder(context, width).storeAsFloats(), count / 2)) {
          assertEigenvectors(table.rounded(), trainer.fit(set), 1e-11);
        }
      }
    }
  }

  private static void assertEigenvectors(Table table, PcaModel model, double share) {
    double[][] rows = Naive.centred(table);
    double total =
        IntStream.range(0, rows.length)
            .mapToDouble(row -> table.weights[row] * Naive.dot(rows[row], rows[row]))
            .sum();
    double[][] components = Naive.split(model.components(), table.width());
    for (int at = 0; at < components.length; at++) {
      double value = model.explainedVariance()[at] * total;
      assertClose(
          Arrays.stream(components[at]).map(part -> part * value).toArray(),
          Naive.scatterTimes(rows, table.weights, components[at]),
          share,
          model);
      assertEquals(1, Naive.dot(components[at], components[at]), 1e-12);
      assertTrue(
          Arrays.stream(components[at]).max().orElseThrow()
              >= -Arrays.stream(components[at]).min().orElseThrow());
    }
    assertEquals(table.rows[0][0] - rows[0][0], model.means()[0], 1e-12);
  }

  @OnBothBackEnds
  void aCovarianceBeyondTheLimitIsRefusedAndTheSetStaysUsable(Backend backend) {
    try (ComputeContext context = Checks.on(backend).hostMemoryLimit(64 << 20).build();
        TrainingSet set = Table.random(1, 20, 3000, 2, 0.1).toSet(context, true)) {
      assertContains(
          assertThrows(MemoryExhaustedException.class, () -> new PcaTrainer().fit(set))
              .getMessage(),
          "3000 x 3000",
          "hostMemoryLimit");
      assertEquals(2, new KMeansTrainer().fit(set).numClusters());
    }
  }

  @Test
  void rowsThatFillTheHostLimitLeaveRoomToFactor() {
    Table table = Table.random(1, 60, 40, 2, 1).forRegression();
    try (ComputeContext context = Checks.on(Backend.CPU).hostMemoryLimit(1 << 20).build()) {
      List<TrainingSet> sets = new ArrayList<>();
      assertThrows(
          MemoryExhaustedException.class,
          () -> Stream.generate(() -> table.toSet(context, false)).limit(1000).forEach(sets::add));
      assertEigenvectors(table, new PcaTrainer().fit(sets.get(0)), 1e-11);
      assertEquals(40, new LinearTrainer().withRegParam(1).fit(sets.get(0)).numFeatures());
      sets.forEach(TrainingSet::close);
    }
  }

  @Test
  void constantRowsExplainNothingAndBadInputIsRefused() {
    assertArrayEquals(new double[2], fit(2, 0.1, 7, 0.1, 7, 0.1, 7).explainedVariance());
    assertRefused("k is 0", () -> fit(0));
    assertRefused("k is 3, but there are 2 features", () -> fit(3, 1, 2, 3, 4));
    assertRefused("there is 1 row", () -> fit(1, 1, 2));
    assertRefused("there are no rows", () -> fit(1));
    assertRefused("rowMajorRows has length 3", () -> fit(1, 1, 2, 3));
    assertRefused("feature 1 is too large", () -> fit(1, 1, 1e200, 3, 4));
  }

  private static PcaModel fit(int k, double... rows) {
    try (TrainingSet set = TrainingSet.builder(ComputeContext.shared(), 2).add(rows).build()) {
      return new PcaTrainer().withK(k).fit(set);
    }
  }
}
