package dev.firesteel.bench;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

final class Resources {
  private Resources() {}

  /** Copies a file out of the jar, until the JVM exits. */
  static Path unpack(String name) throws IOException {
    Path file = Files.createTempFile("firesteel-", name);
    file.toFile().deleteOnExit();
    try (InputStream in = Resources.class.getResourceAsStream("/" + name)) {
      Files.copy(in, file, StandardCopyOption.REPLACE_EXISTING);
    }
    return file;
  }
}
