package dev.firesteel.tests.robustness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.SymmetricEigen;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Window;
import dev.firesteel.tests.support.Checks;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** For a child JVM: makes calls with as little stack left as the JVM allows. */
final class StackEnd {
  private static final int SIDE = 200;
  private static final double[] VALUES = new Random(1).doubles(2 * SIDE * SIDE).toArray();
  private static final double[] LABELS =
      IntStream.range(0, 2 * SIDE).mapToDouble(i -> i % 2).toArray();

  private StackEnd() {}

  public static void main(String[] args) throws Exception {
    // This loads the library, too.
    ComputeContext context = descend(ComputeContext::shared);
    TrainingSet set = rows(context);
    ResidentMatrix tall = context.matrix(2 * SIDE, SIDE, VALUES);
    ResidentMatrix square = tall.gram();
    tall.close();
    long held = Checks.resident(context);
    for (Supplier<Object> call : calls(context, set, square)) {
      // First with room, since the JVM gives up on a class whose initializer overflows.
      Object expected = call.get();
      assertEquals(expected, descend(call));
      assertEquals(held, Checks.resident(context));
    }
    Blas blas = context.blas();
    assertThrows(
        IllegalArgumentException.class,
        () -> descend(() -> blas.dot(4, new double[3], 0, 1, VALUES, 0, 1)));

    // A close that overflows can be tried again.
    descend(() -> close(set));
    descend(() -> close(square));
    assertEquals(0, Checks.resident(context));
    System.out.println("survived");
  }

  /** Each result is rounded, since a GPU's may vary in its last bits. */
  private static List<Supplier<Object>> calls(
      ComputeContext context, TrainingSet set, ResidentMatrix square) {
    LogisticTrainer logistic = new LogisticTrainer().withMaxIter(2);
    return List.of(
        () -> (float) context.blas().multiply(2 * SIDE, 2 * SIDE, SIDE, VALUES, VALUES)[7],
        () -> (float) new PcaTrainer().fit(set).explainedVariance()[0],
        () -> (float) new LinearTrainer().fit(set).intercept(),
        () -> (float) new KMeansTrainer().withMaxIter(2).fit(set).trainingCost(),
        () -> {
          float[] inner = new float[1];
          logistic.withProgressListener((step, loss) -> inner[0] = largestEigen(square)).fit(set);
          return inner[0];
        },
        () -> largestEigen(square),
        () -> {
          try (ResidentMatrix solution = square.cholesky();
              ResidentSparseMatrix sparse = solution.toSparse();
              ResidentMatrix product = sparse.multiply(square);
              ResidentMatrix floats = product.copy(Precision.F32)) {
            return (float) floats.normMax();
          }
        },
        () -> close(rows(context)),
        () -> close(ComputeContext.builder().threads(1).build()),
        () -> {
          Convolution layer = new Convolution(new ImageShape(2, 10, 10), 1, Window.of(10, 10));
          try (ResidentMatrix filter = square.rowRange(0, 1);
              ResidentMatrix outputs = layer.forward(square, filter)) {
            return (float) outputs.max();
          }
        },
        () -> new LogisticRegressionNative().predictPoint(LABELS, LABELS, -SIDE));
  }

  private static TrainingSet rows(ComputeContext context) {
    try (TrainingSet.Builder builder = TrainingSet.builder(context, SIDE)) {
      return builder.add(VALUES, LABELS).build();
    }
  }

  private static float largestEigen(ResidentMatrix square) {
    try (SymmetricEigen eigen = square.symmetricEigen()) {
      return (float) eigen.values().max();
    }
  }

  private static Object close(AutoCloseable resource) {
    try {
      resource.close();
      return "closed";
    } catch (Exception e) {
      throw new AssertionError(e);
    }
  }

  /** Tries the call on each level on the way back up, until it has enough stack. */
  private static <T> T descend(Supplier<T> call) {
    try {
      return descend(call);
    } catch (StackOverflowError e) {
      return call.get();
    }
  }
}
