package dev.firesteel.internal;

import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The names of all settings, and what to say of a misspelt one. It needs no native library. */
public final class SettingNames {
  /** Every setting, without a prefix. */
  public static final List<String> ALL =
      List.of(
          "backend",
          "devices",
          "threads",
          "deviceMemoryLimit",
          "hostMemoryLimit",
          "traceLeaks",
          "jmx",
          "convolution",
          "productPrecision",
          "netlib",
          "cudaLibraryPath",
          "kernelCache",
          "tmpdir",
          "storage",
          "strict");

  private static final String VARIABLE = "FIRESTEEL_";
  private static final List<String> PREFIXES = List.of("spark.firesteel.", "firesteel.", VARIABLE);

  /** The build and the tests read these. */
  private static final Set<String> NOT_SETTINGS =
      Set.of(
          "FIRESTEEL_JAR",
          "FIRESTEEL_MEMCHECK",
          "firesteel.fuzz.calls",
          "firesteel.fuzz.seed",
          "firesteel.huge",
          "firesteel.soak.seconds");

  private static final Set<String> WARNED = ConcurrentHashMap.newKeySet();

  private SettingNames() {}

  /** Whether a key has one of Firesteel's prefixes, and yet names nothing. */
  public static boolean isUnknown(String key) {
    String prefix = prefixOf(key);
    return prefix != null && !NOT_SETTINGS.contains(key) && !isSetting(prefix, key);
  }

  /** Says that a key {@link #isUnknown}, and names the nearest one of the same form. */
  public static String complaint(String key) {
    String prefix = prefixOf(key);
    String typed = key.toLowerCase(Locale.ROOT);
    String nearest = null;
    int least = Integer.MAX_VALUE;
    for (String name : ALL) {
      String candidate = spell(prefix, name);
      int distance = editDistance(typed, candidate.toLowerCase(Locale.ROOT));
      if (distance < least) {
        least = distance;
        nearest = candidate;
      }
    }
    return key + " is not a setting; the nearest is " + nearest;
  }

  /**
   * Reads a setting that only Java acts on: from the given text unless that is null, or else from
   * the usual sources. The first choice is its default.
   */
  public static String choice(String name, String given, String... choices) {
    String text =
        Stream.of(
                given,
                System.getProperty(PREFIXES.get(0) + name),
                System.getProperty(PREFIXES.get(1) + name),
                System.getenv(spell(VARIABLE, name)))
            .filter(value -> value != null && !value.isBlank())
            .findFirst()
            .orElse(choices[0]);
    for (String choice : choices) {
      if (choice.equalsIgnoreCase(text.trim())) {
        return choice;
      }
    }
    throw new IllegalArgumentException(
        PREFIXES.get(0)
            + name
            + " is \""
            + text
            + "\", but must be "
            + String.join(" or ", choices));
  }

  /** Logs each unknown system property and environment variable, once. */
  public static void warnOfUnknown() {
    warnOfUnknown(System.getProperties().stringPropertyNames());
    warnOfUnknown(System.getenv().keySet());
  }

  private static void warnOfUnknown(Set<String> keys) {
    for (String key : keys) {
      if (isUnknown(key) && WARNED.add(key)) {
        System.getLogger("dev.firesteel").log(System.Logger.Level.WARNING, complaint(key));
      }
    }
  }

  private static String prefixOf(String key) {
    for (String prefix : PREFIXES) {
      if (key.startsWith(prefix)) {
        return prefix;
      }
    }
    return null;
  }

  private static boolean isSetting(String prefix, String key) {
    for (String name : ALL) {
      if (spell(prefix, name).equals(key)) {
        return true;
      }
    }
    return false;
  }

  private static String spell(String prefix, String name) {
    boolean isVariable = prefix.equals(VARIABLE);
    return prefix.concat(
        isVariable ? name.replaceAll("[A-Z]", "_$0").toUpperCase(Locale.ROOT) : name);
  }

  /** Edit distance in which a changed letter costs two, so that a shortened name stays near. */
  private static int editDistance(String from, String to) {
    int[][] shared = new int[from.length() + 1][to.length() + 1];
    for (int i = 0; i < from.length(); i++) {
      for (int j = 0; j < to.length(); j++) {
        shared[i + 1][j + 1] =
            from.charAt(i) == to.charAt(j)
                ? shared[i][j] + 1
                : Math.max(shared[i][j + 1], shared[i + 1][j]);
      }
    }
    return from.length() + to.length() - 2 * shared[from.length()][to.length()];
  }
}
