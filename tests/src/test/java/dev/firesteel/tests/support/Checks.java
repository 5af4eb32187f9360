package dev.firesteel.tests.support;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.Stats;
import java.util.Arrays;
import java.util.function.Supplier;
import org.junit.jupiter.api.function.Executable;

/** Assertions and conditions that several tests share. */
public final class Checks {
  /** For {@code @EnabledIf} and {@code @DisabledIf}. */
  public static final String HAS_GPU = "dev.firesteel.tests.support.Checks#hasGpu";

  private Checks() {}

  public static boolean hasGpu() {
    try {
      ComputeContext.builder().backend(Backend.GPU).build().close();
      return true;
    } catch (IllegalStateException noGpu) {
      return false;
    }
  }

  /** Skips the test if it needs a GPU and there is none. */
  public static ComputeContext.Builder on(Backend backend) {
    assumeTrue(backend != Backend.GPU || hasGpu(), "there is no GPU");
    return ComputeContext.builder().backend(backend);
  }

  /** The bytes that matrices, buffers and training rows hold, on the host and on devices. */
  public static long resident(ComputeContext context) {
    Stats stats = context.stats();
    return stats.residentHostBytes() + stats.residentDeviceBytes();
  }

  /** For settings that the builder has no method for. */
  public static <T> T withProperty(String name, String value, Supplier<T> work) {
    String before = System.setProperty(name, value);
    try {
      return work.get();
    } finally {
      System.getProperties().compute(name, (key, now) -> before);
    }
  }

  /** The arrays agree to within a share of the largest magnitude that is expected. */
  public static void assertClose(double[] expected, double[] actual, double share, Object what) {
    double largest = Arrays.stream(expected).map(Math::abs).max().orElse(0);
    assertArrayEquals(expected, actual, share * largest, what.toString());
  }

  /** The call throws the exception for a null or for a bad argument, as the message implies. */
  public static void assertRefused(String messageStart, Executable call) {
    Class<? extends RuntimeException> type =
        messageStart.endsWith(" is null")
            ? NullPointerException.class
            : IllegalArgumentException.class;
    String message = assertThrows(type, call).getMessage();
    assertTrue(message.startsWith(messageStart), message);
  }

  public static void assertContains(String text, String... parts) {
    for (String part : parts) {
      assertTrue(text.contains(part), () -> "no \"" + part + "\" in:\n" + text);
    }
  }
}
