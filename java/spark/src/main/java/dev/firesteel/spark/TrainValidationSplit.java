package dev.firesteel.spark;

import dev.firesteel.internal.spark.tuning.SplitValidation;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.TrainValidationSplitModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's validation on one split, with its split and its model class. Change the import and
 * nothing else.
 *
 * <p>If the estimator is a linear one of Firesteel's, and the evaluator is Firesteel's too, the
 * rows are read once for all folds and settings. Otherwise stock's loop runs.
 */
public class TrainValidationSplit extends org.apache.spark.ml.tuning.TrainValidationSplit {
  private static final long serialVersionUID = 1;

  /** Makes a tuner with the default parameters. */
  public TrainValidationSplit() {
    DefaultSeeds.takeStocks(this, TrainValidationSplit.class);
  }

  /**
   * Makes a tuner with the default parameters.
   *
   * @param uid its identifier
   */
  public TrainValidationSplit(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, TrainValidationSplit.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static TrainValidationSplit load(String path) {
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
    return copyValues(new org.apache.spark.ml.tuning.TrainValidationSplit(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public TrainValidationSplitModel fit(Dataset<?> dataset) {
    return new SplitValidation(this, dataset).run().orElseGet(() -> super.fit(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public TrainValidationSplit copy(ParamMap extra) {
    return (TrainValidationSplit) super.copy(extra);
  }

  @Override
  public TrainValidationSplit setEstimator(Estimator<?> value) {
    super.setEstimator(value);
    return this;
  }

  @Override
  public TrainValidationSplit setEstimatorParamMaps(ParamMap[] value) {
    super.setEstimatorParamMaps(value);
    return this;
  }

  @Override
  public TrainValidationSplit setEvaluator(Evaluator value) {
    super.setEvaluator(value);
    return this;
  }

  @Override
  public TrainValidationSplit setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public TrainValidationSplit setParallelism(int value) {
    super.setParallelism(value);
    return this;
  }

  @Override
  public TrainValidationSplit setCollectSubModels(boolean value) {
    super.setCollectSubModels(value);
    return this;
  }

  @Override
  public TrainValidationSplit setTrainRatio(double value) {
    super.setTrainRatio(value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.tuning.TrainValidationSplit> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public TrainValidationSplit load(String path) {
      var stock =
          org.apache.spark.ml.tuning.TrainValidationSplit.read().session(sparkSession()).load(path);
      return (TrainValidationSplit) Firesteel.accelerate(stock);
    }
  }
}
