package dev.firesteel.spark;

import dev.firesteel.internal.spark.tuning.CrossValidation;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's cross-validation, with its folds and its model class. Change the import and nothing else.
 *
 * <p>If the estimator is a linear one of Firesteel's, and the evaluator is Firesteel's too, the
 * rows are read once for all folds and settings. Otherwise stock's loop runs.
 */
public class CrossValidator extends org.apache.spark.ml.tuning.CrossValidator {
  private static final long serialVersionUID = 1;

  /** Makes a tuner with the default parameters. */
  public CrossValidator() {
    DefaultSeeds.takeStocks(this, CrossValidator.class);
  }

  /**
   * Makes a tuner with the default parameters.
   *
   * @param uid its identifier
   */
  public CrossValidator(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, CrossValidator.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static CrossValidator load(String path) {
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
    return copyValues(new org.apache.spark.ml.tuning.CrossValidator(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public CrossValidatorModel fit(Dataset<?> dataset) {
    return new CrossValidation(this, dataset).run().orElseGet(() -> super.fit(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public CrossValidator copy(ParamMap extra) {
    return (CrossValidator) super.copy(extra);
  }

  @Override
  public CrossValidator setEstimator(Estimator<?> value) {
    super.setEstimator(value);
    return this;
  }

  @Override
  public CrossValidator setEstimatorParamMaps(ParamMap[] value) {
    super.setEstimatorParamMaps(value);
    return this;
  }

  @Override
  public CrossValidator setEvaluator(Evaluator value) {
    super.setEvaluator(value);
    return this;
  }

  @Override
  public CrossValidator setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public CrossValidator setParallelism(int value) {
    super.setParallelism(value);
    return this;
  }

  @Override
  public CrossValidator setCollectSubModels(boolean value) {
    super.setCollectSubModels(value);
    return this;
  }

  @Override
  public CrossValidator setNumFolds(int value) {
    super.setNumFolds(value);
    return this;
  }

  @Override
  public CrossValidator setFoldCol(String value) {
    super.setFoldCol(value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader extends MLReader<org.apache.spark.ml.tuning.CrossValidator> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public CrossValidator load(String path) {
      var stock =
          org.apache.spark.ml.tuning.CrossValidator.read().session(sparkSession()).load(path);
      return (CrossValidator) Firesteel.accelerate(stock);
    }
  }
}
