package dev.firesteel.tests.docs;

import dev.firesteel.tests.support.Checkout;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A page of the manual, cut into its fenced blocks and the prose between them. */
final class Page {
  private static final Pattern FENCE =
      Pattern.compile("(?ms)^[ >]*(`{3,}|~{3,})([^\n]*)\n(.*?)^[ >]*\\1$");

  final String name;
  final String prose;
  final List<Block> blocks = new ArrayList<>();

  Page(Path file) {
    String text = Checkout.read(file);
    name = file.getFileName().toString();
    prose = FENCE.matcher(text).replaceAll("");
    for (Matcher fence = FENCE.matcher(text); fence.find(); ) {
      long line = text.substring(0, fence.start()).lines().count() + 1;
      blocks.add(new Block(name, line, fence.group(2).trim(), fence.group(3)));
    }
  }

  /** The pages that the build packed beside their compiled Java blocks. */
  static List<Page> packed() throws ClassNotFoundException {
    Path jar = Resources.origin(Class.forName("manual.README"));
    try (FileSystem inside = FileSystems.newFileSystem(jar, (ClassLoader) null)) {
      return in(inside.getPath("manual")).stream().map(Page::new).collect(Collectors.toList());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The Markdown files in one folder. */
  static List<Path> in(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files
          .filter(file -> file.toString().endsWith(".md"))
          .sorted()
          .collect(Collectors.toList());
    }
  }

  /** A fenced block. Its kind is what follows the opening fence. */
  static final class Block {
    final String page;
    final long line;
    final String kind;
    final String text;

    Block(String page, long line, String kind, String text) {
      this.page = page;
      this.line = line;
      this.kind = kind;
      this.text = text;
    }

    @Override
    public String toString() {
      return page + ":" + line;
    }
  }
}
