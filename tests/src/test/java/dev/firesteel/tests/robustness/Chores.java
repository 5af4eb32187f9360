package dev.firesteel.tests.robustness;

import static dev.firesteel.cuda.ElementType.INT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import dev.firesteel.ComputeContext;
import dev.firesteel.MatrixScope;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.cuda.CudaArray;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.CudaEvent;
import dev.firesteel.cuda.CudaModule;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import dev.firesteel.cuda.Sampler;
import dev.firesteel.cuda.Slice;
import dev.firesteel.cuda.TexelFormat;
import dev.firesteel.ml.AlsModel;
import dev.firesteel.ml.AlsTrainer;
import dev.firesteel.ml.GbtTrainer;
import dev.firesteel.ml.GlmTrainer;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LinearModel;
import dev.firesteel.ml.LinearSvcTrainer;
import dev.firesteel.ml.LinearTrainer;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.NearestNeighbors;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.RandomForestTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.ml.TreeTrainer;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Pooling;
import dev.firesteel.nn.Window;
import dev.firesteel.tests.nn.NaiveLayers;
import dev.firesteel.tests.support.Plain;
import dev.firesteel.tests.support.Ptx;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** One job of each kind that the library does. Each checks its result, and closes what it made. */
final class Chores {
  private static final int FEATURES = 8;
  private static final String ADD =
      "__global__ void add(int* x, int by, int n) {"
          + "  const int i = blockIdx.x * blockDim.x + threadIdx.x;"
          + "  if (i < n) x[i] += by;"
          + "}";

  private final ComputeContext context;
  private final int longestSide;

  private Chores(ComputeContext context, int longestSide) {
    this.context = context;
    this.longestSide = longestSide;
  }

  static List<Consumer<Random>> in(ComputeContext context, int longestSide) {
    Chores chores = new Chores(context, longestSide);
    List<Consumer<Random>> all =
        new ArrayList<>(
            List.of(
                chores::multiplyArrays,
                chores::multiplyMatrices,
                chores::multiplySparse,
                chores::factor,
                chores::regress,
                chores::growTrees,
                chores::search,
                chores::separate,
                chores::score,
                chores::recommend,
                chores::convolve));
    if (Gpu.count(context) > 0) {
      all.add(chores::stream);
      all.add(chores::textureAndModule);
    }
    return all;
  }

  private int side(Random random) {
    return 1 + random.nextInt(longestSide);
  }

  private ResidentMatrix upload(Plain values, Precision precision) {
    return context.matrix(values.rows, values.columns, values.toArray(), precision);
  }

  /** Freivalds' check, which is exact for small whole numbers, and much quicker than a product. */
  private static void assertProduct(Plain a, Plain b, double[] c, Random random) {
    Plain x = Plain.of(b.columns, 1, (row, column) -> 1 + random.nextInt(100));
    Plain product = Plain.of(a.rows, b.columns, (row, column) -> c[row * b.columns + column]);
    assertArrayEquals(a.multiply(b.multiply(x)).toArray(), product.multiply(x).toArray(), 0);
  }

  private void multiplyArrays(Random random) {
    Plain a = Plain.whole(random, side(random), side(random));
    Plain b = Plain.whole(random, a.columns, side(random));
    double[] c = context.blas().multiply(a.rows, b.columns, a.columns, a.toArray(), b.toArray());
    assertProduct(a, b, c, random);
  }

  private void multiplyMatrices(Random random) {
    Precision precision = random.nextBoolean() ? Precision.F32 : Precision.F64;
    Plain a = Plain.whole(random, side(random), side(random));
    try (ResidentMatrix x = upload(a, precision);
        ResidentMatrix turned = x.transpose();
        ResidentMatrix gram = turned.multiply(x)) {
      gram.inPlace().add(3).subtract(3);
      assertProduct(a.transpose(), a, gram.toDoubleArray(), random);
      assertEquals(Arrays.stream(a.toArray()).sum(), x.sum(), 0);
    }
  }

  /** Ratings that are the products of a user's number and an item's have the rank 1. */
  private void recommend(Random random) {
    int side = side(random) % 40 + 1;
    int[] users = IntStream.range(0, 3 * side).map(at -> 1 + at / side).toArray();
    int[] items = IntStream.range(0, 3 * side).map(at -> 1 + at % side).toArray();
    float[] ratings = new float[users.length];
    IntStream.range(0, users.length).forEach(at -> ratings[at] = users[at] * items[at]);
    AlsModel model =
        new AlsTrainer()
            .withRank(1)
            .withRegParam(0)
            .withMaxIter(1)
            .fit(context, users, items, ratings);
    assertArrayEquals(
        new double[] {3 * side}, model.recommendForUsers(context, new int[] {3}, 1).values(), 1e-3);
  }

  private void multiplySparse(Random random) {
    Plain a = Plain.of(side(random), side(random), (row, column) -> random.nextInt(12) / 10 * 3);
    Plain b = Plain.whole(random, a.columns, 5);
    try (ResidentMatrix dense = upload(a, Precision.F64);
        ResidentSparseMatrix sparse = dense.toSparse();
        ResidentMatrix x = upload(b, Precision.F64);
        ResidentMatrix product = sparse.multiply(x)) {
      assertProduct(a, b, product.toDoubleArray(), random);
    }
  }

  @SuppressWarnings("try")
  private void factor(Random random) {
    int order = side(random) % 40 + 1;
    Plain a =
        Plain.of(order, order, (row, column) -> random.nextDouble() + (row == column ? 99 : 0));
    Plain x = Plain.whole(random, order, 2);
    try (MatrixScope scope = context.scope()) {
      ResidentMatrix matrix = upload(a, Precision.F64);
      ResidentMatrix product = upload(a.multiply(x), Precision.F64);
      assertArrayEquals(x.toArray(), matrix.solve(product).toDoubleArray(), 1e-9);
      assertArrayEquals(x.toArray(), matrix.leastSquares(product).toDoubleArray(), 1e-9);
      assertEquals(matrix.normL2(), matrix.svd().values().normL2(), 1e-8);
    }
  }

  /** The label is one of the features, so the first split of every tree finds it. */
  private void growTrees(Random random) {
    int count = 100 + 4 * side(random);
    double[] rows =
        Plain.of(count, FEATURES, (row, at) -> at == 3 ? row % 2 : random.nextDouble()).toArray();
    int[] classes = IntStream.range(0, count).map(row -> row % 2).toArray();
    double[] labels = Arrays.stream(classes).asDoubleStream().toArray();
    TreeTrainer<?> trainer =
        random.nextBoolean()
            ? new RandomForestTrainer().withNumTrees(3).withFeatureSubsetStrategy("all")
            : new GbtTrainer().withMaxIter(2).withMaxDepth(2);
    try (TrainingSet set = TrainingSet.builder(context, FEATURES).add(rows, labels).build()) {
      assertArrayEquals(classes, trainer.fitClassifier(set).predict(set));
    }
  }

  /** Each row is its own nearest neighbour. */
  private void search(Random random) {
    Plain rows = Plain.of(side(random), FEATURES, (row, at) -> random.nextDouble());
    try (ResidentMatrix items = upload(rows, Precision.F32)) {
      assertArrayEquals(
          LongStream.range(0, rows.rows).toArray(),
          new NearestNeighbors().withK(1).find(items, items).ids());
    }
  }

  private void regress(Random random) {
    Plain rows = Plain.whole(random, 100 + 4 * side(random), FEATURES);
    Plain truth = Plain.of(FEATURES, 1, (row, column) -> 1 + random.nextInt(4));
    double[] labels = rows.multiply(truth).toArray();
    try (TrainingSet set =
        TrainingSet.builder(context, FEATURES).add(rows.toArray(), labels).build()) {
      LinearModel model = new LinearTrainer().fit(set);
      assertArrayEquals(truth.toArray(), model.coefficients(), 1e-6);
      assertArrayEquals(labels, model.predict(rows.toArray()), 1e-5);
      assertArrayEquals(labels, new GlmTrainer().fit(set).predict(set), 1e-5);
    }
  }

  /** Even and odd rows lie far apart along the first feature, which four models must find. */
  private void separate(Random random) {
    int count = 100 + 4 * side(random);
    double[] rows =
        Plain.of(count, FEATURES, (row, at) -> random.nextDouble() + (at == 0 ? row % 2 * 1e4 : 0))
            .toArray();
    double[] labels = Plain.of(count, 1, (row, column) -> row % 2).toArray();
    try (TrainingSet set = TrainingSet.builder(context, FEATURES).add(rows, labels).build()) {
      int[] classes = new LogisticTrainer().withRegParam(0.01).fit(set).predict(rows);
      assertArrayEquals(
          classes, new LinearSvcTrainer().withRegParam(0.01).withMaxIter(5).fit(set).predict(set));
      // As in MLlib, two steps draw no second centre in one fit of 3,000.
      KMeansTrainer means = new KMeansTrainer().withInitSteps(8).withSeed(random.nextLong());
      int[] clusters = means.fit(set).predict(rows);
      assertNotEquals(clusters[0], clusters[1]);
      for (int row = 0; row < count; row++) {
        assertEquals(row % 2, classes[row]);
        assertEquals(clusters[row % 2], clusters[row]);
      }
      assertEquals(1, Math.abs(new PcaTrainer().withK(1).fit(set).components()[0]), 1e-6);
    }
  }

  private void score(Random random) {
    Plain rows = Plain.whole(random, side(random), side(random));
    Plain weights = Plain.of(rows.columns, 1, (row, column) -> random.nextGaussian() / 20);
    double[] expected = rows.multiply(weights).toArray();
    Arrays.setAll(expected, row -> 1 / (1 + Math.exp(-expected[row] - 0.5)));
    double[] actual =
        new LogisticRegressionNative().predictPoints(rows.toArray(), weights.toArray(), 0.5);
    assertArrayEquals(expected, actual, 1e-12);
  }

  private void convolve(Random random) {
    Convolution layer = new Convolution(new ImageShape(2, 8, 8), 4, Window.of(3, 3).withPadding(1));
    Pooling pool = Pooling.max(layer.output(), Window.of(2, 2).withStride(2));
    int batch = 1 + random.nextInt(3);
    Plain images = Plain.whole(random, batch, layer.input().size());
    Plain filter = Plain.whole(random, 4, layer.filterSize());
    Plain gradient = Plain.whole(random, batch, layer.output().size());
    Plain[] expected = NaiveLayers.convolve(layer, images, filter, gradient);
    Plain unused = NaiveLayers.zeros(batch, pool.output().size());
    try (ResidentMatrix x = upload(images, Precision.F64);
        ResidentMatrix w = upload(filter, Precision.F64);
        ResidentMatrix g = upload(gradient, Precision.F64);
        ResidentMatrix features = layer.forward(x, w);
        ResidentMatrix pooled = pool.forward(features);
        ResidentMatrix step = layer.backwardFilter(x, g)) {
      Plain greatest = NaiveLayers.pool(pool, expected[0], unused)[0];
      assertArrayEquals(greatest.toArray(), pooled.toDoubleArray(), 1e-9);
      assertArrayEquals(expected[2].toArray(), step.toDoubleArray(), 1e-9);
    }
  }

  private void stream(Random random) {
    Gpu gpu = Gpu.of(context);
    int[] values = random.ints(20 * side(random), 0, 1000).toArray();
    int length = values.length;
    try (CudaStream first = gpu.stream();
        CudaStream second = gpu.stream();
        Kernel add = gpu.compile(ADD, "add");
        CudaBuffer<int[]> x = gpu.deviceBuffer(INT, length);
        CudaBuffer<int[]> y =
            random.nextBoolean()
                ? gpu.pageLockedBuffer(INT, length)
                : gpu.managedBuffer(INT, length)) {
      first.upload(values, x);
      first.launch(add, Grid.covering(length, 128), x, 7, length);
      try (CudaEvent added = first.record()) {
        second.waitFor(added);
      }
      second.copy(x, y);
      int[] expected = Arrays.stream(values).map(value -> value + 7).toArray();
      assertArrayEquals(expected, second.download(y, new int[length]).join());
    }
  }

  private void textureAndModule(Random random) {
    Gpu gpu = Gpu.of(context);
    int[] values = random.ints(4).toArray();
    try (CudaStream stream = gpu.stream();
        CudaModule module = gpu.load(Ptx.bytes());
        CudaArray<int[]> array = gpu.array(TexelFormat.INT32, side(random) + 2, side(random) + 2)) {
      Slice<int[]> weights = module.symbol("weights", INT);
      stream.upload(values, array.region(0, 0, 2, 2));
      stream.copy(array.region(0, 0, 2, 2), weights.pitched(2, 2, 2));
      stream.launch(
          module.kernel("touch"),
          Grid.of(1, 1),
          array.texture(Sampler.point()),
          weights,
          0,
          new byte[8]);
      assertArrayEquals(values, weights.toArray());
    }
  }
}
