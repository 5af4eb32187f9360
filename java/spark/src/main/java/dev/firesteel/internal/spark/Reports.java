package dev.firesteel.internal.spark;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.stream.Collectors;
import org.slf4j.Logger;

/** The facts of this JVM's latest fits and fallbacks. */
public final class Reports {
  /** The prohibition of every fallback. */
  public static final String STRICT = "spark.firesteel.strict is true";

  private static final int MOST_KEPT = 10_000;
  private static final Deque<FitFacts> LATEST = new ArrayDeque<>();
  private static long count;

  private Reports() {}

  public static synchronized void add(FitFacts facts) {
    if (LATEST.size() == MOST_KEPT) {
      LATEST.removeFirst();
    }
    LATEST.addLast(facts);
    count++;
  }

  /** Logs and reports a fallback, or throws if there is a prohibition. */
  public static void fallBack(
      Logger log, String uid, String work, String prohibition, String reason) {
    if (prohibition != null) {
      throw new IllegalStateException(
          prohibition + ", but only stock Spark can do this " + work + ", because " + reason);
    }
    log.warn("Firesteel leaves {} to stock Spark, because {}", uid, reason);
    add(FitFacts.ofFallback(uid, reason));
  }

  /** How many have ever been added. */
  public static synchronized long count() {
    return count;
  }

  /** Those that are still kept, of the ones that were added after so many. */
  public static synchronized List<FitFacts> since(long earlier) {
    long older = Math.max(LATEST.size() - (count - earlier), 0);
    return LATEST.stream().skip(older).collect(Collectors.toCollection(ArrayList::new));
  }

  /** The oldest comes first. */
  public static synchronized List<FitFacts> all() {
    return List.copyOf(LATEST);
  }
}
