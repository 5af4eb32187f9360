package dev.firesteel.tests;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The exact optima, from dense, sparse and mixed rows. */
class LogisticCasesTest {
  private static final String CASES = "dev.firesteel.tests.LogisticCase#unbounded";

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
    Table table = problem.table;
    int count = table.rows.length;
    // Sparse rows cannot be centred, which costs an offset of 1e8 the precision that is asked.
    boolean hasOffset = problem.toString().equals("bin_offset");
    try (ComputeContext context = ComputeContext.builder().backend(backend).build()) {
      for (int denseRows : hasOffset ? new int[] {count} : new int[] {count, count / 3, 0}) {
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
