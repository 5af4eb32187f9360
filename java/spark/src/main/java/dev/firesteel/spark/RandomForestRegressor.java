package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.TreeFit;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.RandomForestRegressionModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's random forest, as a regressor, trained by Firesteel: the same parameters, the same rules
 * and draws, and Spark's own model class. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class RandomForestRegressor extends org.apache.spark.ml.regression.RandomForestRegressor {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public RandomForestRegressor() {
    DefaultSeeds.takeStocks(this, RandomForestRegressor.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public RandomForestRegressor(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, RandomForestRegressor.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static RandomForestRegressor load(String path) {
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
    return copyValues(
            new org.apache.spark.ml.regression.RandomForestRegressor(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public RandomForestRegressionModel train(Dataset<?> dataset) {
    return new TreeFit<RandomForestRegressionModel>(this, dataset)
        .run()
        .orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public RandomForestRegressor copy(ParamMap extra) {
    return (RandomForestRegressor) super.copy(extra);
  }

  @Override
  public RandomForestRegressor setMaxDepth(int value) {
    super.setMaxDepth(value);
    return this;
  }

  @Override
  public RandomForestRegressor setMaxBins(int value) {
    super.setMaxBins(value);
    return this;
  }

  @Override
  public RandomForestRegressor setMinInstancesPerNode(int value) {
    super.setMinInstancesPerNode(value);
    return this;
  }

  @Override
  public RandomForestRegressor setMinWeightFractionPerNode(double value) {
    super.setMinWeightFractionPerNode(value);
    return this;
  }

  @Override
  public RandomForestRegressor setMinInfoGain(double value) {
    super.setMinInfoGain(value);
    return this;
  }

  @Override
  public RandomForestRegressor setMaxMemoryInMB(int value) {
    super.setMaxMemoryInMB(value);
    return this;
  }

  @Override
  public RandomForestRegressor setCacheNodeIds(boolean value) {
    super.setCacheNodeIds(value);
    return this;
  }

  @Override
  public RandomForestRegressor setCheckpointInterval(int value) {
    super.setCheckpointInterval(value);
    return this;
  }

  @Override
  public RandomForestRegressor setImpurity(String value) {
    super.setImpurity(value);
    return this;
  }

  @Override
  public RandomForestRegressor setSubsamplingRate(double value) {
    super.setSubsamplingRate(value);
    return this;
  }

  @Override
  public RandomForestRegressor setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public RandomForestRegressor setNumTrees(int value) {
    super.setNumTrees(value);
    return this;
  }

  @Override
  public RandomForestRegressor setBootstrap(boolean value) {
    super.setBootstrap(value);
    return this;
  }

  @Override
  public RandomForestRegressor setFeatureSubsetStrategy(String value) {
    super.setFeatureSubsetStrategy(value);
    return this;
  }

  @Override
  public RandomForestRegressor setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public RandomForestRegressor setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public RandomForestRegressor setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public RandomForestRegressor setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.regression.RandomForestRegressor> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public RandomForestRegressor load(String path) {
      var stock =
          org.apache.spark.ml.regression.RandomForestRegressor.read()
              .session(sparkSession())
              .load(path);
      return stock.copyValues(new RandomForestRegressor(stock.uid()), ParamMap.empty());
    }
  }
}
