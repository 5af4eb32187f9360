package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertClose;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.ml.GlmModel;
import dev.firesteel.ml.GlmTrainer;
import dev.firesteel.ml.KMeansModel;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LinearSvcTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.PcaModel;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.NeedsGpu;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Rows in which few of the declared columns occur, against dense rows of only those columns. */
class WideRowsTest {
  private static final int COLUMNS = 24;
  private static final Table TABLE = Table.random(7, 600, COLUMNS, 2, 0.4);
  private static final LogisticTrainer LOGISTIC =
      new LogisticTrainer().withRegParam(0.01).withTol(1e-10).withMaxIter(500);
  private static final LinearTrainer LINEAR =
      new LinearTrainer().withRegParam(0.01).withTol(1e-10).withMaxIter(500);

  /** Where a column lies in a width. */
  private static int hashed(int column, int width) {
    return column * (width / COLUMNS) + 3;
  }

  private static int[] columns(Table table, int width) {
    return Arrays.stream(table.columns()).map(column -> hashed(column, width)).toArray();
  }

  private static TrainingSet wide(ComputeContext context, Table table, int width) {
    return TrainingSet.builder(context, width)
        .addSparse(
            table.pointers(), columns(table, width), table.nonZeros(), table.labels, table.weights)
        .build();
  }

  /** Spreads rows of numbers over a width, with one value in all the other columns. */
  private static double[] widened(double[] narrow, int width, double elsewhere) {
    double[] wide = new double[narrow.length / COLUMNS * width];
    Arrays.fill(wide, elsewhere);
    for (int at = 0; at < narrow.length; at++) {
      wide[at / COLUMNS * width + hashed(at % COLUMNS, width)] = narrow[at];
    }
    return wide;
  }

  private static ComputeContext tight(Backend backend) {
    // A single vector of the widest rows here would take half of this.
    return Checks.on(backend).hostMemoryLimit(16 << 20).build();
  }

  @OnBothBackEnds
  void everyEstimatorFindsTheModelOfTheColumnsThatOccur(Backend backend) {
    int width = 1 << 20;
    List<Function<TrainingSet, double[]>> fits =
        List.of(
            set -> LOGISTIC.fit(set).coefficients(),
            set -> LOGISTIC.withFitIntercept(false).fit(set).coefficients(),
            set ->
                LOGISTIC.withFamily("multinomial").withElasticNetParam(0.5).fit(set).coefficients(),
            set -> LINEAR.fit(set).coefficients(),
            set -> LINEAR.withLoss("huber").fit(set).coefficients(),
            set -> new LinearSvcTrainer().withRegParam(0.1).withTol(1e-9).fit(set).coefficients(),
            set -> new KMeansTrainer().withK(3).withSeed(1).fit(set).clusterCenters(),
            set -> new PcaTrainer().withK(2).fit(set).components());
    try (ComputeContext context = tight(backend)) {
      TrainingSet dense = TABLE.toSet(context, false);
      TrainingSet wide = wide(context, TABLE, width);
      for (Function<TrainingSet, double[]> fit : fits) {
        assertClose(widened(fit.apply(dense), width, 0), fit.apply(wide), 1e-4, fits.indexOf(fit));
      }
    }
  }

  @OnBothBackEnds
  void absentColumnsCountWhereAModelDescribesEveryColumn(Backend backend) {
    int width = 600;
    try (ComputeContext context = Checks.on(backend).build()) {
      TrainingSet wide = wide(context, TABLE, width);
      TrainingSet declared = TABLE.map(row -> widened(row, width, 0)).toSet(context, false);
      GlmTrainer glm = new GlmTrainer().withFamily("binomial").withRegParam(0.01);
      GlmModel expected = glm.fit(declared);
      GlmModel model = glm.fit(wide);
      assertClose(expected.coefficients(), model.coefficients(), 1e-7, "coefficients");
      assertEquals(expected.degreesOfFreedom(), model.degreesOfFreedom());
      assertEquals(expected.aic(), model.aic(), 1e-6);

      PcaModel pca = new PcaTrainer().withK(COLUMNS + 5).fit(wide);
      double[] components = pca.components();
      for (int first = 0; first < pca.numComponents(); first++) {
        for (int second = 0; second <= first; second++) {
          double product = 0;
          for (int at = 0; at < width; at++) {
            product += components[first * width + at] * components[second * width + at];
          }
          assertEquals(first == second ? 1 : 0, product, 1e-9);
        }
      }
    }
  }

  @OnBothBackEnds
  void startsAndBoundsMayUseColumnsThatNeverOccur(Backend backend) {
    int width = 5000;
    try (ComputeContext context = Checks.on(backend).build()) {
      TrainingSet wide = wide(context, TABLE, width);
      TrainingSet declared = TABLE.map(row -> widened(row, width, 0)).toSet(context, false);
      double[] start = new Random(1).doubles(width).toArray();
      double[] least = Arrays.stream(start).map(bound -> bound - 0.7).toArray();
      LogisticTrainer bounded =
          LOGISTIC
              .withInitialModel(LogisticModel.of(start, 0))
              .withLowerBoundsOnCoefficients(least);
      assertClose(
          bounded.fit(declared).coefficients(), bounded.fit(wide).coefficients(), 1e-6, "bounds");

      // The last centre is so far off, in absent columns, that it never gets a row.
      double[] centres = widened(TABLE.slice(0, 3).rowMajor(), width, 1e-3);
      Arrays.fill(centres, 3 * width - 50, 3 * width, 1e3);
      for (String measure : List.of("euclidean", "cosine")) {
        KMeansTrainer kmeans =
            new KMeansTrainer().withK(3).withInitialCenters(centres).withDistanceMeasure(measure);
        assertClose(
            kmeans.fit(declared).clusterCenters(),
            kmeans.fit(wide).clusterCenters(),
            1e-12,
            measure);
      }
    }
  }

  @OnBothBackEnds
  void rowsOfWeight0ArePredictedByColumnsThatOnlyTheyHave(Backend backend) {
    int width = 5000;
    Table table = TABLE.map(double[]::clone);
    for (int row = 0; row < table.rows.length; row++) {
      table.rows[row][5] = table.weights[row] == 0 ? 9 : 0;
    }
    double[] numbers = new Random(2).doubles(3 * width, -0.1, 0.1).toArray();
    LogisticModel logistic = LogisticModel.of(numbers, 0.1, 0.2, 0.3);
    KMeansModel kmeans = KMeansModel.of(numbers, width, "euclidean");
    double[] dense = table.map(row -> widened(row, width, 0)).rowMajor();
    try (ComputeContext context = Checks.on(backend).build()) {
      TrainingSet wide = wide(context, table, width);
      assertClose(logistic.probabilities(dense), logistic.probabilities(wide), 1e-12, "logistic");
      assertArrayEquals(kmeans.predict(dense), kmeans.predict(wide));
    }
  }

  @OnBothBackEnds
  void aDenseRowOfWeight0LeavesTheClustersOfSparseRowsAlone(Backend backend) {
    int width = 64;
    int[] pointers = {0, 1, 2, 3};
    double[] values = {1, 2, 3};
    try (ComputeContext context = Checks.on(backend).build()) {
      TrainingSet set =
          TrainingSet.builder(context, width)
              .addSparse(pointers, new int[] {5, 5, 9}, values, new double[3])
              .add(new Random(1).doubles(width).toArray(), new double[1], new double[1])
              .build();
      KMeansModel model = new KMeansTrainer().withK(2).withInitSteps(8).withSeed(1).fit(set);
      assertEquals(0.5, model.trainingCost(), 1e-12);
    }
  }

  @OnBothBackEnds
  void aRefusalNamesTheUsersColumn(Backend backend) {
    Table table = TABLE.map(double[]::clone);
    Arrays.stream(table.rows).forEach(row -> row[9] *= 1e200);
    try (ComputeContext context = tight(backend)) {
      TrainingSet wide = wide(context, table, 1 << 20);
      assertRefused("feature " + hashed(9, 1 << 20) + " is too large", () -> LOGISTIC.fit(wide));
    }
  }

  /** Dense rows never have their centres in a vector. An offset makes the clusters tight. */
  @OnBothBackEnds
  void longCentresOfSparseRowsAreThoseOfDenseRows(Backend backend) {
    Table loose = Table.random(11, 300, 1500, 2, 0.02);
    // A copy of a row is measured exactly, and an outlier is a cluster by itself.
    loose.rows[8] = loose.rows[1].clone();
    Arrays.setAll(loose.rows[2], column -> 50 * loose.rows[2][column]);
    Table tight = loose.map(double[]::clone);
    Arrays.stream(tight.rows).forEach(row -> row[4] += 1e9);
    try (ComputeContext context = Checks.on(backend).build()) {
      for (Table table : List.of(loose, tight)) {
        KMeansTrainer seeded = new KMeansTrainer().withK(8).withSeed(2).withMaxIter(6);
        KMeansTrainer given = seeded.withInitialCenters(table.slice(0, 8).rowMajor());
        for (KMeansTrainer kmeans : List.of(seeded, given, given.withDistanceMeasure("cosine"))) {
          KMeansModel expected = kmeans.fit(table.toSet(context, false));
          KMeansModel model = kmeans.fit(table.toSet(context, true));
          assertArrayEquals(expected.clusterCenters(), model.clusterCenters(), 1e-6);
          assertEquals(expected.trainingCost(), model.trainingCost(), 1e-9 * model.trainingCost());
        }
      }
    }
  }

  /** So many columns occur that the solver's vectors stay on the GPU. A few are in most rows. */
  @NeedsGpu
  void aSolverOnTheGpuFollowsTheCpusPathAndRepeatsItsBits() {
    int width = 1 << 18;
    int count = 60_000;
    Random random = new Random(3);
    int[] pointers = IntStream.rangeClosed(0, count).map(row -> 30 * row).toArray();
    int[] columns =
        random.doubles(30 * count).mapToInt(it -> (int) Math.pow(50_000, it) * 5).toArray();
    double[] values = random.doubles(30 * count).toArray();
    double[] labels = random.ints(count, 0, 2).asDoubleStream().toArray();
    double[] least = new double[width];
    LogisticTrainer logistic = LOGISTIC.withMaxIter(8);
    LinearTrainer linear = LINEAR.withMaxIter(8);
    List<Function<TrainingSet, double[]>> fits =
        List.of(
            set -> logistic.fit(set).coefficients(),
            set -> logistic.withFitIntercept(false).fit(set).coefficients(),
            set -> logistic.withLowerBoundsOnCoefficients(least).fit(set).coefficients(),
            set -> logistic.withLowerBoundsOnIntercepts(new double[] {1}).fit(set).coefficients(),
            set ->
                logistic
                    .withFamily("multinomial")
                    .withElasticNetParam(0.05)
                    .fit(set)
                    .coefficients(),
            set ->
                logistic.withFamily("multinomial").withFitIntercept(false).fit(set).coefficients(),
            set -> linear.fit(set).coefficients(),
            set -> linear.withElasticNetParam(0.05).fit(set).coefficients(),
            set -> linear.withLoss("huber").fit(set).coefficients(),
            set -> new LinearSvcTrainer().withRegParam(0.1).withMaxIter(8).fit(set).coefficients(),
            set ->
                new KMeansTrainer().withK(5).withSeed(1).withMaxIter(4).fit(set).clusterCenters(),
            set ->
                new KMeansTrainer()
                    .withK(40)
                    .withSeed(1)
                    .withMaxIter(4)
                    .withDistanceMeasure("cosine")
                    .fit(set)
                    .clusterCenters());
    for (double[] weights : Arrays.asList(null, random.doubles(count).toArray())) {
      try (ComputeContext cpu = Checks.on(Backend.CPU).build();
          ComputeContext gpu = Checks.on(Backend.GPU).build()) {
        Function<ComputeContext, TrainingSet> load =
            context -> {
              TrainingSet.Builder builder = TrainingSet.builder(context, width);
              return weights == null
                  ? builder.addSparse(pointers, columns, values, labels).build()
                  : builder.addSparse(pointers, columns, values, labels, weights).build();
            };
        TrainingSet onCpu = load.apply(cpu);
        TrainingSet onGpu = load.apply(gpu);
        for (Function<TrainingSet, double[]> fit : fits) {
          double[] model = fit.apply(onGpu);
          assertTrue(Arrays.stream(model).anyMatch(value -> value != 0));
          assertClose(fit.apply(onCpu), model, 1e-6, fits.indexOf(fit));
          assertArrayEquals(model, fit.apply(onGpu));
        }
      }
    }
  }
}
