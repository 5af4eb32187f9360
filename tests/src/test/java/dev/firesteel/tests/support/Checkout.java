package dev.firesteel.tests.support;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The source tree that the tests were started in. A GPU host may have none. */
public final class Checkout {
  /** For {@code @EnabledIf}. */
  public static final String IS_HERE = "dev.firesteel.tests.support.Checkout#isHere";

  public static final Path ROOT =
      Stream.iterate(Path.of("").toAbsolutePath(), Objects::nonNull, Path::getParent)
          .filter(folder -> Files.exists(folder.resolve("native/jni/Cargo.toml")))
          .findFirst()
          .orElse(null);

  private Checkout() {}

  public static boolean isHere() {
    return ROOT != null;
  }

  /** The text of each file at or under these paths, less pages, test data and what was built. */
  public static List<String> sources(String... paths) {
    return Stream.of(paths)
        .flatMap(path -> filesUnder(ROOT.resolve(path)).stream())
        .filter(
            file ->
                !("/" + ROOT.relativize(file))
                    .matches(".*/(build|data|[._]\\w+_cache|__pycache__)/.*|.*\\.md"))
        .map(Checkout::read)
        .collect(Collectors.toList());
  }

  private static List<Path> filesUnder(Path path) {
    try (Stream<Path> files = Files.walk(path)) {
      return files.filter(Files::isRegularFile).collect(Collectors.toList());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static String read(Path file) {
    try {
      return new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
