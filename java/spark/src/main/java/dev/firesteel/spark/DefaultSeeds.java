package dev.firesteel.spark;

import org.apache.spark.ml.param.shared.HasSeed;

/** Spark's default seed is the hash of the class's name, so a subclass would draw otherwise. */
final class DefaultSeeds {
  private DefaultSeeds() {}

  /**
   * Gives an instance of one of Firesteel's classes stock's seed. A user's subclass keeps its own.
   */
  static void takeStocks(HasSeed instance, Class<?> own) {
    if (instance.getClass() == own) {
      instance.setDefault(instance.seed(), (long) own.getSuperclass().getName().hashCode());
    }
  }
}
