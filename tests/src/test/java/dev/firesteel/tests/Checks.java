package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import org.junit.jupiter.api.function.Executable;

/** Assertions and conditions that several tests share. */
final class Checks {
  /** For {@code @EnabledIf} and {@code @DisabledIf}. */
  static final String HAS_GPU = "dev.firesteel.tests.Checks#hasGpu";

  private Checks() {}

  static boolean hasGpu() {
    try {
      ComputeContext.builder().backend(Backend.GPU).build().close();
      return true;
    } catch (IllegalStateException noGpu) {
      return false;
    }
  }

  /** The call throws the exception for a null or for a bad argument, as the message implies. */
  static void assertRefused(String messageStart, Executable call) {
    Class<? extends RuntimeException> type =
        messageStart.endsWith(" is null")
            ? NullPointerException.class
            : IllegalArgumentException.class;
    String message = assertThrows(type, call).getMessage();
    assertTrue(message.startsWith(messageStart), message);
  }

  static void assertContains(String text, String... parts) {
    for (String part : parts) {
      assertTrue(text.contains(part), () -> "no \"" + part + "\" in:\n" + text);
    }
  }
}
