package dev.firesteel.tests.ml;

import static dev.firesteel.tests.ml.Precise.DIGITS;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.PcaModel;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.math.BigDecimal;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.junit.jupiter.api.function.Executable;

/** Every estimator on {@link HardData}, dense, mixed and sparse, against far higher precision. */
class HardDataTest {
  private static final int CASES = Integer.getInteger("hard.cases", 100);
  private static final long FIRST_SEED = Long.getLong("hard.seed", 0);

  /** Rows, and what must hold of the fits to each form of them. */
  interface Property extends Consumer<TrainingSet> {
    Table table();
  }

  @OnBothBackEnds
  void leastSquares(Backend backend) {
    check(backend, HardLeastSquares::new);
  }

  @OnBothBackEnds
  void logisticRegression(Backend backend) {
    check(backend, HardLogistic::new);
  }

  @OnBothBackEnds
  void boundedLogisticRegression(Backend backend) {
    check(backend, HardMargins.Bounded::new);
  }

  @OnBothBackEnds
  void supportVectors(Backend backend) {
    check(backend, HardMargins.Hinge::new);
  }

  @OnBothBackEnds
  void huberRegression(Backend backend) {
    check(backend, HardMargins.Huber::new);
  }

  @OnBothBackEnds
  void generalizedLinearModels(Backend backend) {
    check(backend, HardGlm::new);
  }

  @OnBothBackEnds
  void clusters(Backend backend) {
    check(backend, HardClusters::new);
  }

  @OnBothBackEnds
  void regressionTrees(Backend backend) {
    check(backend, HardTrees::new);
  }

  @OnBothBackEnds
  void principalComponents(Backend backend) {
    check(backend, Components::new);
  }

  private static void check(Backend backend, Function<HardData, Property> propertyOf) {
    // The low limit cuts the longer tables into several chunks.
    try (ComputeContext roomy = Checks.on(backend).build();
        ComputeContext cramped = Checks.on(backend).deviceMemoryLimit(1 << 19).build()) {
      assertAll(
          LongStream.range(FIRST_SEED, FIRST_SEED + CASES)
              .<Executable>mapToObj(
                  seed -> () -> check(seed % 20 == 0 ? cramped : roomy, seed, propertyOf)));
    }
  }

  private static void check(ComputeContext context, long seed, Function<HardData, Property> of) {
    HardData data = new HardData(seed);
    Property property = of.apply(data);
    property
        .table()
        .forEachKind(
            context,
            set -> {
              try {
                property.accept(set);
              } catch (IllegalArgumentException refusal) {
                String message = refusal.getMessage();
                assertTrue(
                    data.isExtreme
                        && message.matches(".*(feature|centre|labels).*(over|under)flow.*"),
                    data + ": " + message);
              } catch (AssertionError wrong) {
                throw new AssertionError(data + ": " + wrong.getMessage(), wrong);
              }
            });
  }

  /** The components are orthonormal eigenvectors of the covariance over its trace. */
  private static final class Components implements Property {
    private final HardData data;
    private final Precise exact;
    private final double[][] shares;

    Components(HardData data) {
      this.data = data;
      exact = new Precise(data.rows, data.weights);
      BigDecimal trace = Precise.sum(data.width(), at -> exact.covariance(at, at));
      shares = new double[data.width()][data.width()];
      for (int row = 0; row < shares.length; row++) {
        for (int column = 0; column < shares.length; column++) {
          shares[row][column] = Precise.ratio(exact.covariance(row, column), trace);
        }
      }
    }

    @Override
    public Table table() {
      return new Table(data.rows, new double[data.rows.length], data.weights);
    }

    @Override
    public void accept(TrainingSet set) {
      PcaModel model = new PcaTrainer().withK(shares.length).fit(set);
      double[][] components = Naive.split(model.components(), shares.length);
      for (int at = 0; at < shares.length; at++) {
        double[] image = new double[shares.length];
        double[] multiple = new double[shares.length];
        for (int other = 0; other < shares.length; other++) {
          image[other] = Naive.dot(shares[other], components[at]);
          multiple[other] = model.explainedVariance()[at] * components[at][other];
          assertEquals(at == other ? 1 : 0, Naive.dot(components[at], components[other]), 1e-12);
        }
        assertArrayEquals(image, multiple, 1e-12, "component " + at);
        double mean = exact.means[at].doubleValue();
        double spread = exact.deviation(at).multiply(Precise.of(1e-12), DIGITS).doubleValue();
        assertEquals(mean, model.means()[at], Math.ulp(mean) + spread, "mean " + at);
      }
    }
  }
}
