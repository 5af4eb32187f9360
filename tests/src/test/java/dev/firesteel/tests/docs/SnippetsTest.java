package dev.firesteel.tests.docs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.Printed;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs the manual's Java blocks, which examples/build.gradle has compiled. */
class SnippetsTest {
  private static final Pattern STATED_OUTPUT = Pattern.compile("System\\.out\\.println.*; // (.*)");

  static Stream<Page.Block> javaBlocks() throws ClassNotFoundException {
    return Page.packed().stream()
        .flatMap(page -> page.blocks.stream())
        .filter(block -> block.kind.equals("java"));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("javaBlocks")
  void aBlockPrintsWhatItsCommentsSay(Page.Block block) throws ReflectiveOperationException {
    Class<?> page = Class.forName("manual." + block.page.replace(".md", "").replaceAll("\\W", "_"));
    var snippet =
        MethodHandles.publicLookup()
            .findStatic(page, "line" + block.line, MethodType.methodType(void.class));
    assumeTrue(!block.text.contains("Gpu.of(") || Checks.hasGpu(), "there is no GPU");

    assertEquals(
        STATED_OUTPUT
            .matcher(block.text)
            .results()
            .map(stated -> stated.group(1) + "\n")
            .collect(Collectors.joining()),
        Printed.toOut(() -> snippet.invoke()),
        block.toString());
  }
}
