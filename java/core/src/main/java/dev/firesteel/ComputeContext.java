package dev.firesteel;

import dev.firesteel.internal.Cleaners;
import dev.firesteel.internal.NativeContext;
import dev.firesteel.internal.NativeLibrary;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * Owns what calls run on: CPU threads, and GPUs with their streams, library handles and staging
 * buffers. All of it is acquired when first needed.
 *
 * <p>Any number of threads may share a context, and any number of contexts may coexist. Most
 * programs need only {@link #shared()}.
 */
public final class ComputeContext implements AutoCloseable {
  private static volatile ComputeContext shared;

  static {
    NativeContext.reveal(ComputeContext::handle);
  }

  private final long handle;
  private final Runnable release;
  private final Blas blas = new Blas(this);

  private ComputeContext(long handle, boolean isOwner) {
    this.handle = handle;
    release =
        isOwner
            ? Cleaners.SHARED.register(this, () -> NativeContext.close(handle))::clean
            : () -> {};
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
      NativeLibrary.load();
      shared = new ComputeContext(NativeContext.openShared(), false);
    }
    return shared;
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
      return new Stats(NativeContext.stats(handle));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Frees the context's threads and memory, its training sets included, once the calls now running
   * have finished. Later calls throw {@link IllegalStateException}. Closing twice does nothing, and
   * a context that is never closed is freed some time after it becomes unreachable.
   */
  @Override
  public void close() {
    release.run();
  }

  /** Keep the context reachable while using this, or the cleaner may close it. */
  long handle() {
    return handle;
  }

  /**
   * Collects a context's settings; not thread-safe. One that is left unset comes from {@code
   * spark.firesteel.NAME} in Spark's configuration or the system properties, else the property
   * {@code firesteel.NAME}, else an environment variable such as {@code
   * FIRESTEEL_DEVICE_MEMORY_LIMIT}, else its default.
   */
  public static final class Builder {
    private final Map<String, String> settings = new LinkedHashMap<>();

    private Builder() {}

    /**
     * Sets where calls run. The default is {@link Backend#AUTO}.
     *
     * @param backend the back end
     * @return this builder
     */
    public Builder backend(Backend backend) {
      settings.put("backend", Objects.requireNonNull(backend, "backend is null").name());
      return this;
    }

    /**
     * Sets the GPUs to use. The default is all of them. Calls go to each in turn, and a large
     * product is spread over all. A GPU that is listed twice acts as two devices.
     *
     * @param devices one or more CUDA ordinals
     * @return this builder
     */
    public Builder devices(int... devices) {
      int[] ordinals = Objects.requireNonNull(devices, "devices is null").clone();
      if (Arrays.stream(ordinals).min().orElse(-1) < 0) {
        throw new IllegalArgumentException(
            "devices is " + Arrays.toString(ordinals) + ", but must be GPU numbers from 0 up");
      }
      settings.put(
          "devices",
          Arrays.stream(ordinals).mapToObj(Integer::toString).collect(Collectors.joining(",")));
      return this;
    }

    /**
     * Sets how many CPU threads work on one call, the caller's among them. They compute on the CPU
     * back end and copy on the GPU's. The default is one for each processor.
     *
     * @param threads from 1 to 1024
     * @return this builder
     */
    public Builder threads(int threads) {
      return positive("threads", threads);
    }

    /**
     * Limits the memory held on each device. A larger product is computed in tiles, and training
     * rows beyond it stay on the host and stream through. The default is 90% of what is free when
     * the device is first used.
     *
     * @param bytes the limit for each entry of the device list
     * @return this builder
     */
    public Builder deviceMemoryLimit(long bytes) {
      return positive("deviceMemoryLimit", bytes);
    }

    /**
     * Limits the native host memory held for staging, scratch and training rows. The default is a
     * quarter of the machine's memory or of the container's limit, or half of what the Java heap
     * leaves if that is less.
     *
     * @param bytes the limit for the whole context
     * @return this builder
     */
    public Builder hostMemoryLimit(long bytes) {
      return positive("hostMemoryLimit", bytes);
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
      NativeLibrary.load();
      String[] names = settings.keySet().toArray(String[]::new);
      String[] values = settings.values().toArray(String[]::new);
      return new ComputeContext(NativeContext.open(names, values), true);
    }

    private Builder positive(String name, long value) {
      if (value <= 0) {
        throw new IllegalArgumentException(name + " is " + value + ", but must be positive");
      }
      settings.put(name, Long.toString(value));
      return this;
    }
  }
}
