package org.apache.spark.sql.connect.plugin;

import java.util.Optional;

/** The shape of Spark 4's interface, for compiling beside Spark 3.5. It is not shipped. */
public interface MLBackendPlugin {
  /** Returns the class to use in place of the named one, if any. */
  Optional<String> transform(String className);
}
