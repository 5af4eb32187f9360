package dev.firesteel;

import java.util.Map;

/**
 * A context's live {@link Stats}, for JMX. A context with the setting {@code jmx} is registered in
 * the platform's server as {@code dev.firesteel:type=ComputeContext,id=N} until it is closed.
 *
 * <p>Later releases may add methods, so use this for proxies, and do not implement it.
 */
public interface StatsMXBean {
  /**
   * Reads {@link Stats#cpuCalls}.
   *
   * @return its value now
   */
  long getCpuCalls();

  /**
   * Reads {@link Stats#deviceCalls}.
   *
   * @return its value now
   */
  long[] getDeviceCalls();

  /**
   * Reads {@link Stats#hostBytes}.
   *
   * @return its value now
   */
  long getHostBytes();

  /**
   * Reads {@link Stats#pageLockedBytes}.
   *
   * @return its value now
   */
  long getPageLockedBytes();

  /**
   * Reads {@link Stats#deviceBytes}.
   *
   * @return its value now
   */
  long getDeviceBytes();

  /**
   * Reads {@link Stats#residentHostBytes}.
   *
   * @return its value now
   */
  long getResidentHostBytes();

  /**
   * Reads {@link Stats#residentDeviceBytes}.
   *
   * @return its value now
   */
  long getResidentDeviceBytes();

  /**
   * Reads {@link Stats#count}.
   *
   * @return its value now, by the name of each activity
   */
  Map<String, Long> getCounts();

  /**
   * Reads {@link Stats#bytes}.
   *
   * @return its value now, by the name of each activity
   */
  Map<String, Long> getBytes();

  /**
   * Reads {@link Stats#time}, in nanoseconds.
   *
   * @return its value now, by the name of each activity
   */
  Map<String, Long> getNanos();
}
