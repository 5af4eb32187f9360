package dev.firesteel;

import java.util.Arrays;
import java.util.Locale;

/**
 * A snapshot of a context's counters. Calls with nothing to multiply, and single points scored on
 * the CPU, are not counted. Each pass of a fit over its rows is a call.
 */
public final class Stats {
  private final long cpuCalls;
  private final long fallbacks;
  private final long hostBytes;
  private final long pageLockedBytes;
  private final long deviceBytes;
  private final long residentHostBytes;
  private final long residentDeviceBytes;
  private final long[] deviceCalls;

  Stats(long[] counters) {
    cpuCalls = counters[0];
    fallbacks = counters[1];
    hostBytes = counters[2];
    pageLockedBytes = counters[3];
    deviceBytes = counters[4];
    residentHostBytes = counters[5];
    residentDeviceBytes = counters[6];
    deviceCalls = Arrays.copyOfRange(counters, 7, counters.length);
  }

  /**
   * Counts the calls that ran on the CPU.
   *
   * @return their number, fallbacks included
   */
  public long cpuCalls() {
    return cpuCalls;
  }

  /**
   * Counts the calls that each device took part in.
   *
   * @return one count for each entry of the context's device list; empty where there is no GPU, or
   *     no call has needed one yet
   */
  public long[] deviceCalls() {
    return deviceCalls.clone();
  }

  /**
   * Counts the calls that failed on a GPU under {@link Backend#AUTO} and went to the CPU.
   *
   * @return their number
   */
  public long fallbacks() {
    return fallbacks;
  }

  /**
   * Measures the native host memory held for staging, scratch and resident data.
   *
   * @return bytes, never more than the host memory limit
   */
  public long hostBytes() {
    return hostBytes;
  }

  /**
   * Measures the page-locked part of {@link #hostBytes}.
   *
   * @return bytes, over all devices
   */
  public long pageLockedBytes() {
    return pageLockedBytes;
  }

  /**
   * Measures the device memory held, in use or kept for the next call.
   *
   * @return bytes, over all devices
   */
  public long deviceBytes() {
    return deviceBytes;
  }

  /**
   * Measures the part of {@link #hostBytes} that holds resident data, such as training rows.
   *
   * @return bytes; 0 once all of that is closed
   */
  public long residentHostBytes() {
    return residentHostBytes;
  }

  /**
   * Measures the part of {@link #deviceBytes} that holds resident data, such as training rows.
   *
   * @return bytes, over all devices; 0 once all of that is closed
   */
  public long residentDeviceBytes() {
    return residentDeviceBytes;
  }

  @Override
  public String toString() {
    return String.format(
        Locale.ROOT,
        "Stats[cpuCalls=%d, deviceCalls=%s, fallbacks=%d, hostBytes=%d, pageLockedBytes=%d,"
            + " deviceBytes=%d, residentHostBytes=%d, residentDeviceBytes=%d]",
        cpuCalls,
        Arrays.toString(deviceCalls),
        fallbacks,
        hostBytes,
        pageLockedBytes,
        deviceBytes,
        residentHostBytes,
        residentDeviceBytes);
  }
}
