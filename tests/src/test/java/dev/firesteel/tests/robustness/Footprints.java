package dev.firesteel.tests.robustness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import dev.firesteel.Stats;
import dev.firesteel.cuda.Gpu;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;

/** What this process holds at quiet moments, as the kernel and the driver count it. */
final class Footprints {
  /** A heap that is all there from the start, and a compiler that needs little memory. */
  static final String[] STEADY_JVM = {
    "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1"
  };

  private final List<Gauge> gauges = new ArrayList<>();

  /** A run may be too short to have used most kernels by the end of its warm-up. */
  Footprints(boolean warmsUpKernels) {
    boolean hasGpu = Gpu.count(ComputeContext.shared()) > 0;
    // CUDA's libraries load each of their kernels when it is first used.
    if (warmsUpKernels || !hasGpu) {
      gauges.add(new Gauge("resident MiB", hasGpu ? 64 : 24, () -> status("VmRSS") >> 10));
    } else {
      System.out.println("Skipped: the run is too short to check resident memory beside a GPU.");
    }
    gauges.add(new Gauge("threads", 16, () -> status("Threads") - idlePoolThreads()));
    gauges.add(new Gauge("open files", 8, () -> new File("/proc/self/fd").list().length));
    if (hasGpu) {
      Gpu gpu = Gpu.of(ComputeContext.shared());
      gauges.add(
          new Gauge("device MiB", 128, () -> gpu.device().memory() - gpu.freeMemory() >> 20));
    }
  }

  /**
   * Checks that the contexts hold nothing, now that all in them is closed, and reads the gauges.
   */
  void take(List<ComputeContext> contexts) {
    System.gc();
    contexts.forEach(Footprints::assertEmpty);
    gauges.forEach(gauge -> gauge.readings.add(gauge.source.getAsLong()));
  }

  private static void assertEmpty(ComputeContext context) {
    // The cleaner, and a closed stream's work, may take a moment.
    for (int naps = 0; heldBy(context) > 0 && naps < 200; naps++) {
      System.gc();
      Watchdog.sleep(50);
    }
    assertEquals(
        0, heldBy(context), () -> "bytes leaked:\n" + context.stats() + context.describe());
  }

  private static long heldBy(ComputeContext context) {
    context.releasePooledMemory();
    Stats stats = context.stats();
    // A context keeps its page-locked staging memory until it is closed.
    return stats.hostBytes()
        - stats.pageLockedBytes()
        + stats.deviceBytes()
        + stats.residentHostBytes()
        + stats.residentDeviceBytes();
  }

  /** The first third of the readings are warm-up. A leak lifts the last two above all of those. */
  void assertFlat() {
    for (Gauge gauge : gauges) {
      int count = gauge.readings.size();
      long early = gauge.readings.stream().limit(count / 3).max(Long::compare).orElseThrow();
      long late = gauge.readings.stream().skip(count - 2).min(Long::compare).orElseThrow();
      assertTrue(late - early <= gauge.slack, () -> "grew by over " + gauge.slack + ", " + gauge);
    }
  }

  /** Those that complete streams' futures come and go by the dozen, and end after a second idle. */
  private static long idlePoolThreads() {
    return Thread.getAllStackTraces().values().stream()
        .filter(stack -> Arrays.toString(stack).contains("SynchronousQueue.poll"))
        .count();
  }

  /** How far the process's memory has fallen from its peak. */
  static long mebibytesBelowPeak() {
    return status("VmHWM") - status("VmRSS") >> 10;
  }

  private static long status(String field) {
    try {
      String status = Files.readString(Path.of("/proc/self/status"));
      return Long.parseLong(status.replaceFirst("(?s).*\n" + field + ":\\s*(\\d+).*", "$1"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public String toString() {
    return gauges.stream().map(Gauge::toString).collect(Collectors.joining("\n"));
  }

  private static final class Gauge {
    final String name;
    final long slack;
    final LongSupplier source;
    final List<Long> readings = new ArrayList<>();

    Gauge(String name, long slack, LongSupplier source) {
      this.name = name;
      this.slack = slack;
      this.source = source;
    }

    @Override
    public String toString() {
      return name + ": " + readings;
    }
  }
}
