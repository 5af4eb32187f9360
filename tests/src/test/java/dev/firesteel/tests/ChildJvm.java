package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A fresh JVM, on this one's back end unless told otherwise. */
final class ChildJvm {
  static final Path JAR = Resources.origin(ComputeContext.class);

  private final ProcessBuilder builder =
      new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString());
  private int expectedStatus;

  ChildJvm() {
    if (Runtime.version().feature() >= 24) {
      options("--enable-native-access=ALL-UNNAMED");
    }
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("firesteel.")) {
        options("-D" + name + "=" + System.getProperty(name));
      }
    }
  }

  ChildJvm options(String... options) {
    builder.command().addAll(List.of(options));
    return this;
  }

  ChildJvm backend(String backend) {
    return options("-Dfiresteel.backend=" + backend);
  }

  ChildJvm variable(String name, Object value) {
    builder.environment().put(name, value.toString());
    return this;
  }

  ChildJvm expectStatus(int status) {
    expectedStatus = status;
    return this;
  }

  String info() {
    return options("-jar", JAR.toString(), "info").run();
  }

  String run(Class<?> main, String... arguments) {
    return options("-cp", JAR + ":" + Resources.origin(main), main.getName())
        .options(arguments)
        .run();
  }

  /** Runs to the end, checks the exit status, and returns both output streams. */
  String run() {
    try {
      Path log = Files.createTempFile("child", ".log");
      Process process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
      try {
        boolean ended = process.waitFor(5, TimeUnit.MINUTES);
        String output = Files.readString(log);
        assertTrue(ended, () -> "hung:\n" + output);
        assertEquals(expectedStatus, process.exitValue(), output);
        return output;
      } finally {
        process.destroyForcibly();
        Files.delete(log);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }
}
