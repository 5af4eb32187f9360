package dev.firesteel.bench;

import static dev.firesteel.Precision.F64;
import static dev.firesteel.Stats.Activity.EVICTION;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.Stats;
import dev.firesteel.cuda.ElementType;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Window;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Jobs at a usual size and at ten times that, along one dimension each. */
final class ScalingBenchmark {
  private static final int FACTOR = 10;
  private static final int ROUNDS = 3;

  /** Linear, with room for a job that outgrows a cache. A quadratic one would take 100. */
  private static final double MOST_GROWTH = 20;

  private static final int EVICTING_LIMIT = 8 << 20;

  private ComputeContext context;
  private long mostHeld;

  private ScalingBenchmark() {}

  static void run() {
    new ScalingBenchmark().runAll();
  }

  private void runAll() {
    context = ComputeContext.shared();
    Timing.header("What grows", "From", "Time", "At ten times", "Time grew", "Memory grew");
    LogisticTrainer logistic = new LogisticTrainer().withMaxIter(5).withTol(0);
    KMeansTrainer clusters = new KMeansTrainer().withMaxIter(3).withTol(0).withInitMode("random");
    compare("Rows of a product of arrays", 10_000, this::arrayProduct);
    compare("Rows of a logistic fit", 50_000, rows -> fit(rows, 50, 2, logistic::fit));
    compare("Features of a logistic fit", 500, width -> fit(5000, width, 2, logistic::fit));
    compare("Classes of a logistic fit", 10, count -> fit(20_000, 50, count, logistic::fit));
    compare("Rows of k-means", 50_000, rows -> fit(rows, 50, 1, clusters.withK(20)::fit));
    compare("Centres of k-means", 100, k -> fit(20_000, 50, 1, clusters.withK(k)::fit));
    compare("Batches added to a training set", 20_000, this::oneRowBatches);
    compare("Entries of a sparse matrix", 500_000, this::sparseProduct);
    compare("Images in a convolution", 32, this::convolution);
    compare("Open matrices", 20_000, count -> open(count, at -> context.zeros(4, 4, F64)::close));
    compare("Products in a list, on ranges of columns", 2000, this::listedProducts);
    if (Gpu.count(context) > 0) {
      Gpu gpu = Gpu.of(context);
      compare(
          "Open buffers",
          2000,
          count -> open(count, at -> gpu.deviceBuffer(ElementType.INT, 64)::close));
      compare(
          "Open managed buffers",
          100,
          count -> open(count, at -> gpu.managedBuffer(ElementType.INT, 64)::close));
      try (ComputeContext small =
          ComputeContext.builder().deviceMemoryLimit(EVICTING_LIMIT).build()) {
        context = small;
        compare("Matrices that evict each other", 400, this::evictions);
      }
    }
  }

  private void compare(String name, int usual, IntFunction<Runnable> jobOfSize) {
    int size = Math.max(2, usual / Benchmarks.SHRINK);
    double[] small = measure(jobOfSize.apply(size));
    double[] large = measure(jobOfSize.apply(FACTOR * size));
    Timing.row(
        name,
        String.format(Locale.ROOT, "%,d", size),
        Timing.show(small[0]),
        Timing.show(large[0]),
        Timing.atMost(large[0] / small[0], MOST_GROWTH),
        small[1] + large[1] == 0 ? "holds none" : Timing.atMost(large[1] / small[1], MOST_GROWTH));
  }

  /** Seconds, and the most native bytes. */
  private double[] measure(Runnable job) {
    context.releasePooledMemory();
    mostHeld = 0;
    job.run();
    return new double[] {Timing.median(ROUNDS, job), mostHeld};
  }

  /** Each job calls this when it holds the most. Staging has a fixed bound, and is left out. */
  private void noteMemory() {
    Stats stats = context.stats();
    mostHeld =
        Math.max(mostHeld, stats.hostBytes() - stats.pageLockedBytes() + stats.deviceBytes());
  }

  private static double[] values(int count) {
    return new SplittableRandom(count).doubles(count).toArray();
  }

  private Runnable arrayProduct(int rows) {
    double[] a = values(rows * 128);
    double[] b = values(128 * 128);
    return () -> {
      context.blas().multiply(rows, 128, 128, a, b);
      noteMemory();
    };
  }

  private Runnable fit(int rows, int features, int classes, Consumer<TrainingSet> trainer) {
    double[] values = values(rows * features);
    double[] labels = IntStream.range(0, rows).mapToDouble(row -> row % classes).toArray();
    return () -> {
      try (TrainingSet set = TrainingSet.builder(context, features).add(values, labels).build()) {
        trainer.accept(set);
        noteMemory();
      }
    };
  }

  private Runnable oneRowBatches(int count) {
    double[] row = values(50);
    return () -> {
      TrainingSet.Builder builder = TrainingSet.builder(context, row.length);
      IntStream.range(0, count).forEach(batch -> builder.add(row));
      TrainingSet set = builder.build();
      noteMemory();
      set.close();
    };
  }

  private Runnable sparseProduct(int entries) {
    int rows = entries / 20 + 1;
    int width = 10_000;
    int[] inRow = new SplittableRandom(1).ints(entries, 0, rows).toArray();
    int[] inColumn = new SplittableRandom(2).ints(entries, 0, width).toArray();
    double[] values = values(entries);
    return () -> {
      try (ResidentSparseMatrix a =
              context.sparseMatrixFromTriplets(rows, width, inRow, inColumn, values);
          ResidentMatrix x = context.zeros(width, 8, F64).fill(1);
          ResidentMatrix product = a.multiply(x)) {
        product.sum();
        noteMemory();
      }
    };
  }

  private Runnable convolution(int batch) {
    Convolution layer = new Convolution(new ImageShape(16, 32, 32), 16, Window.of(3, 3));
    return () -> {
      try (ResidentMatrix images = context.zeros(batch, layer.input().size(), F64).fill(1);
          ResidentMatrix filter = context.zeros(16, layer.filterSize(), F64).fill(1);
          ResidentMatrix features = layer.forward(images, filter)) {
        features.sum();
        noteMemory();
      }
    };
  }

  /** Opens things, each of which gives the way to close it, and closes them when all are open. */
  private Runnable open(int count, IntFunction<Runnable> openOne) {
    return () -> {
      Runnable[] closers = IntStream.range(0, count).mapToObj(openOne).toArray(Runnable[]::new);
      noteMemory();
      List.of(closers).forEach(Runnable::run);
    };
  }

  private Runnable listedProducts(int count) {
    return () -> {
      try (ResidentMatrix a = context.zeros(4, 4, F64).fill(1);
          ResidentMatrix whole = context.zeros(4, 4L * count, F64)) {
        List<ResidentMatrix> parts = new ArrayList<>();
        IntStream.range(0, count).forEach(at -> parts.add(whole.columnRange(4 * at, 4 * at + 4)));
        List<ResidentMatrix> factors = Collections.nCopies(count, a);
        ResidentMatrix.gemmBatched(1, factors, factors, 0, parts);
        whole.sum();
        noteMemory();
        parts.forEach(ResidentMatrix::close);
      }
    };
  }

  /** Each matrix takes 128 KiB, so the device has room for 64. */
  private Runnable evictions(int count) {
    return () -> {
      List<ResidentMatrix> all = new ArrayList<>();
      IntStream.range(0, count).forEach(at -> all.add(context.zeros(128, 128, F64)));
      all.forEach(matrix -> matrix.inPlace().add(1));
      if (context.stats().count(EVICTION) == 0 && Benchmarks.SHRINK == 1) {
        throw new AssertionError("nothing was evicted");
      }
      noteMemory();
      all.forEach(ResidentMatrix::close);
    };
  }
}
