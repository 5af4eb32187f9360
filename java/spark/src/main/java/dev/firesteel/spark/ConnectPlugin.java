package dev.firesteel.spark;

import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.sql.connect.plugin.MLBackendPlugin;

/**
 * Has a Spark Connect server fit with Firesteel's estimators where its clients ask for MLlib's.
 * Name this class in {@code spark.connect.ml.backend.classes}. It needs Spark 4.
 */
public final class ConnectPlugin implements MLBackendPlugin {
  /** Makes the plugin. Spark calls this. */
  public ConnectPlugin() {}

  @Override
  public Optional<String> transform(String className) {
    return Stream.of(LogisticRegression.class, LinearRegression.class, KMeans.class, PCA.class)
        .filter(ours -> ours.getSuperclass().getName().equals(className))
        .map(Class::getName)
        .findAny();
  }
}
