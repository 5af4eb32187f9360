package dev.firesteel.internal.spark.agent;

import java.net.URI;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;

/** Sends this jar to the executors, for the ways in that give it only to the driver. */
public final class ExecutorJar {
  private static final Set<Object> SERVED = Collections.newSetFromMap(new WeakHashMap<>());

  private ExecutorJar() {}

  public static void send(SparkSession session) {
    send(session.sparkContext(), session);
  }

  /** Spark keeps each session's jars apart. A program of RDDs has none, and passes null. */
  static synchronized void send(SparkContext spark, SparkSession session) {
    Object user = session == null ? spark : session;
    if (spark.isLocal() || SERVED.contains(user)) {
      return;
    }
    URL location = ExecutorJar.class.getProtectionDomain().getCodeSource().getLocation();
    Path jar = Path.of(URI.create(location.toString()));
    boolean isSubmitted =
        Stream.of("spark.jars", "spark.yarn.dist.jars")
            .flatMap(key -> Stream.of(spark.conf().get(key, "").split(",")))
            .anyMatch(other -> ("/" + other).endsWith("/" + jar.getFileName()));
    if (!isSubmitted && Files.isRegularFile(jar)) {
      spark.addJar(jar.toUri().toString());
    }
    SERVED.add(user);
  }
}
