package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.GlmFit;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's generalized linear regression, trained by Firesteel: the same families, links and
 * parameters, and Spark's own model class with its summary. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * whose rows Firesteel cannot hold is left to stock Spark, unless the back end is {@code gpu},
 * which throws.
 */
public class GeneralizedLinearRegression
    extends org.apache.spark.ml.regression.GeneralizedLinearRegression {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public GeneralizedLinearRegression() {}

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public GeneralizedLinearRegression(String uid) {
    super(uid);
  }

  /**
   * Opens a saved estimator, whether Firesteel or stock Spark saved it.
   *
   * @param path where it was saved
   * @return the estimator, as one of this class
   */
  public static GeneralizedLinearRegression load(String path) {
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
    return copyValues(
            new org.apache.spark.ml.regression.GeneralizedLinearRegression(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public GeneralizedLinearRegressionModel train(Dataset<?> dataset) {
    return new GlmFit(this, dataset).run().orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public GeneralizedLinearRegression copy(ParamMap extra) {
    return (GeneralizedLinearRegression) super.copy(extra);
  }

  @Override
  public GeneralizedLinearRegression setFamily(String value) {
    super.setFamily(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setVariancePower(double value) {
    super.setVariancePower(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLink(String value) {
    super.setLink(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLinkPower(double value) {
    super.setLinkPower(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setOffsetCol(String value) {
    super.setOffsetCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLinkPredictionCol(String value) {
    super.setLinkPredictionCol(value);
    return this;
  }

  /** Opens saved estimators as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.regression.GeneralizedLinearRegression> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public GeneralizedLinearRegression load(String path) {
      var stock =
          org.apache.spark.ml.regression.GeneralizedLinearRegression.read()
              .session(sparkSession())
              .load(path);
      return stock.copyValues(new GeneralizedLinearRegression(stock.uid()), ParamMap.empty());
    }
  }
}
