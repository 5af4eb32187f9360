package dev.firesteel.cuda;

import dev.firesteel.internal.jni.NativeCuda;
import dev.firesteel.internal.loading.NativeLibrary;
import java.util.ArrayList;
import java.util.List;

/** What the driver says about one GPU. To use it, see {@link Gpu}. */
public final class Device {
  private final int ordinal;
  private final int major;
  private final int minor;
  private final int multiprocessors;
  private final long memory;
  private final String name;

  private Device(int ordinal, String line) {
    String[] fields = line.split(" ", 5);
    this.ordinal = ordinal;
    major = Integer.parseInt(fields[0]);
    minor = Integer.parseInt(fields[1]);
    multiprocessors = Integer.parseInt(fields[2]);
    memory = Long.parseLong(fields[3]);
    name = fields[4];
  }

  /**
   * Lists the GPUs that this process can see. This loads the driver, but starts no GPU.
   *
   * @return them by ordinal; none where there is no usable driver, for which {@link
   *     dev.firesteel.ComputeContext#describe()} gives the reason
   */
  public static List<Device> list() {
    NativeLibrary.load();
    List<Device> all = new ArrayList<>();
    NativeCuda.devices().lines().forEach(line -> all.add(new Device(all.size(), line)));
    return List.copyOf(all);
  }

  /**
   * Gives CUDA's number for it.
   *
   * @return the device's index in {@link #list()}
   */
  public int ordinal() {
    return ordinal;
  }

  /**
   * Names the model.
   *
   * @return such as "NVIDIA H100 80GB HBM3"
   */
  public String name() {
    return name;
  }

  /**
   * Gives the first part of its compute capability.
   *
   * @return 8 for 8.6
   */
  public int computeCapabilityMajor() {
    return major;
  }

  /**
   * Gives the second part of its compute capability.
   *
   * @return 6 for 8.6
   */
  public int computeCapabilityMinor() {
    return minor;
  }

  /**
   * Counts its multiprocessors.
   *
   * @return their number
   */
  public int multiprocessors() {
    return multiprocessors;
  }

  /**
   * Gives the size of its memory.
   *
   * @return all its bytes, free or not
   */
  public long memory() {
    return memory;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Device && ordinal == ((Device) other).ordinal;
  }

  @Override
  public int hashCode() {
    return ordinal;
  }

  @Override
  public String toString() {
    return "GPU "
        + ordinal
        + ": "
        + name
        + ", compute capability "
        + major
        + "."
        + minor
        + ", "
        + (memory >> 20)
        + " MiB";
  }
}
