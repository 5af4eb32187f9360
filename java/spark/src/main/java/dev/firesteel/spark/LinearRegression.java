package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.LinearFit;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's linear regression, trained by Firesteel: the same parameters, the same objective, and
 * Spark's own model class with its summary. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class LinearRegression extends org.apache.spark.ml.regression.LinearRegression {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public LinearRegression() {}

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public LinearRegression(String uid) {
    super(uid);
  }

  /**
   * Opens a saved estimator, whether Firesteel or stock Spark saved it.
   *
   * @param path where it was saved
   * @return the estimator, as one of this class
   */
  public static LinearRegression load(String path) {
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
    return copyValues(new org.apache.spark.ml.regression.LinearRegression(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public LinearRegressionModel train(Dataset<?> dataset) {
    return new LinearFit(this, dataset).run().orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public LinearRegression copy(ParamMap extra) {
    return (LinearRegression) super.copy(extra);
  }

  @Override
  public LinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LinearRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public LinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LinearRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public LinearRegression setLoss(String value) {
    super.setLoss(value);
    return this;
  }

  @Override
  public LinearRegression setEpsilon(double value) {
    super.setEpsilon(value);
    return this;
  }

  @Override
  public LinearRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LinearRegression setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public LinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  /** Opens saved estimators as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.regression.LinearRegression> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public LinearRegression load(String path) {
      var stock =
          org.apache.spark.ml.regression.LinearRegression.read().session(sparkSession()).load(path);
      return stock.copyValues(new LinearRegression(stock.uid()), ParamMap.empty());
    }
  }
}
