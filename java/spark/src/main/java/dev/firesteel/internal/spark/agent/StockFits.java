package dev.firesteel.internal.spark.agent;

import dev.firesteel.internal.spark.fits.KMeansFit;
import dev.firesteel.internal.spark.fits.LinearFit;
import dev.firesteel.internal.spark.fits.LogisticFit;
import dev.firesteel.internal.spark.fits.PcaFit;
import dev.firesteel.internal.spark.fits.Rehearsal;
import dev.firesteel.internal.spark.fits.SparkFit;
import java.net.URISyntaxException;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.sql.Dataset;

/** What stock estimators call first, once the agent has patched them. */
public final class StockFits {
  /** Nobody chose this class in their code, so it keeps to the range of versions that is tested. */
  private static final String KNOWN_VERSIONS = "(3\\.5|4\\.[0-3])\\..*";

  private StockFits() {}

  /** Returns the model, or null to let stock's own code run. */
  public static Object fit(Object estimator, Object rows) throws URISyntaxException {
    if (rows == null || Rehearsal.isOf(estimator)) {
      return null;
    }
    Dataset<?> dataset = (Dataset<?>) rows;
    SparkFit<?, ?, ?> fit = fitFor(estimator, dataset);
    if (fit == null) {
      return null;
    }
    String version = dataset.sparkSession().version();
    if (!version.matches(KNOWN_VERSIONS)) {
      return fit.leaveToStock("the agent does not know Spark " + version).orElse(null);
    }
    ExecutorJar.send(dataset.sparkSession());
    return fit.run().orElse(null);
  }

  /** Firesteel's own estimators reach stock's code only when they have left a fit to it. */
  private static SparkFit<?, ?, ?> fitFor(Object estimator, Dataset<?> dataset) {
    for (Class<?> type = estimator.getClass(); type != null; type = type.getSuperclass()) {
      if (type.getName().startsWith("dev.firesteel.spark.")) {
        return null;
      }
    }
    if (estimator instanceof LogisticRegression) {
      return new LogisticFit((LogisticRegression) estimator, dataset);
    }
    if (estimator instanceof LinearRegression) {
      return new LinearFit((LinearRegression) estimator, dataset);
    }
    return estimator instanceof KMeans
        ? new KMeansFit((KMeans) estimator, dataset)
        : new PcaFit((PCA) estimator, dataset);
  }
}
