import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Transpose;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Properties;
import java.util.SplittableRandom;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/**
 * Scores real rows, trains on them, multiplies two large matrices, and checks every result.
 *
 * <p>{@code java -cp build/firesteel.jar examples/Demo.java [DATA_FOLDER [MATRIX_SIZE]]}
 */
public final class Demo {
  private Demo() {}

  public static void main(String[] args) throws IOException {
    System.out.println(ComputeContext.shared().describe());
    scoreAndTrain(Path.of(args.length > 0 ? args[0] : "tests/data"));
    multiply(args.length > 1 ? Integer.parseInt(args[1]) : 4096);
  }

  private static void scoreAndTrain(Path folder) throws IOException {
    Properties model = new Properties();
    try (Reader reader =
        Files.newBufferedReader(folder.resolve("breast_cancer_model.properties"))) {
      model.load(reader);
    }
    double[] weights = numbers(model.getProperty("coefficients"));
    double intercept = Double.parseDouble(model.getProperty("intercept"));
    // Each line is a label, a weight that is not needed here, and the features.
    double[][] lines =
        Files.readAllLines(folder.resolve("breast_cancer.csv")).stream()
            .skip(1)
            .map(Demo::numbers)
            .toArray(double[][]::new);
    double[] rows =
        Arrays.stream(lines).flatMapToDouble(line -> Arrays.stream(line).skip(2)).toArray();

    LogisticRegressionNative scorer = new LogisticRegressionNative();
    long start = System.nanoTime();
    double[] probabilities = scorer.predictPoints(rows, weights, intercept);
    double millis = (System.nanoTime() - start) / 1e6;

    double[] sparks = numbers(model.getProperty("probabilities"));
    int right = 0;
    for (int row = 0; row < lines.length; row++) {
      double margin = intercept + dot(rows, row, weights);
      check("a probability", probabilities[row], 1 / (1 + Math.exp(-margin)), 1e-12);
      if (row < sparks.length) {
        check("a probability beside Spark's", probabilities[row], sparks[row], 1e-12);
      }
      right += Math.round(probabilities[row]) == lines[row][0] ? 1 : 0;
    }
    System.out.printf(
        "Scored %d breast-cancer rows in %.2f ms; %d match their label. Checked against Java and"
            + " Spark.%n",
        lines.length, millis, right);
    train(rows, Arrays.stream(lines).mapToDouble(line -> line[0]).toArray(), probabilities);
  }

  private static void train(double[] rows, double[] labels, double[] sparks) {
    long start = System.nanoTime();
    LogisticModel model;
    try (TrainingSet set =
        TrainingSet.builder(ComputeContext.shared(), rows.length / labels.length)
            .add(rows, labels)
            .build()) {
      model = new LogisticTrainer().withRegParam(0.01).fit(set);
    }
    double millis = (System.nanoTime() - start) / 1e6;

    double[] probabilities = model.probabilities(rows);
    for (int row = 0; row < labels.length; row++) {
      check("a trained probability", probabilities[2 * row + 1], sparks[row], 1e-4);
    }
    System.out.printf(
        "Trained on them in %.1f ms and %d iterations. Checked against Spark's model.%n",
        millis, model.objectiveHistory().length - 1);
  }

  private static void multiply(int n) {
    SplittableRandom random = new SplittableRandom(1);
    double[] a = random.doubles(n * n, -1, 1).toArray();
    double[] b = random.doubles(n * n, -1, 1).toArray();
    double[] c = new double[n * n];

    ComputeContext context = ComputeContext.shared();
    Blas blas = context.blas();
    for (String call : new String[] {"First call, with start-up", "Second call"}) {
      long cpuCalls = context.stats().cpuCalls();
      long start = System.nanoTime();
      blas.gemm(
          Layout.ROW_MAJOR, Transpose.NO, Transpose.NO, n, n, n, 1, a, 0, n, b, 0, n, 0, c, 0, n);
      double millis = (System.nanoTime() - start) / 1e6;
      String device = context.stats().cpuCalls() > cpuCalls ? "CPU" : "GPU";
      System.out.printf(
          "%s: multiplied two %d x %d matrices on the %s in %.1f ms (%.0f GFLOP/s).%n",
          call, n, n, device, millis, 2e-6 * n * n * n / millis);
    }

    // C r = A (B r) for a random r tests every element of C, at the cost of three passes.
    double[] r = random.doubles(n, -1, 1).toArray();
    double[] br = new double[n];
    Arrays.setAll(br, row -> dot(b, row, r));
    for (int row = 0; row < n; row++) {
      check("a row of the product", dot(c, row, r), dot(a, row, br), 1e-13 * n);
    }
    System.out.println("Checked the product against Java.");
  }

  private static double dot(double[] rowMajor, int row, double[] vector) {
    double sum = 0;
    for (int col = 0; col < vector.length; col++) {
      sum += rowMajor[row * vector.length + col] * vector[col];
    }
    return sum;
  }

  private static void check(String what, double actual, double expected, double tolerance) {
    if (!(Math.abs(actual - expected) <= tolerance)) {
      throw new AssertionError(what + " is " + actual + ", not " + expected);
    }
  }

  private static double[] numbers(String line) {
    return Arrays.stream(line.split(",")).mapToDouble(Double::parseDouble).toArray();
  }
}
