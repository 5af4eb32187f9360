package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.firesteel.Backend;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.OnBothBackEnds;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.io.TempDir;

/** The property {@code firesteel.soak.seconds} sets the length. */
class SoakTest {
  private static final long SECONDS = Long.getLong("firesteel.soak.seconds", 3);

  @TempDir Path crashes;

  @OnBothBackEnds
  void memoryStaysFlatUnderMixedWork(Backend backend) {
    System.out.print(backend + ": " + soak(backend, SECONDS, "return"));
  }

  @OnBothBackEnds
  void theJvmEndsCleanlyWithWorkInFlight(Backend backend) {
    for (long tries = 0; tries <= Math.min(SECONDS / 10, 20); tries++) {
      soak(backend, 0, "exit");
      soak(backend, 0, "return");
    }
  }

  private String soak(Backend backend, long seconds, String ending) {
    Checks.on(backend);
    ChildJvm jvm =
        new ChildJvm()
            .backend(backend.name())
            .options(Footprints.STEADY_JVM)
            .options("-Dfiresteel.hostMemoryLimit=1g", "-Dfiresteel.deviceMemoryLimit=1g")
            .options("-XX:ErrorFile=" + crashes.resolve("hs_err.log"))
            .allow(Duration.ofMinutes(3).plusSeconds(seconds));
    String output = jvm.run(SoakProgram.class, "" + seconds, ending);
    assertContains(output, "leaving with work in flight");
    assertFalse(output.contains("panicked"), output);
    assertArrayEquals(new String[0], crashes.toFile().list(), output);
    return output;
  }
}
