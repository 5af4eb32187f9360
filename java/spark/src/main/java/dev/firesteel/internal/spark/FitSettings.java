package dev.firesteel.internal.spark;

import dev.firesteel.internal.NativeContext;
import dev.firesteel.internal.NativeLibrary;
import java.io.Serializable;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;
import scala.collection.Iterator;

/** A session's {@code spark.firesteel.*} settings when a fit began. They go with every task. */
public final class FitSettings implements Serializable {
  private static final long serialVersionUID = 1;
  private static final String PREFIX = "spark.firesteel.";
  private static final Pattern LOCAL_CORES =
      Pattern.compile("local(?:\\[|-cluster\\[[^,]*,)\\s*(\\d+)");

  private final TreeMap<String, String> settings = new TreeMap<>();
  private final boolean storesFloats;

  public FitSettings(SparkSession session) {
    for (Iterator<Tuple2<String, String>> all = session.conf().getAll().iterator();
        all.hasNext(); ) {
      Tuple2<String, String> pair = all.next();
      if (pair._1().startsWith(PREFIX) && !pair._2().isBlank()) {
        settings.put(pair._1().substring(PREFIX.length()), pair._2());
      }
    }
    storesFloats = onDriver("storage", "f64", "f32").equals("f32");
  }

  /** Whether falling back is forbidden. */
  boolean isGpuOnly() {
    return onDriver("backend", "auto", "gpu", "cpu").equals("gpu");
  }

  boolean storesFloats() {
    return storesFloats;
  }

  /** This JVM's context for rows. It is the shared one if their settings agree. */
  long context() {
    return open(settings);
  }

  /** One that needs no GPU, since a driver may have none, but factors large matrices on any. */
  long solverContext() {
    Map<String, String> lenient = new TreeMap<>(settings);
    if (isGpuOnly()) {
      lenient.put("backend", "auto");
    }
    return open(lenient);
  }

  /** The cores that Spark gave this executor. One task sums all its partitions, on all of them. */
  static int executorCores() {
    SparkConf conf = SparkEnv.get().conf();
    String master = conf.get("spark.master", "");
    Matcher local = LOCAL_CORES.matcher(master);
    int usual =
        local.lookingAt()
            ? Integer.parseInt(local.group(1))
            : master.matches("local|yarn.*|k8s:.*") ? 1 : Integer.MAX_VALUE;
    return master.matches("local(\\[.*)?") ? usual : conf.getInt("spark.executor.cores", usual);
  }

  private static long open(Map<String, String> settings) {
    NativeLibrary.load();
    long context =
        NativeContext.openProcessWide(
            settings.keySet().toArray(String[]::new), settings.values().toArray(String[]::new));
    NativeContext.publish(context);
    return context;
  }

  /** Reads a setting from the usual sources. The first choice is its default. */
  private String onDriver(String name, String... choices) {
    String text =
        Stream.of(
                settings.get(name),
                System.getProperty(PREFIX + name),
                System.getProperty("firesteel." + name),
                System.getenv("FIRESTEEL_" + name.toUpperCase(Locale.ROOT)))
            .filter(value -> value != null && !value.isBlank())
            .findFirst()
            .orElse(choices[0]);
    return Stream.of(choices)
        .filter(text.trim()::equalsIgnoreCase)
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    PREFIX
                        + name
                        + " is \""
                        + text
                        + "\", but must be "
                        + String.join(" or ", choices)));
  }
}
