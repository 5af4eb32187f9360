package dev.firesteel.tests.docs;

import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.internal.SettingNames;
import dev.firesteel.tests.support.Checkout;
import java.nio.file.Files;
import java.util.Locale;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Checks that the things of ours which a command or a quotation names are in the source tree. */
final class Mentions {
  private final String makefile = Checkout.read(Checkout.ROOT.resolve("Makefile"));

  /** With each string literal that spans lines joined up. */
  private final String product =
      String.join("\n", Checkout.sources("native", "java/core", "java/spark", "python/src"))
          .replaceAll("\\\\\n *|\"\\s+\\+ \"", "");

  private final String everything =
      product + makefile + Checkout.sources("java/bench", "python", "tests");

  /** Returns how many things the text names. */
  int check(String text) {
    return check(text, "make target", "\\bmake((?: [a-z][\\w-]*)+)", eachWord(this::isTarget))
        + check(text, "make variable", "\\bmake .*?\\b([A-Z_]+)=", name -> hasLine(name + " ?="))
        + check(text, "benchmark", "BENCH=\"?([\\w -]+)", eachWord(this::isQuoted))
        + check(
            text,
            "setting",
            "(?:-D|spark\\.|(?<![\\w./-]))firesteel\\.(?!jar)([a-z]\\w+)",
            this::isSetting)
        + check(text, "variable", "\\bFIRESTEEL_([A-Z_]+)", this::isVariable)
        + check(
            text,
            "class or package",
            "\\b((?:dev\\.firesteel|org\\.junit)(?:\\.[a-z]+)*(?:\\.[A-Z]\\w+)?)",
            Mentions::isOnClassPath)
        + check(
            text,
            "example",
            "--class (\\w+)\\s",
            name -> exists("examples/spark/" + name + ".java"))
        + check(text, "jar", "\\b(firesteel(?:-[a-z-]+)?)\\.jar", Mentions::isBuilt)
        + check(
            text,
            "path",
            "(?<![\\w./-])(?:\\./)?((?:\\.ci|docs|examples|gradle|java|native|python|release|tests)/[\\w./-]*\\w|(?<=\\./)python)(?![\\w./-]*\\*)",
            Mentions::exists);
  }

  /** Dots, and words with a digit, stand for what varies. */
  void checkMessage(String message) {
    for (String part : message.replace('\n', ' ').split("\\.\\.\\.|;|\\S*\\d\\S*")) {
      assertTrue(product.contains(part.trim()), "no message has \"" + part.trim() + "\"");
    }
  }

  private static int check(String text, String what, String pattern, Predicate<String> isReal) {
    int count = 0;
    for (Matcher mention = Pattern.compile(pattern).matcher(text); mention.find(); count++) {
      assertTrue(isReal.test(mention.group(1)), "no such " + what + ": " + mention.group());
    }
    return count;
  }

  private static Predicate<String> eachWord(Predicate<String> isReal) {
    return words -> Stream.of(words.trim().split(" ")).allMatch(isReal);
  }

  private boolean hasLine(String start) {
    return makefile.contains("\n" + start);
  }

  private boolean isTarget(String name) {
    return hasLine(name + ":");
  }

  private boolean isQuoted(String name) {
    return everything.contains('"' + name + '"');
  }

  private boolean isSetting(String name) {
    return SettingNames.ALL.contains(name) || isQuoted("firesteel." + name);
  }

  private boolean isVariable(String name) {
    String setting =
        Pattern.compile("_(.)")
            .matcher(name.toLowerCase(Locale.ROOT))
            .replaceAll(letter -> letter.group(1).toUpperCase(Locale.ROOT));
    return isSetting(setting) || isQuoted("FIRESTEEL_" + name);
  }

  /** Without loading it, which for some would take Spark. */
  private static boolean isOnClassPath(String name) {
    String path = "/" + name.replace('.', '/');
    return Stream.of(path, path + ".class").anyMatch(it -> Mentions.class.getResource(it) != null);
  }

  /** A program's standalone jar is named after its project. */
  private static boolean isBuilt(String jar) {
    return Checkout.sources("settings.gradle", "java/core/build.gradle", "tests/spark.gradle")
        .stream()
        .anyMatch(
            script ->
                script.contains("'" + jar + ".jar'")
                    || script.contains("'" + jar.replace("firesteel-", "") + "',"));
  }

  private static boolean exists(String path) {
    return Files.exists(Checkout.ROOT.resolve(path));
  }
}
