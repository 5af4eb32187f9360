package dev.firesteel.tests.robustness;

import static dev.firesteel.Layout.ROW_MAJOR;
import static dev.firesteel.Transpose.NO;
import static dev.firesteel.cuda.ElementType.DOUBLE;

import dev.firesteel.Axis;
import dev.firesteel.Backend;
import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Triangle;
import dev.firesteel.cuda.CudaArray;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.CudaEvent;
import dev.firesteel.cuda.CudaModule;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.ElementType;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import dev.firesteel.cuda.Sampler;
import dev.firesteel.cuda.Slice;
import dev.firesteel.cuda.TexelFormat;
import dev.firesteel.ml.AlsModel;
import dev.firesteel.ml.AlsTrainer;
import dev.firesteel.ml.GbtTrainer;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.PcaTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Pooling;
import dev.firesteel.nn.Window;
import dev.firesteel.tests.support.Ptx;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** Short programs that together reach every kind of call that Firesteel makes into CUDA. */
enum SweptWork {
  ARRAYS(Backend.GPU, SweptWork::arrays),
  DENSE(Backend.AUTO, SweptWork::dense),
  PRODUCTS(Backend.AUTO, SweptWork::products),
  SOLVERS(Backend.AUTO, SweptWork::solvers),
  FACTORIZATIONS(Backend.AUTO, SweptWork::factorizations),
  SPARSE(Backend.AUTO, SweptWork::sparse),
  EVICTION(Backend.AUTO, SweptWork::eviction),
  LOGISTIC(Backend.AUTO, SweptWork::logistic),
  CLUSTERS_AND_PCA(Backend.AUTO, SweptWork::clustersAndPca),
  TREES(Backend.AUTO, SweptWork::trees),
  ALS_AND_NEIGHBORS(Backend.GPU, SweptWork::alsAndNeighbors),
  LAYERS(Backend.AUTO, SweptWork::layers),
  STREAMS(Backend.GPU, SweptWork::streams),
  TEXTURES_AND_MODULES(Backend.GPU, SweptWork::texturesAndModules);

  /** A square of this is too large to be written inline, or to stay on the CPU under auto. */
  private static final int SIDE = 144;

  private static final int FEATURES = 16;

  /** Auto, unless that would keep work of this size off the GPU or cannot fall back. */
  final Backend mostForgiving;

  final Consumer<Trial> program;

  SweptWork(Backend mostForgiving, Consumer<Trial> program) {
    this.mostForgiving = mostForgiving;
    this.program = program;
  }

  /** The others check their own results. */
  boolean runsOnCpu() {
    return this != STREAMS && this != TEXTURES_AND_MODULES;
  }

  /** Small limits make a context quick to start, and force tiles and eviction. */
  ComputeContext open(Backend backend) {
    ComputeContext.Builder builder =
        ComputeContext.builder().backend(backend).threads(1).hostMemoryLimit(16 << 20);
    if (backend == Backend.CPU) {
      return builder.build();
    }
    long limit = this == EVICTION || this == ARRAYS ? 600 << 10 : 64 << 20;
    int[] devices = new int[this == EVICTION ? 2 : 1];
    return builder.deviceMemoryLimit(limit).devices(devices).build();
  }

  private static void arrays(Trial trial) {
    Blas blas = trial.context.blas();
    int n = 200;
    double[] a = trial.array(n * n);
    double[] c = trial.values(n * n);
    blas.gemm(ROW_MAJOR, NO, NO, n, n, n, 2, a, 0, n, trial.array(n * n), 0, n, 3, c, 0, n);
    trial.report(c);
    double[] y = trial.values(n);
    blas.gemv(ROW_MAJOR, NO, n, n, 1, a, 0, n, trial.array(n), 0, 1, 1, y, 0, 1);
    trial.report(y);
    // In the shared context, whose back end is gpu even for the CPU's trial.
    double score =
        new LogisticRegressionNative().predictPoint(new double[] {2}, new double[] {3}, -6);
    Trial.check("the score", new double[] {0.5}, new double[] {score}, 0);
  }

  private static void dense(Trial trial) {
    ResidentMatrix a = trial.matrix(SIDE, SIDE);
    ResidentMatrix out = trial.output(SIDE, SIDE);
    out.inPlace().add(trial.keep(a.transpose()));
    trial.keep(out.columnRange(1, SIDE)).writeRows(0, trial.array(SIDE * (SIDE - 1)));
    trial.keep(out.rowRange(0, 2)).writeRows(0, trial.array(2 * SIDE));
    trial.report(out.softmax());
    trial.report(a.sum(Axis.EACH_COLUMN));
    trial.report(out.dot(a));
    trial.report(trial.output(SIDE, SIDE).fillUniform(1, 0, 1));
  }

  private static void products(Trial trial) {
    ResidentMatrix a = trial.matrix(SIDE, SIDE);
    ResidentMatrix b = trial.matrix(SIDE, SIDE);
    trial.report(trial.output(SIDE, SIDE).gemm(2, a, b, 3));
    trial.report(trial.output(SIDE, SIDE).syrk(Triangle.LOWER, 2, a, 3));
    // Two of one shape and one of another take two calls, and each must be added once.
    ResidentMatrix top = trial.keep(a.rowRange(1, SIDE));
    List<ResidentMatrix> sums =
        List.of(trial.output(SIDE, SIDE), trial.output(SIDE, SIDE), trial.output(SIDE - 1, SIDE));
    ResidentMatrix.gemmBatched(1, List.of(a, b, top), List.of(b, a, b), 1, sums);
    sums.forEach(trial::report);
  }

  private static void solvers(Trial trial) {
    ResidentMatrix gram = trial.keep(trial.matrix(2 * SIDE, SIDE).gram());
    trial.report(gram.solveCholesky(trial.matrix(SIDE, SIDE)));
    trial.report(trial.keep(gram.symmetricEigen()).values().toDoubleArray());
  }

  private static void factorizations(Trial trial) {
    ResidentMatrix a = trial.matrix(SIDE, SIDE);
    trial.report(a.solve(trial.matrix(SIDE, 2)));
    trial.report(trial.keep(trial.keep(a.qr()).r().abs()).sum());
  }

  private static void sparse(Trial trial) {
    int rows = 6000;
    ResidentSparseMatrix sparse =
        trial.keep(
            trial.context.sparseMatrix(
                rows, FEATURES, pointers(rows), columns(rows), trial.array(4 * rows)));
    trial.report(sparse.multiply(trial.matrix(FEATURES, 1)));
    trial.report(trial.output(rows, 4).gemm(2, sparse, trial.matrix(FEATURES, 4), 3));
    trial.report(trial.keep(sparse.transpose()).multiply(trial.matrix(rows, 4)));
    trial.report(trial.keep(trial.keep(sparse.toDense()).toSparse()).entryCount());
  }

  /** A device has room for three of the four matrices. */
  private static void eviction(Trial trial) {
    ResidentMatrix sum = trial.output(SIDE, SIDE);
    List<ResidentMatrix> terms =
        List.of(trial.matrix(SIDE, SIDE), trial.matrix(SIDE, SIDE), trial.matrix(SIDE, SIDE));
    terms.forEach(sum.inPlace()::add);
    for (int device = 0; device < 2; device++) {
      sum.moveToDevice(device);
      sum.inPlace().add(terms.get(device));
    }
    trial.report(sum);
  }

  private static void logistic(Trial trial) {
    LogisticTrainer trainer = new LogisticTrainer().withRegParam(0.1).withMaxIter(1);
    trial.report(trainer.fit(rows(trial)).coefficients());
  }

  private static void clustersAndPca(Trial trial) {
    TrainingSet set = rows(trial);
    KMeansTrainer trainer =
        new KMeansTrainer().withK(3).withInitialCenters(trial.array(3 * FEATURES)).withMaxIter(1);
    trial.report(trainer.fit(set).clusterCenters());
    trial.report(new PcaTrainer().withK(2).fit(set).explainedVariance());
  }

  private static void trees(Trial trial) {
    TrainingSet set = rows(trial);
    trial.report(
        new GbtTrainer().withMaxIter(1).withMaxDepth(1).withSeed(1).fitRegressor(set).predict(set));
  }

  private static void alsAndNeighbors(Trial trial) {
    int[] users = IntStream.range(0, 200).map(at -> at / 5).toArray();
    int[] items = IntStream.range(0, 200).map(at -> at % 23).toArray();
    double[] values = trial.array(users.length);
    float[] ratings = new float[users.length];
    IntStream.range(0, users.length).forEach(at -> ratings[at] = (float) values[at]);
    AlsTrainer trainer = new AlsTrainer().withRank(2).withMaxIter(1).withSeed(1);
    AlsModel model = trainer.fit(trial.context, users, items, ratings);
    trial.report(model.recommendForUsers(trial.context, new int[] {0, 1}, 3).values());
  }

  /** Dense rows and then sparse ones. */
  private static TrainingSet rows(Trial trial) {
    int rows = 6000;
    double[] labels = IntStream.range(0, rows).mapToDouble(row -> row % 3 / 2).toArray();
    return trial.keep(
        trial
            .keep(TrainingSet.builder(trial.context, FEATURES))
            .add(trial.array(rows * FEATURES), labels)
            .addSparse(pointers(rows), columns(rows), trial.array(4 * rows), labels)
            .build());
  }

  private static int[] pointers(int rows) {
    return IntStream.rangeClosed(0, rows).map(row -> 4 * row).toArray();
  }

  private static int[] columns(int rows) {
    return IntStream.range(0, 4 * rows).map(entry -> entry % 4 * 4 + entry / 4 % 4).toArray();
  }

  private static void layers(Trial trial) {
    Convolution layer = new Convolution(new ImageShape(4, 24, 24), 6, Window.of(3, 3));
    ResidentMatrix images = trial.matrix(8, layer.input().size());
    ResidentMatrix filter = trial.matrix(6, layer.filterSize());
    ResidentMatrix outputs = trial.keep(layer.forward(images, filter));
    trial.report(layer.backwardData(filter, outputs));
    trial.report(layer.backwardFilter(images, outputs));
    Pooling pooling = Pooling.max(layer.input(), Window.of(2, 2).withStride(2));
    trial.report(pooling.backward(images, trial.keep(pooling.forward(images))));
  }

  private static void streams(Trial trial) {
    int n = SIDE * SIDE;
    Gpu gpu = Gpu.of(trial.context);
    CudaStream first = trial.keep(gpu.stream());
    CudaStream second = trial.keep(gpu.stream(gpu.highestPriority()));
    String source =
        "__global__ void add(double* to, const double* from, int n) {"
            + "  int i = blockIdx.x * blockDim.x + threadIdx.x;"
            + "  if (i < n) to[i] += from[i];"
            + "}";
    Kernel add = trial.keep(gpu.compile(source, "add"));
    CudaBuffer<double[]> sums = trial.keep(gpu.deviceBuffer(DOUBLE, n));
    CudaBuffer<double[]> locked = trial.keep(gpu.pageLockedBuffer(DOUBLE, n));
    Slice<double[]> direct = trial.keep(gpu.pageLock(ByteBuffer.allocateDirect(8 * n))).as(DOUBLE);
    double[] values = trial.array(n);
    ResidentMatrix matrix = trial.keep(trial.context.matrix(SIDE, SIDE, new double[n]));

    first.upload(values, sums);
    first.upload(values, 0, sums.range(0, 100));
    first.fill(locked, 1.0);
    first.launch(add, Grid.covering(n, 256), sums, locked, n);
    CudaEvent added = trial.keep(first.record());
    second.waitFor(added);
    second.launch(add, Grid.covering(n, 256), matrix, sums, n);
    second.copy(sums, locked);
    second.copy(locked, direct);
    double[] expected = Arrays.stream(values).map(value -> value + 1).toArray();
    Trial.check("the download", expected, second.download(sums, new double[n]).join(), 0);
    Trial.check("the direct buffer", expected, direct.toArray(), 0);
    Trial.check("the matrix", expected, matrix.toDoubleArray(), 0);
    trial.keep(second.record()).elapsedSince(added);
  }

  private static void texturesAndModules(Trial trial) {
    Gpu gpu = Gpu.of(trial.context);
    CudaStream stream = trial.keep(gpu.stream());
    CudaModule module = trial.keep(gpu.load(Ptx.bytes()));
    CudaArray<float[]> array = trial.keep(gpu.array(TexelFormat.FLOAT, 2, 2));
    Slice<float[]> weights = module.symbol("weights", ElementType.FLOAT);
    stream.upload(new float[] {1, 2, 3, 4}, array);
    stream.copy(array, weights.pitched(2, 2, 2));
    stream.launch(
        module.kernel("touch"),
        Grid.of(1, 1),
        array.texture(Sampler.linear()),
        weights,
        0,
        new byte[8]);
    float[] read = weights.toArray();
    double[] widened = IntStream.range(0, read.length).mapToDouble(at -> read[at]).toArray();
    Trial.check("the variable", new double[] {1, 2, 3, 4}, widened, 0);
  }
}
