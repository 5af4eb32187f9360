package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.TreeFit;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's decision tree, as a regressor, trained by Firesteel: the same parameters, the same rules
 * and draws, and Spark's own model class. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class DecisionTreeRegressor extends org.apache.spark.ml.regression.DecisionTreeRegressor {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public DecisionTreeRegressor() {
    DefaultSeeds.takeStocks(this, DecisionTreeRegressor.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public DecisionTreeRegressor(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, DecisionTreeRegressor.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static DecisionTreeRegressor load(String path) {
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
            new org.apache.spark.ml.regression.DecisionTreeRegressor(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public DecisionTreeRegressionModel train(Dataset<?> dataset) {
    return new TreeFit<DecisionTreeRegressionModel>(this, dataset)
        .run()
        .orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public DecisionTreeRegressor copy(ParamMap extra) {
    return (DecisionTreeRegressor) super.copy(extra);
  }

  @Override
  public DecisionTreeRegressor setMaxDepth(int value) {
    super.setMaxDepth(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setMaxBins(int value) {
    super.setMaxBins(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setMinInstancesPerNode(int value) {
    super.setMinInstancesPerNode(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setMinWeightFractionPerNode(double value) {
    super.setMinWeightFractionPerNode(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setMinInfoGain(double value) {
    super.setMinInfoGain(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setMaxMemoryInMB(int value) {
    super.setMaxMemoryInMB(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setCacheNodeIds(boolean value) {
    super.setCacheNodeIds(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setCheckpointInterval(int value) {
    super.setCheckpointInterval(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setImpurity(String value) {
    super.setImpurity(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setVarianceCol(String value) {
    super.setVarianceCol(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public DecisionTreeRegressor setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.regression.DecisionTreeRegressor> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public DecisionTreeRegressor load(String path) {
      var stock =
          org.apache.spark.ml.regression.DecisionTreeRegressor.read()
              .session(sparkSession())
              .load(path);
      return stock.copyValues(new DecisionTreeRegressor(stock.uid()), ParamMap.empty());
    }
  }
}
