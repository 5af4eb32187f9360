package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.internal.Arguments.positive;

import dev.firesteel.cuda.Device;
import dev.firesteel.internal.Bridge;
import dev.firesteel.internal.Counters;
import dev.firesteel.internal.SettingNames;
import dev.firesteel.internal.jni.Cleaners;
import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeContext;
import dev.firesteel.internal.jni.NativeMatrix;
import dev.firesteel.internal.jni.NativeSparse;
import dev.firesteel.internal.loading.NativeLibrary;
import java.lang.ref.Reference;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Owns what calls run on: CPU threads, and GPUs with their streams, library handles and staging
 * buffers. All of it is acquired when first needed.
 *
 * <p>Any number of threads may share a context, and any number of contexts may coexist. Most
 * programs need only {@link #shared()}.
 */
public final class ComputeContext implements AutoCloseable {
  private static volatile ComputeContext shared;

  private final long handle;
  private final boolean tracesLeaks;
  private final Runnable release;
  private final Blas blas = new Blas(this);

  /** Each thread's innermost open scope. */
  final ThreadLocal<MatrixScope> scopes = new ThreadLocal<>();

  private ComputeContext(long handle, boolean isOwner) {
    this.handle = handle;
    tracesLeaks = NativeContext.tracesLeaks(handle);
    Runnable withdraw = NativeContext.publish(handle);
    Runnable free =
        () -> {
          withdraw.run();
          NativeContext.close(handle);
        };
    release = isOwner ? Cleaners.register(this, free) : () -> {};
  }

  /**
   * Returns the process-wide context, which is built on first use from system properties and
   * environment variables. Its {@link #close} does nothing.
   *
   * @return the shared context
   * @throws IllegalArgumentException if a setting has a bad value
   * @throws IllegalStateException if the back end is {@code gpu} and there is no GPU
   */
  public static ComputeContext shared() {
    ComputeContext context = shared;
    return context != null ? context : openShared();
  }

  private static synchronized ComputeContext openShared() {
    if (shared == null) {
      prepare();
      shared = new ComputeContext(NativeContext.openShared(), false);
    }
    return shared;
  }

  /** A static initializer that overflowed the stack would leave this class unusable for good. */
  private static void prepare() {
    NativeLibrary.load();
    Bridge.install(new PackageBridge());
  }

  /**
   * Starts building a context of one's own.
   *
   * @return a builder with nothing set
   */
  public static Builder builder() {
    return new Builder();
  }

  /**
   * Returns dense linear algebra on Java arrays.
   *
   * @return operations that run in this context, until it is closed
   */
  public Blas blas() {
    return blas;
  }

  /**
   * Opens a scope, which closes the matrices that this thread makes in this context from now on.
   *
   * @return the scope, which this thread must close
   */
  public MatrixScope scope() {
    return new MatrixScope(this);
  }

  /**
   * Copies an array into a new F64 matrix.
   *
   * @param rows its height
   * @param columns its width
   * @param values exactly rows * columns, row by row
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix matrix(long rows, long columns, double[] values) {
    return Values.of(values).toMatrix(this, rows, columns, Precision.F64);
  }

  /**
   * Copies an array into a new matrix of either precision.
   *
   * @param rows its height
   * @param columns its width
   * @param values exactly rows * columns, row by row
   * @param precision how to store them
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix matrix(long rows, long columns, double[] values, Precision precision) {
    return Values.of(values).toMatrix(this, rows, columns, precision);
  }

  /**
   * Copies an array into a new F32 matrix.
   *
   * @param rows its height
   * @param columns its width
   * @param values exactly rows * columns, row by row
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix matrix(long rows, long columns, float[] values) {
    return Values.of(values).toMatrix(this, rows, columns, Precision.F32);
  }

  /**
   * Copies a buffer's remaining elements into a new F64 matrix.
   *
   * @param rows its height
   * @param columns its width
   * @param values exactly rows * columns, row by row; its position stays as it is
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix matrix(long rows, long columns, DoubleBuffer values) {
    return Values.of(values).toMatrix(this, rows, columns, Precision.F64);
  }

  /**
   * Copies a buffer's remaining elements into a new matrix of either precision.
   *
   * @param rows its height
   * @param columns its width
   * @param values exactly rows * columns, row by row; its position stays as it is
   * @param precision how to store them
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix matrix(long rows, long columns, DoubleBuffer values, Precision precision) {
    return Values.of(values).toMatrix(this, rows, columns, precision);
  }

  /**
   * Copies a buffer's remaining elements into a new F32 matrix.
   *
   * @param rows its height
   * @param columns its width
   * @param values exactly rows * columns, row by row; its position stays as it is
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix matrix(long rows, long columns, FloatBuffer values) {
    return Values.of(values).toMatrix(this, rows, columns, Precision.F32);
  }

  /**
   * Makes a matrix of zeros. With {@link ResidentMatrix#writeRows}, this is the way to one that no
   * array could hold.
   *
   * @param rows its height
   * @param columns its width
   * @param precision the type of its elements
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix zeros(long rows, long columns, Precision precision) {
    return adopt(NativeMatrix.zeros(handle, rows, columns, Precision.isF32(precision)));
  }

  /**
   * Makes a square matrix with ones on its diagonal, and zeros elsewhere.
   *
   * @param order its height and width
   * @param precision the type of its elements
   * @return the matrix, which the caller should close
   */
  public ResidentMatrix identity(long order, Precision precision) {
    return adopt(NativeMatrix.identity(handle, order, Precision.isF32(precision)));
  }

  /**
   * Copies CSR arrays into a new F64 sparse matrix. {@link ResidentSparseMatrix#builder} takes
   * buffers and batches too, and can store doubles as F32.
   *
   * @param rows its height
   * @param columns its width
   * @param rowPointers where each row starts among the entries, from 0, and where the last ends
   * @param columnIndices each entry's column
   * @param values each entry's value
   * @return the matrix, which the caller should close
   */
  public ResidentSparseMatrix sparseMatrix(
      long rows, long columns, int[] rowPointers, int[] columnIndices, double[] values) {
    try (ResidentSparseMatrix.Builder builder =
        sparseBuilder(rows, columns, rowPointers, Precision.F64)) {
      return builder.addRows(rowPointers, columnIndices, values).build();
    }
  }

  /**
   * Copies CSR arrays into a new F32 sparse matrix.
   *
   * @param rows its height
   * @param columns its width
   * @param rowPointers where each row starts among the entries, from 0, and where the last ends
   * @param columnIndices each entry's column
   * @param values each entry's value
   * @return the matrix, which the caller should close
   */
  public ResidentSparseMatrix sparseMatrix(
      long rows, long columns, int[] rowPointers, int[] columnIndices, float[] values) {
    try (ResidentSparseMatrix.Builder builder =
        sparseBuilder(rows, columns, rowPointers, Precision.F32)) {
      return builder.addRows(rowPointers, columnIndices, values).build();
    }
  }

  private ResidentSparseMatrix.Builder sparseBuilder(
      long rows, long columns, int[] rowPointers, Precision precision) {
    int length = notNull(rowPointers, "rowPointers").length;
    if (length - 1 != rows) {
      throw new IllegalArgumentException(
          "rowPointers has length " + length + ", but needs one more than the " + rows + " rows");
    }
    return ResidentSparseMatrix.builder(this, columns, precision);
  }

  /**
   * Copies entries in any order into a new F64 sparse matrix. Entries at one position are summed.
   *
   * @param rows its height
   * @param columns its width
   * @param rowIndices each entry's row
   * @param columnIndices each entry's column
   * @param values each entry's value
   * @return the matrix, which the caller should close
   */
  public ResidentSparseMatrix sparseMatrixFromTriplets(
      long rows, long columns, int[] rowIndices, int[] columnIndices, double[] values) {
    return sparseMatrixFromTriplets(
        rows, columns, rowIndices, columnIndices, values, Precision.F64);
  }

  /**
   * Copies entries in any order into a new sparse matrix of either precision. Entries at one
   * position are summed.
   *
   * @param rows its height
   * @param columns its width
   * @param rowIndices each entry's row
   * @param columnIndices each entry's column
   * @param values each entry's value
   * @param precision how to store the values
   * @return the matrix, which the caller should close
   */
  public ResidentSparseMatrix sparseMatrixFromTriplets(
      long rows,
      long columns,
      int[] rowIndices,
      int[] columnIndices,
      double[] values,
      Precision precision) {
    return new ResidentSparseMatrix(
        this,
        NativeSparse.fromTriplets(
            handle,
            rows,
            columns,
            Precision.isF32(precision),
            rowIndices,
            columnIndices,
            values,
            null));
  }

  /**
   * Copies entries in any order into a new F32 sparse matrix. Entries at one position are summed.
   *
   * @param rows its height
   * @param columns its width
   * @param rowIndices each entry's row
   * @param columnIndices each entry's column
   * @param values each entry's value
   * @return the matrix, which the caller should close
   */
  public ResidentSparseMatrix sparseMatrixFromTriplets(
      long rows, long columns, int[] rowIndices, int[] columnIndices, float[] values) {
    return new ResidentSparseMatrix(
        this,
        NativeSparse.fromTriplets(
            handle, rows, columns, true, rowIndices, columnIndices, null, values));
  }

  /**
   * Reports the settings in force and the driver, libraries and devices found, or why none were and
   * how to mend that. Unless the back end is {@code cpu}, this loads them to find out.
   *
   * @return lines for people to read; their form may change
   */
  public String describe() {
    try {
      return NativeContext.describe(handle);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Reads the counters.
   *
   * @return their values now
   */
  public Stats stats() {
    try {
      return new Stats(new Counters(handle));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Gives the memory that is kept for later calls back to the driver and the system, for others to
   * use. This waits for queued operations, and the next calls are slower.
   */
  public void releasePooledMemory() {
    try {
      NativeContext.releasePools(handle);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Frees the context's threads and memory, its matrices, buffers and training sets included, once
   * the calls now running and the work on its streams have finished. Later calls throw {@link
   * IllegalStateException}. Closing twice does nothing, and a context that is never closed is freed
   * some time after it becomes unreachable.
   */
  @Override
  public void close() {
    release.run();
  }

  /** Keep the context reachable while using this, or the cleaner may close it. */
  long handle() {
    return handle;
  }

  /** Takes charge of a native object of this context. */
  Handle own(long id, LongPredicate close, String kind) {
    return new Handle(id, close, tracesLeaks ? kind : null);
  }

  ResidentMatrix adopt(long id) {
    return new ResidentMatrix(this, id);
  }

  /**
   * Collects a context's settings; not thread-safe. One that is left unset comes from {@code
   * spark.firesteel.NAME} in Spark's configuration or the system properties, else the property
   * {@code firesteel.NAME}, else an environment variable such as {@code
   * FIRESTEEL_DEVICE_MEMORY_LIMIT}, else its default.
   */
  public static final class Builder {
    private final Map<String, String> settings = new LinkedHashMap<>();
    private Predicate<? super Device> filter;

    private Builder() {}

    /**
     * Sets where calls run. The default is {@link Backend#AUTO}.
     *
     * @param backend the back end
     * @return this builder
     */
    public Builder backend(Backend backend) {
      return set("backend", notNull(backend, "backend").name());
    }

    /**
     * Sets the GPUs to use. The default is all of them. Calls on arrays go to each in turn, and a
     * large product is spread over all. Each thread's new matrices go to one of them. A GPU that is
     * listed twice acts as two devices.
     *
     * @param devices one or more CUDA ordinals
     * @return this builder
     */
    public Builder devices(int... devices) {
      int[] ordinals = notNull(devices, "devices").clone();
      if (Arrays.stream(ordinals).min().orElse(-1) < 0) {
        throw new IllegalArgumentException(
            "devices is " + Arrays.toString(ordinals) + ", but must be GPU numbers from 0 up");
      }
      settings.put("devices", list(Arrays.stream(ordinals)));
      filter = null;
      return this;
    }

    /**
     * Uses the GPUs that pass a test, in place of any list of them. If none does, the context is as
     * on a machine with no GPU.
     *
     * @param filter asked about each of {@link Device#list()} when the context is built, unless the
     *     back end is {@code cpu}
     * @return this builder
     */
    public Builder devices(Predicate<? super Device> filter) {
      this.filter = notNull(filter, "filter");
      return this;
    }

    private static String list(IntStream ordinals) {
      return ordinals.mapToObj(Integer::toString).collect(Collectors.joining(","));
    }

    /**
     * Sets how many CPU threads work on one call, the caller's among them. They compute on the CPU
     * back end and copy on the GPU's. The default is one for each processor.
     *
     * @param threads from 1 to 1024
     * @return this builder
     */
    public Builder threads(int threads) {
      return set("threads", positive(threads, "threads"));
    }

    /**
     * Limits the memory held on each device. A larger product of arrays is computed in tiles,
     * matrices beyond it are evicted to the host, and training rows beyond it stream through. The
     * default is 90% of what is free when the device is first used.
     *
     * @param bytes the limit for each entry of the device list
     * @return this builder
     */
    public Builder deviceMemoryLimit(long bytes) {
      return set("deviceMemoryLimit", positive(bytes, "deviceMemoryLimit"));
    }

    /**
     * Limits the native host memory held for matrices, training rows, builders, solvers and
     * staging. Fits that have room alone but not together take turns. The default is a quarter of
     * the machine's memory or of the container's limit, or half of what the Java heap leaves if
     * that is less.
     *
     * @param bytes the limit for the whole context
     * @return this builder
     */
    public Builder hostMemoryLimit(long bytes) {
      return set("hostMemoryLimit", positive(bytes, "hostMemoryLimit"));
    }

    /**
     * Sets how {@code multiply}, {@code gemm} and {@code gemmStridedBatched} round dense F32
     * resident matrices, unless a call chooses. The default is {@link ProductPrecision#FULL}.
     *
     * @param precision that of the factors
     * @return this builder
     */
    public Builder productPrecision(ProductPrecision precision) {
      return set("productPrecision", notNull(precision, "precision").name());
    }

    /**
     * Sets whether a matrix, buffer or the like that is never closed is logged, with where it was
     * made, once it is collected. That costs a stack trace for each. The default is false.
     *
     * @param traces whether to warn the {@link System.Logger} named {@code dev.firesteel}
     * @return this builder
     */
    public Builder traceLeaks(boolean traces) {
      return set("traceLeaks", traces);
    }

    /**
     * Sets whether the context is registered as a {@link StatsMXBean}. The default is false,
     * because the MBean server is slow to start and keeps class loaders alive.
     *
     * @param registers whether it is
     * @return this builder
     */
    public Builder jmx(boolean registers) {
      return set("jmx", registers);
    }

    /**
     * Builds a context, which the caller should close.
     *
     * @return the new context
     * @throws IllegalArgumentException if a setting has a bad value, or names a GPU beyond those
     *     found
     * @throws IllegalStateException if the back end is {@code gpu} and there is no GPU
     */
    public ComputeContext build() {
      prepare();
      SettingNames.warnOfUnknown();
      if (filter != null && !NativeContext.wouldBeCpu(names(), values())) {
        settings.put(
            "devices", list(Device.list().stream().filter(filter).mapToInt(Device::ordinal)));
      }
      return new ComputeContext(NativeContext.open(names(), values()), true);
    }

    private String[] names() {
      return settings.keySet().toArray(String[]::new);
    }

    private String[] values() {
      return settings.values().toArray(String[]::new);
    }

    private Builder set(String name, Object value) {
      settings.put(name, value.toString());
      return this;
    }
  }
}
