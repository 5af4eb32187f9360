package dev.firesteel.internal.spark.agent;

import dev.firesteel.internal.spark.EstimatorTable;
import dev.firesteel.internal.spark.fits.Rehearsal;
import dev.firesteel.internal.spark.fits.SparkFit;
import java.lang.reflect.InvocationTargetException;
import org.apache.spark.sql.Dataset;

/** What stock estimators call first, once the agent has patched them. */
public final class StockFits {
  /** Nobody chose this class in their code, so it keeps to the range of versions that is tested. */
  private static final String KNOWN_VERSIONS = "(3\\.5|4\\.[0-3])\\..*";

  private StockFits() {}

  /** Returns the model, or null to let stock's own code run. */
  public static Object fit(Object estimator, Object rows) throws Throwable {
    EstimatorTable.Entry entry = EstimatorTable.forEstimator(estimator);
    // Firesteel's own estimators reach stock's code only when they have left a fit to it.
    if (rows == null
        || Rehearsal.isOf(estimator)
        || Class.forName(entry.firesteelClass).isInstance(estimator)) {
      return null;
    }
    Dataset<?> dataset = (Dataset<?>) rows;
    SparkFit<?, ?, ?> fit = newFit(entry, estimator, dataset);
    String version = dataset.sparkSession().version();
    if (!version.matches(KNOWN_VERSIONS)) {
      return fit.leaveToStock("the agent does not know Spark " + version).orElse(null);
    }
    ExecutorJar.send(dataset.sparkSession());
    return fit.run().orElse(null);
  }

  private static SparkFit<?, ?, ?> newFit(
      EstimatorTable.Entry entry, Object estimator, Dataset<?> dataset) throws Throwable {
    try {
      return (SparkFit<?, ?, ?>)
          Class.forName(entry.fitClass)
              .getConstructor(Class.forName(entry.stockClass), Dataset.class)
              .newInstance(estimator, dataset);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }
}
