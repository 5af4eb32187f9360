package dev.firesteel.tests.ml;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Fits reach their optimum where that is hard, and say so only if they do. */
class ConvergenceTest {
  private static final String[] SOLVERS = {"normal", "l-bfgs"};

  private static Table polynomial(double[] points, int degree, DoubleUnaryOperator label) {
    double[][] rows = new double[points.length][degree];
    for (int row = 0; row < rows.length; row++) {
      double x = points[row];
      Arrays.setAll(rows[row], power -> Math.pow(x, power + 1));
    }
    return new Table(rows, Arrays.stream(points).map(label).toArray(), Naive.ones(rows.length));
  }

  /** NIST's Wampler1, whose coefficients are all 1. The wide form is beyond the covariance. */
  @OnBothBackEnds
  void aQuinticIsRecovered(Backend backend) {
    double[] points = IntStream.rangeClosed(0, 20).asDoubleStream().toArray();
    Table table = polynomial(points, 5, x -> 1 + x * (1 + x * (1 + x * (1 + x * (1 + x)))));
    try (ComputeContext context = Checks.on(backend).build()) {
      for (String solver : SOLVERS) {
        for (int width : new int[] {5, 600}) {
          LinearTrainer trainer = new LinearTrainer().withSolver(solver).withTol(0);
          table
              .map(row -> Arrays.copyOf(row, width))
              .forEachKind(
                  context,
                  set -> {
                    LinearModel model = trainer.withMaxIter(10_000).fit(set);
                    String what = solver + " on " + width;
                    assertEquals(1, model.intercept(), 1e-7, what);
                    assertArrayEquals(
                        Naive.ones(5), Arrays.copyOf(model.coefficients(), 5), 1e-7, what);
                    assertTrue(model.converged(), what);
                  });
        }
      }
    }
  }

  @OnBothBackEnds
  void filipHasNistsCertifiedCoefficients(Backend backend) {
    Table table = filip();
    try (ComputeContext context = Checks.on(backend).build()) {
      for (String solver : SOLVERS) {
        table.forEachKind(
            context,
            set -> {
              LinearModel model = new LinearTrainer().withSolver(solver).fit(set);
              assertEquals(1, model.intercept() / -1467.48961422980, 1e-6, solver);
              assertEquals(1, model.coefficients()[0] / -2772.17959193342, 1e-6, solver);
              assertEquals(1, model.coefficients()[9] / -0.402962525080404e-4, 1e-6, solver);
              assertTrue(model.converged(), solver);
            });
      }
    }
  }

  /** The higher degrees are beyond doubles. */
  @OnBothBackEnds
  void aPolynomialOfHighDegreeIsRightOrSaysThatItIsNot(Backend backend) {
    Random random = new Random(3);
    double[] points = random.doubles(82, -9, -3).toArray();
    try (ComputeContext context = Checks.on(backend).build()) {
      for (int degree = 6; degree <= 20; degree++) {
        Table table =
            polynomial(points, degree, x -> Math.tanh(x + 6) + random.nextGaussian() / 30);
        double[] optimum = exactCoefficients(table);
        boolean isWithinReach = degree <= 10;
        for (String solver : SOLVERS) {
          String what = solver + " at degree " + degree;
          table.forEachKind(
              context,
              set -> {
                LinearModel model =
                    new LinearTrainer().withSolver(solver).withTol(0).withMaxIter(1000).fit(set);
                assertTrue(model.converged() || !isWithinReach, what);
                for (int at = 0; at < optimum.length && model.converged(); at++) {
                  assertEquals(1, model.coefficients()[at] / optimum[at], 1e-5, what);
                }
              });
        }
      }
    }
  }

  /**
   * Each of three categorical features has a column for every level, and two are unevenly spread.
   */
  @OnBothBackEnds
  void featuresThatDependOnEachOtherExactlyAreNoObstacle(Backend backend) {
    Random random = new Random(5);
    Table table =
        Table.random(5, 4000, 62, 2, 0)
            .map(
                row -> {
                  row[random.nextInt(3)] = 1;
                  row[3 + (int) (17 * Math.pow(random.nextDouble(), 3))] = 1;
                  row[20 + (int) (40 * Math.pow(random.nextDouble(), 2))] = 1;
                  row[60] = random.nextGaussian();
                  row[61] = row[60] / 3 + row[0];
                  return row;
                })
            .forRegression();
    try (ComputeContext context = Checks.on(backend).build()) {
      for (String solver : SOLVERS) {
        table.forEachKind(
            context,
            set -> {
              LinearModel model = new LinearTrainer().withSolver(solver).fit(set);
              assertTrue(model.converged(), solver);
              assertTrue(Arrays.stream(model.coefficients()).allMatch(it -> Math.abs(it) < 3));
            });
      }
    }
  }

  private static double[] exactCoefficients(Table table) {
    return Arrays.stream(new HardLeastSquares(table).optimum)
        .mapToDouble(BigDecimal::doubleValue)
        .toArray();
  }

  @Test
  void aFitThatMaxIterCutsShortSaysSo() {
    Table table = Table.load("breast_cancer.csv", true);
    try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
      LogisticTrainer logistic = new LogisticTrainer().withRegParam(0.01);
      LinearTrainer linear = new LinearTrainer().withSolver("l-bfgs").withRegParam(0.01);
      LinearTrainer lasso = new LinearTrainer().withRegParam(0.01).withElasticNetParam(1);
      KMeansTrainer clusters = new KMeansTrainer().withK(8);
      for (int most : new int[] {0, 2, 1000}) {
        assertEquals(most > 2, logistic.withMaxIter(most).fit(set).converged());
        assertEquals(most > 2, linear.withMaxIter(most).fit(set).converged());
        assertEquals(most > 2, lasso.withMaxIter(most).fit(set).converged());
        assertEquals(most > 2, clusters.withMaxIter(most).fit(set).converged());
      }
      assertTrue(new LinearTrainer().withMaxIter(0).fit(set).converged());
    }
    assertFalse(LinearModel.of(new double[1], 0).converged());
  }

  @Test
  void aCopyOfAFeatureInFloatsGetsNoHugeCoefficient() {
    for (int seed = 0; seed < 8; seed++) {
      Table table =
          Table.random(seed, 1000, 6, 2 + seed % 2, 1)
              .map(
                  row -> {
                    row[1] = (float) row[0];
                    return row;
                  });
      try (TrainingSet set = table.toSet(ComputeContext.shared(), false)) {
        double[] found = new LogisticTrainer().fit(set).coefficients();
        assertEquals(found[0], found[1], 0.01, "seed " + seed);
        found = new LinearTrainer().withSolver("l-bfgs").fit(set).coefficients();
        assertEquals(found[0], found[1], 0.01, "least squares, seed " + seed);
      }
    }
  }

  /** Beyond 512 features only the rows are iterated on. */
  @Test
  void aWideFitSaysWhetherItConverged() {
    LinearTrainer trainer = new LinearTrainer().withSolver("l-bfgs").withMaxIter(10_000);
    Table text = Table.random(7, 1000, 700, 2, 0.02).forRegression();
    try (TrainingSet set = text.toSet(ComputeContext.shared(), true)) {
      assertTrue(trainer.withRegParam(0.01).fit(set).converged());
      assertTrue(trainer.withRegParam(0.001).withElasticNetParam(1).fit(set).converged());
    }
    Table filip = filip().map(row -> Arrays.copyOf(row, 513));
    try (TrainingSet set = filip.toSet(ComputeContext.shared(), true)) {
      for (double tol : new double[] {0, 1e-6}) {
        LinearModel model = trainer.withTol(tol).fit(set);
        assertTrue(!model.converged() || Math.abs(model.intercept() + 1467.49) < 0.01);
      }
    }
  }

  private static Table filip() {
    Table filip = Table.load("filip.csv", false);
    return new Table(polynomial(filip.rowMajor(), 10, x -> 0).rows, filip.labels, filip.weights);
  }

  /** The intercept carries the error of this feature's coefficient 300 times over. */
  @Test
  void aSmallVarianceBesideALargeMeanCostsTheInterceptsNothing() {
    Table table = Table.random(2, 3000, 4, 3, 1);
    double deviation = table.deviations()[3];
    try (TrainingSet plain = table.toSet(ComputeContext.shared(), false);
        TrainingSet far = table.offset(3, 300 * deviation).toSet(ComputeContext.shared(), false)) {
      LogisticModel exact = new LogisticTrainer().withTol(0).withMaxIter(1000).fit(plain);
      double[] expected = exact.intercepts();
      Arrays.setAll(
          expected, set -> expected[set] - 300 * deviation * exact.coefficients()[4 * set + 3]);
      Checks.assertClose(expected, new LogisticTrainer().fit(far).intercepts(), 1e-6, "intercepts");
    }
  }

  /** The weights of a class move only the intercept, once it is rare enough. */
  @Test
  void aClassOfLittleWeightIsStillLearnt() {
    Table table = Table.random(4, 500, 3, 2, 1).unweighted();
    double[][] found = new double[2][];
    for (int at = 0; at < 2; at++) {
      double light = at == 0 ? 1e-10 : 1e-30;
      double[] weights = Arrays.stream(table.labels).map(label -> label == 1 ? light : 1).toArray();
      try (TrainingSet set =
          new Table(table.rows, table.labels, weights).toSet(ComputeContext.shared(), false)) {
        LogisticModel model = new LogisticTrainer().fit(set);
        assertTrue(model.converged() && model.coefficients()[0] != 0);
        found[at] = model.coefficients();
      }
    }
    Checks.assertClose(found[0], found[1], 1e-6, "coefficients");
  }
}
