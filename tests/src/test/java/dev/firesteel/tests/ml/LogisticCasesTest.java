package dev.firesteel.tests.ml;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import java.util.Arrays;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The exact optima, from dense, sparse and mixed rows. */
class LogisticCasesTest {
  private static final String CASES = "dev.firesteel.tests.ml.LogisticCase#unbounded";

  @ParameterizedTest
  @MethodSource(CASES)
  void theCpuReachesTheOptimum(LogisticCase problem) {
    solve(problem, Backend.CPU);
  }

  @ParameterizedTest
  @MethodSource(CASES)
  @EnabledIf(value = Checks.HAS_GPU, disabledReason = "there is no GPU")
  void theGpuReachesTheOptimum(LogisticCase problem) {
    solve(problem, Backend.GPU);
  }

  private static void solve(LogisticCase problem, Backend backend) {
    LogisticTrainer trainer =
        new LogisticTrainer()
            .withRegParam(problem.regParam)
            .withElasticNetParam(problem.elasticNetParam)
            .withFitIntercept(problem.fitIntercept)
            .withStandardization(problem.standardization)
            .withFamily(problem.family)
            .withTol(LogisticCase.TOL)
            .withMaxIter(LogisticCase.MAX_ITER);
    // The answers are MLlib's, which leaves out a constant feature even with no intercept.
    double[] deviations = problem.table.deviations();
    Table table =
        problem.table.map(
            row -> {
              Arrays.setAll(row, at -> problem.fitIntercept || deviations[at] > 0 ? row[at] : 0);
              return row;
            });
    int count = table.rows.length;
    try (ComputeContext context = ComputeContext.builder().backend(backend).build()) {
      for (int denseRows : new int[] {count, count / 3, 0}) {
        try (TrainingSet set =
            table.toSet(TrainingSet.builder(context, table.width()), denseRows)) {
          LogisticModel model = trainer.fit(set);
          problem.assertSolvedBy(
              model.coefficients(), model.intercepts(), model.objectiveHistory());
        }
      }
    }
  }
}
