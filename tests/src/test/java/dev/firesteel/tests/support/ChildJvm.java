package dev.firesteel.tests.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.ComputeContext;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assertions;
import org.junit.platform.commons.JUnitException;
import org.opentest4j.AssertionFailedError;

/** A fresh JVM, on this one's back end unless told otherwise. */
public final class ChildJvm {
  public static final Path JAR = Resources.origin(ComputeContext.class);

  private final ProcessBuilder builder =
      new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString());
  private int expectedStatus;
  private Duration allowed = Duration.ofMinutes(5);

  public ChildJvm() {
    if (Runtime.version().feature() >= 24) {
      options("--enable-native-access=ALL-UNNAMED");
    }
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("firesteel.")) {
        options("-D" + name + "=" + System.getProperty(name));
      }
    }
  }

  public ChildJvm options(String... options) {
    builder.command().addAll(List.of(options));
    return this;
  }

  public ChildJvm backend(String backend) {
    return options("-Dfiresteel.backend=" + backend);
  }

  public ChildJvm variable(String name, Object value) {
    builder.environment().put(name, value.toString());
    return this;
  }

  public ChildJvm expectStatus(int status) {
    expectedStatus = status;
    return this;
  }

  public ChildJvm allow(Duration time) {
    allowed = time;
    return this;
  }

  public String info() {
    return options("-jar", JAR.toString(), "info").run();
  }

  public String run(Class<?> main, String... arguments) {
    // The last three let the program use JUnit's assertions.
    String classPath =
        Stream.of(
                ComputeContext.class,
                main,
                Assertions.class,
                JUnitException.class,
                AssertionFailedError.class)
            .map(type -> Resources.origin(type).toString())
            .distinct()
            .collect(Collectors.joining(":"));
    return options("-cp", classPath, main.getName()).options(arguments).run();
  }

  /** Runs to the end, checks the exit status, and returns both output streams. */
  public String run() {
    try {
      Path log = Files.createTempFile("child", ".log");
      Process process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
      try {
        boolean ended = process.waitFor(allowed.toSeconds(), TimeUnit.SECONDS);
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
