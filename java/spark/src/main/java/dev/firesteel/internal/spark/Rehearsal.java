package dev.firesteel.internal.spark;

import java.util.function.Supplier;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.param.Param;
import org.apache.spark.sql.Dataset;

/** Runs stock's own code, with or without the agent. */
public final class Rehearsal {
  private static final ThreadLocal<Object> INSTANCE = new ThreadLocal<>();

  private Rehearsal() {}

  /** Whether this thread is rehearsing the instance, so that the agent must leave it to stock. */
  public static boolean isOf(Object instance) {
    return instance == INSTANCE.get();
  }

  /** Whether this thread is rehearsing anything. */
  public static boolean isRunning() {
    return INSTANCE.get() != null;
  }

  /** Runs the shortest fit that makes all of stock's checks. */
  public static void fit(Estimator<?> stock, Dataset<?> dataset) {
    for (String name : new String[] {"maxIter", "initSteps"}) {
      if (stock.hasParam(name)) {
        Param<Object> steps = stock.getParam(name);
        stock.set(steps, Math.min(1, (Integer) stock.getOrDefault(steps)));
      }
    }
    unpatched(stock, () -> stock.fit(dataset));
  }

  /** Makes a call, on an instance of stock's own class, that the agent leaves alone. */
  public static <T> T unpatched(Object stock, Supplier<T> call) {
    Object outer = INSTANCE.get();
    INSTANCE.set(stock);
    try {
      return call.get();
    } finally {
      INSTANCE.set(outer);
    }
  }
}
