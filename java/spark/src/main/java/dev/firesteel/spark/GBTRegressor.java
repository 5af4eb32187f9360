package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.TreeFit;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's gradient-boosted trees, as a regressor, trained by Firesteel: the same parameters, the
 * same rules and draws, and Spark's own model class. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class GBTRegressor extends org.apache.spark.ml.regression.GBTRegressor {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public GBTRegressor() {
    DefaultSeeds.takeStocks(this, GBTRegressor.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public GBTRegressor(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, GBTRegressor.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static GBTRegressor load(String path) {
    return read().load(path);
  }

  /**
   * Returns a reader of saved ones.
   *
   * @return a new reader
   */
  public static Reader read() {
    return new Reader();
  }

  /** Returns a writer that saves this as Spark's own class, so that it opens without Firesteel. */
  @Override
  public MLWriter write() {
    return copyValues(new org.apache.spark.ml.regression.GBTRegressor(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public GBTRegressionModel train(Dataset<?> dataset) {
    return new TreeFit<GBTRegressionModel>(this, dataset)
        .run()
        .orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public GBTRegressor copy(ParamMap extra) {
    return (GBTRegressor) super.copy(extra);
  }

  @Override
  public GBTRegressor setMaxDepth(int value) {
    super.setMaxDepth(value);
    return this;
  }

  @Override
  public GBTRegressor setMaxBins(int value) {
    super.setMaxBins(value);
    return this;
  }

  @Override
  public GBTRegressor setMinInstancesPerNode(int value) {
    super.setMinInstancesPerNode(value);
    return this;
  }

  @Override
  public GBTRegressor setMinWeightFractionPerNode(double value) {
    super.setMinWeightFractionPerNode(value);
    return this;
  }

  @Override
  public GBTRegressor setMinInfoGain(double value) {
    super.setMinInfoGain(value);
    return this;
  }

  @Override
  public GBTRegressor setMaxMemoryInMB(int value) {
    super.setMaxMemoryInMB(value);
    return this;
  }

  @Override
  public GBTRegressor setCacheNodeIds(boolean value) {
    super.setCacheNodeIds(value);
    return this;
  }

  @Override
  public GBTRegressor setCheckpointInterval(int value) {
    super.setCheckpointInterval(value);
    return this;
  }

  @Override
  public GBTRegressor setImpurity(String value) {
    super.setImpurity(value);
    return this;
  }

  @Override
  public GBTRegressor setSubsamplingRate(double value) {
    super.setSubsamplingRate(value);
    return this;
  }

  @Override
  public GBTRegressor setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public GBTRegressor setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public GBTRegressor setStepSize(double value) {
    super.setStepSize(value);
    return this;
  }

  @Override
  public GBTRegressor setLossType(String value) {
    super.setLossType(value);
    return this;
  }

  @Override
  public GBTRegressor setFeatureSubsetStrategy(String value) {
    super.setFeatureSubsetStrategy(value);
    return this;
  }

  @Override
  public GBTRegressor setValidationIndicatorCol(String value) {
    super.setValidationIndicatorCol(value);
    return this;
  }

  @Override
  public GBTRegressor setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public GBTRegressor setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public GBTRegressor setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public GBTRegressor setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader extends MLReader<org.apache.spark.ml.regression.GBTRegressor> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public GBTRegressor load(String path) {
      var stock =
          org.apache.spark.ml.regression.GBTRegressor.read().session(sparkSession()).load(path);
      return stock.copyValues(new GBTRegressor(stock.uid()), ParamMap.empty());
    }
  }
}
