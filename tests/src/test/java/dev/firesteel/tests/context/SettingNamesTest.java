package dev.firesteel.tests.context;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.internal.SettingNames;
import dev.firesteel.tests.support.Checkout;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Probe;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Settings whose names are misspelt. */
class SettingNamesTest {
  @ParameterizedTest
  @CsvSource({
    "spark.firesteel.backnd, spark.firesteel.backend",
    "spark.firesteel.hostmemorylimit, spark.firesteel.hostMemoryLimit",
    "firesteel.deviceMemory, firesteel.deviceMemoryLimit",
    "firesteel.device, firesteel.devices",
    "firesteel.numThreads, firesteel.threads",
    "FIRESTEEL_KERNELCACHE, FIRESTEEL_KERNEL_CACHE"
  })
  void theNearestSettingIsNamed(String typed, String meant) {
    assertTrue(SettingNames.isUnknown(typed) && !SettingNames.isUnknown(meant));
    assertEquals(
        typed + " is not a setting; the nearest is " + meant, SettingNames.complaint(typed));
  }

  @Test
  void eachUnknownPropertyOrVariableGetsOneWarning() {
    String output =
        new ChildJvm()
            .options("-Dfiresteel.thraeds=2", "-Dfiresteel.threads=2", "-Dfiresteel.fuzz.seed=2")
            .variable("FIRESTEEL_BACKND", "cpu")
            .variable("FIRESTEEL_JAR", "any.jar")
            .run(Probe.class, "score", "small", "small");
    assertContains(
        output,
        "firesteel.thraeds is not a setting; the nearest is firesteel.threads",
        "FIRESTEEL_BACKND is not a setting; the nearest is FIRESTEEL_BACKEND",
        "small: right");
    assertEquals(2, output.lines().filter(line -> line.contains("not a setting")).count(), output);
  }

  @Test
  @EnabledIf(value = Checkout.IS_HERE, disabledReason = "there is no source tree")
  void theNamesAreThoseThatTheManualListsAndTheCodeReads() {
    String page = Checkout.read(Checkout.ROOT.resolve("docs/configuration.md"));
    String table = page.substring(page.indexOf("| Name | Default |")).split("\n\n")[0];
    assertEquals(Set.copyOf(SettingNames.ALL), found("(?m)^\\| `(\\w+)`", table));
    String reader = Checkout.sources("native/runtime/src/settings.rs").get(0);
    Set<String> read = found("(?:\\.get|flag)\\(\"(\\w+)\"", reader);
    assertTrue(read.contains("backend") && SettingNames.ALL.containsAll(read), read.toString());
  }

  private static Set<String> found(String pattern, String text) {
    return Pattern.compile(pattern)
        .matcher(text)
        .results()
        .map(match -> match.group(1))
        .collect(Collectors.toSet());
  }
}
