package dev.firesteel.tests.support;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Files on the class path, which is all that a GPU host has of the source tree. */
public final class Resources {
  public static final String LIBRARY =
      "dev/firesteel/native/linux-"
          + System.getProperty("os.arch").replace("amd64", "x86_64")
          + "/libfiresteel.so";

  private Resources() {}

  public static Path copy(String resource, Path file) throws IOException {
    Files.createDirectories(file.getParent());
    try (InputStream in = Resources.class.getResourceAsStream("/" + resource)) {
      Files.copy(in, file);
    }
    return file;
  }

  public static byte[] bytes(String resource) {
    try (InputStream in = Resources.class.getResourceAsStream("/" + resource)) {
      return in.readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The jar or folder that a class came from. */
  public static Path origin(Class<?> type) {
    try {
      return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
    } catch (URISyntaxException e) {
      throw new AssertionError(e);
    }
  }
}
