package dev.firesteel.tests.robustness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.ChildJvm;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The properties {@code firesteel.fuzz.calls} and {@code firesteel.fuzz.seed} set the run. */
class FuzzTest {
  private static final long CALLS =
      Long.getLong("firesteel.fuzz.calls", Checks.hasGpu() ? 60_000 : 100_000);
  private static final long SEED = Long.getLong("firesteel.fuzz.seed", 1);

  @Test
  void everyEntryPointSurvivesAbuse(@TempDir Path folder) throws IOException {
    Path note = Files.createFile(folder.resolve("latest-call"));
    ChildJvm jvm =
        new ChildJvm()
            .options(Footprints.STEADY_JVM)
            // It puts guards round each pinned array, and checks them.
            .options("-Xcheck:jni")
            .options("-Dfiresteel.hostMemoryLimit=32m", "-Dfiresteel.deviceMemoryLimit=32m")
            // Otherwise malloc keeps some large blocks after they are freed, which looks like a
            // leak.
            .variable("MALLOC_MMAP_THRESHOLD_", 1 << 20)
            .allow(Duration.ofMinutes(5).plusMillis(10 * CALLS));
    String output;
    try {
      output = jvm.run(FuzzProgram.class, "" + SEED, "" + CALLS, note.toString());
    } catch (AssertionError failure) {
      String latest = new String(Files.readAllBytes(note), UTF_8).replaceFirst("(?s)\0.*", "");
      throw new AssertionError(failure.getMessage() + "\nIt ended at " + latest, failure);
    }
    System.out.print(output);
    assertFalse(output.matches("(?is).*warning[^\n]*(JNI|native method).*"), output);
  }
}
