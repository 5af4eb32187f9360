package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.KMeansFit;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's k-means, trained by Firesteel: the same parameters, the same start from the same seed,
 * and Spark's own model class with its summary. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class KMeans extends org.apache.spark.ml.clustering.KMeans {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public KMeans() {
    DefaultSeeds.takeStocks(this, KMeans.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public KMeans(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, KMeans.class);
  }

  /**
   * Opens a saved estimator, whether Firesteel or stock Spark saved it.
   *
   * @param path where it was saved
   * @return the estimator, as one of this class
   */
  public static KMeans load(String path) {
    return read().load(path);
  }

  /**
   * Returns a reader of saved estimators.
   *
   * @return a new reader
   */
  public static Reader read() {
    return new Reader();
  }

  /**
   * Returns a writer that saves this as Spark's own estimator, so that it opens without Firesteel,
   * also inside a pipeline or a tuned model. Only {@link #load} makes it one of this class again.
   */
  @Override
  public MLWriter write() {
    return copyValues(new org.apache.spark.ml.clustering.KMeans(uid()), ParamMap.empty()).write();
  }

  @Override
  public KMeansModel fit(Dataset<?> dataset) {
    return new KMeansFit(this, dataset).run().orElseGet(() -> super.fit(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public KMeans copy(ParamMap extra) {
    return (KMeans) super.copy(extra);
  }

  @Override
  public KMeans setK(int value) {
    super.setK(value);
    return this;
  }

  @Override
  public KMeans setInitMode(String value) {
    super.setInitMode(value);
    return this;
  }

  @Override
  public KMeans setInitSteps(int value) {
    super.setInitSteps(value);
    return this;
  }

  @Override
  public KMeans setDistanceMeasure(String value) {
    super.setDistanceMeasure(value);
    return this;
  }

  @Override
  public KMeans setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public KMeans setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public KMeans setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public KMeans setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public KMeans setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public KMeans setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public KMeans setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public KMeans setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  /**
   * Sets a parameter that only newer Sparks have, and that matters only if stock Spark does the
   * fit.
   *
   * @param value the name of a storage level
   * @return this estimator
   * @throws java.util.NoSuchElementException on a Spark that lacks the parameter, such as 4.0
   */
  public KMeans setIntermediateStorageLevel(String value) {
    set("intermediateStorageLevel", value);
    return this;
  }

  /** Opens saved estimators as Firesteel's. */
  public static final class Reader extends MLReader<org.apache.spark.ml.clustering.KMeans> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public KMeans load(String path) {
      var stock = org.apache.spark.ml.clustering.KMeans.read().session(sparkSession()).load(path);
      return stock.copyValues(new KMeans(stock.uid()), ParamMap.empty());
    }
  }
}
