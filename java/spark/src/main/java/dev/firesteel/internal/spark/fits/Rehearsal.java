package dev.firesteel.internal.spark.fits;

import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.param.Param;
import org.apache.spark.sql.Dataset;

/** The shortest fit of stock's own code that makes all its checks, with or without the agent. */
public final class Rehearsal {
  private static final ThreadLocal<Object> ESTIMATOR = new ThreadLocal<>();

  private Rehearsal() {}

  /** Whether this thread is rehearsing the estimator, so that the agent must leave it to stock. */
  public static boolean isOf(Object estimator) {
    return estimator == ESTIMATOR.get();
  }

  static void run(Estimator<?> stock, Dataset<?> dataset) {
    for (String name : new String[] {"maxIter", "initSteps"}) {
      if (stock.hasParam(name)) {
        Param<Object> steps = stock.getParam(name);
        stock.set(steps, Math.min(1, (Integer) stock.getOrDefault(steps)));
      }
    }
    ESTIMATOR.set(stock);
    try {
      stock.fit(dataset);
    } finally {
      ESTIMATOR.remove();
    }
  }
}
