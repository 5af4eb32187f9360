package dev.firesteel.tests.docs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.firesteel.tests.support.Checkout;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Holds the manual to the source tree. CONTRIBUTING.md says how each kind of block is checked. */
@EnabledIf(value = Checkout.IS_HERE, disabledReason = "there is no source tree")
class ManualTest {
  private static Mentions mentions;
  private static List<String> testedPrograms;

  @BeforeAll
  static void readTheSources() {
    mentions = new Mentions();
    testedPrograms =
        Checkout.sources("examples", "python/tests", "tests/src/sparkTest").stream()
            .map(ManualTest::unindented)
            .collect(Collectors.toList());
  }

  static Stream<Path> pages() throws IOException {
    return Stream.concat(
        Stream.of("README.md", "CONTRIBUTING.md").map(Checkout.ROOT::resolve),
        Page.in(Checkout.ROOT.resolve("docs")).stream());
  }

  /** {@link SnippetsTest} has the Java blocks, and tests/install those of its page. */
  static Stream<Page.Block> blocks() throws IOException {
    return pages()
        .flatMap(page -> new Page(page).blocks.stream())
        .filter(block -> !block.kind.equals("java") && !block.page.equals("install.md"));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("blocks")
  void aBlockIsTrue(Page.Block block, @TempDir Path folder) throws Exception {
    switch (block.kind) {
      case "sh":
        shell(folder, "-n", block.text);
        String commands = block.text.replaceAll("(?m)(^|\\s)#.*", "");
        assertTrue(mentions.check(commands) > 0, "it names nothing that can be checked");
        break;
      case "sh run":
        runBesideTheJar(block.text, folder);
        break;
      case "text":
        mentions.checkMessage(block.text);
        break;
      case "diff":
        block.text.lines().forEach(line -> assertIsExcerpt(line.substring(1)));
        break;
      case "":
        fail("it does not say its language");
        break;
      default:
        assertIsExcerpt(block.text);
    }
  }

  @Test
  void theReadmeShowsTheQuickStart() {
    Page readme = new Page(Checkout.ROOT.resolve("README.md"));
    assertIsExcerpt(
        readme.blocks.stream().filter(it -> it.kind.equals("java")).findFirst().orElseThrow().text);
  }

  @ParameterizedTest
  @MethodSource("pages")
  void whatAPageNamesAndLinksToIsThere(Path page) {
    String prose = new Page(page).prose;
    assertFalse(prose.contains("```"), "a fence is not closed");
    all("`([^`]+)`", prose).forEach(mentions::check);
    for (String link : all("\\]\\((?!https:)([^)]+)\\)", prose)) {
      String[] parts = link.split("#");
      Path target = parts[0].isEmpty() ? page : page.resolveSibling(parts[0]);
      assertTrue(Files.exists(target), "no such file: " + link);
      assertTrue(
          parts.length == 1 || anchors(target).contains(parts[1]), "no such heading: " + link);
    }
  }

  @Test
  void theMessagesOfTheTroubleshootingPageAreTheProducts() {
    String prose = new Page(Checkout.ROOT.resolve("docs/troubleshooting.md")).prose;
    List<String> messages = all("(?m)^\\| `([^`]+)` \\|", prose);
    assertFalse(messages.isEmpty());
    messages.forEach(mentions::checkMessage);
  }

  @Test
  void theJavadocHasNoBlockThatNothingWouldCheck() {
    for (String source : Checkout.sources("java/core/src", "java/spark/src")) {
      assertEquals(List.of(), all("((?:<pre>|\\{@snippet).*\n.*)", source), "move it to docs/");
    }
  }

  private static void assertIsExcerpt(String text) {
    assertTrue(
        testedPrograms.stream().anyMatch(file -> file.contains(unindented(text))),
        "no program that the tests run has these lines:\n" + text);
  }

  private static String unindented(String text) {
    return text.lines().map(String::strip).collect(Collectors.joining("\n", "\n", "\n"));
  }

  /** The folder gets the jar, there and under build/, the quick start, and a program as app.jar. */
  private static void runBesideTheJar(String script, Path folder) throws Exception {
    assumeTrue(ToolProvider.getSystemJavaCompiler() != null, "there is no JDK");
    for (Path place : List.of(folder, Files.createDirectory(folder.resolve("build")))) {
      Files.copy(ChildJvm.JAR, place.resolve("firesteel.jar"));
    }
    Path example = Path.of("examples", "QuickStart.java");
    Files.createDirectory(folder.resolve(example).getParent());
    Files.copy(Checkout.ROOT.resolve(example), folder.resolve(example));
    Resources.copy("own-class.jar", folder.resolve("app.jar"));
    mentions.check(script);
    shell(folder, "-e", script);
  }

  private static void shell(Path folder, String option, String script) throws Exception {
    ProcessBuilder builder =
        new ProcessBuilder("bash", option, "-c", script)
            .directory(folder.toFile())
            .redirectErrorStream(true);
    builder
        .environment()
        .put("PATH", System.getProperty("java.home") + "/bin:" + System.getenv("PATH"));
    Process process = builder.start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertEquals(0, process.waitFor(), output);
  }

  /** As GitHub makes them. */
  private static List<String> anchors(Path page) {
    return all("(?m)^#+ (.*)", new Page(page).prose).stream()
        .map(
            heading ->
                heading.toLowerCase(Locale.ROOT).replaceAll("[^\\w -]", "").replace(' ', '-'))
        .collect(Collectors.toList());
  }

  private static List<String> all(String pattern, String text) {
    return Pattern.compile(pattern)
        .matcher(text)
        .results()
        .map(match -> match.group(1))
        .collect(Collectors.toList());
  }
}
