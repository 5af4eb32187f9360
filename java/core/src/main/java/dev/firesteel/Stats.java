package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.Counters;
import java.time.Duration;
import java.util.Locale;

/**
 * A snapshot of a context's counters. Calls with nothing to multiply, and single points scored on
 * the CPU, are not counted. Each pass of a fit over its rows is a call, and so is each step of an
 * operation on matrices.
 */
public final class Stats {
  /** Something whose count, bytes and time are added up. Later releases may add more. */
  public enum Activity {
    /** Memory taken for a matrix, a buffer or training rows, on a device or on the host. */
    ALLOCATION,
    /** Such memory given back. */
    FREE,
    /** Device memory taken from the driver, because the pool had none to fit. */
    DRIVER_ALLOCATION,
    /** One call's copy to a device, unless it is between buffers. The time is the caller's. */
    UPLOAD,
    /** One call's copy from a device. That of a matrix includes the wait for its queued work. */
    DOWNLOAD,
    /** A matrix put off a device. It is a download too if it had no other current copy. */
    EVICTION,
    /** A garbage collection that a lack of memory asked for. The bytes are those it freed. */
    COLLECTION,
    /** A call that went to the CPU under {@link Backend#AUTO}, because a GPU failed it. */
    FALLBACK,
    /**
     * Starting CUDA, a device or a library, compiling a kernel, timing a convolution's algorithms,
     * or page-locking staging bytes.
     */
    STARTUP
  }

  private final Counters counters;

  Stats(Counters counters) {
    this.counters = counters;
  }

  /**
   * Counts how often something happened.
   *
   * @param activity which one
   * @return the number since the context was built
   */
  public long count(Activity activity) {
    return counters.count(notNull(activity, "activity"));
  }

  /**
   * Adds up the bytes of an activity.
   *
   * @param activity which one
   * @return the total since the context was built
   */
  public long bytes(Activity activity) {
    return counters.bytes(notNull(activity, "activity"));
  }

  /**
   * Adds up the time of an activity, over all threads.
   *
   * @param activity which one
   * @return the total since the context was built
   */
  public Duration time(Activity activity) {
    return Duration.ofNanos(counters.nanos(notNull(activity, "activity")));
  }

  /**
   * Counts the calls that ran on the CPU.
   *
   * @return their number, fallbacks included
   */
  public long cpuCalls() {
    return counters.cpuCalls;
  }

  /**
   * Counts the calls that each device took part in.
   *
   * @return one count for each entry of the context's device list; empty where there is no GPU, or
   *     no call has needed one yet
   */
  public long[] deviceCalls() {
    return counters.deviceCalls();
  }

  /**
   * Counts the calls that failed on a GPU under {@link Backend#AUTO} and went to the CPU.
   *
   * @return their number
   */
  public long fallbacks() {
    return count(Activity.FALLBACK);
  }

  /**
   * Measures the native host memory held for staging, scratch, running fits and resident data.
   *
   * @return bytes, never more than the host memory limit
   */
  public long hostBytes() {
    return counters.hostBytes;
  }

  /**
   * Measures the page-locked part of {@link #hostBytes}.
   *
   * @return bytes, over all devices
   */
  public long pageLockedBytes() {
    return counters.pageLockedBytes;
  }

  /**
   * Measures the device memory held, in use or kept for the next call.
   *
   * @return bytes, over all devices
   */
  public long deviceBytes() {
    return counters.deviceBytes;
  }

  /**
   * Measures the part of {@link #hostBytes} that holds matrices, buffers, training rows and open
   * builders.
   *
   * @return bytes; 0 once all of that is closed
   */
  public long residentHostBytes() {
    return counters.residentHostBytes;
  }

  /**
   * Measures the part of {@link #deviceBytes} that holds matrices, buffers and training rows.
   *
   * @return bytes, over all devices; 0 once all of that is closed
   */
  public long residentDeviceBytes() {
    return counters.residentDeviceBytes;
  }

  /** Returns a table for people to read. Its form may change. */
  @Override
  public String toString() {
    StringBuilder table = new StringBuilder(row("", "count", "MiB", "ms"));
    table.append(row("CPU calls", whole(cpuCalls()), "", ""));
    long[] deviceCalls = deviceCalls();
    for (int device = 0; device < deviceCalls.length; device++) {
      table.append(row("Device " + device + " calls", whole(deviceCalls[device]), "", ""));
    }
    for (Activity activity : Activity.values()) {
      String name = activity.name().replace('_', ' ');
      table.append(
          row(
              name.charAt(0) + name.substring(1).toLowerCase(Locale.ROOT),
              whole(count(activity)),
              mebibytes(bytes(activity)),
              tenths(counters.nanos(activity) / 1e6)));
    }
    return table
        .append(row("Held on devices", "", mebibytes(deviceBytes()), ""))
        .append(row("  resident", "", mebibytes(residentDeviceBytes()), ""))
        .append(row("Held on the host", "", mebibytes(hostBytes()), ""))
        .append(row("  resident", "", mebibytes(residentHostBytes()), ""))
        .append(row("  page-locked", "", mebibytes(pageLockedBytes()), ""))
        .toString();
  }

  private static String row(Object... cells) {
    return String.format("%-17s %13s %13s %11s", cells).stripTrailing() + "\n";
  }

  private static String whole(long count) {
    return String.format(Locale.ROOT, "%,d", count);
  }

  private static String mebibytes(long bytes) {
    return tenths(bytes / 0x1p20);
  }

  private static String tenths(double value) {
    return String.format(Locale.ROOT, "%,.1f", value);
  }
}
