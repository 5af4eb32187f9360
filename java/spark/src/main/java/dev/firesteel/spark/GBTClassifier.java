package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.TreeFit;
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's gradient-boosted trees, as a classifier, trained by Firesteel: the same parameters, the
 * same rules and draws, and Spark's own model class. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class GBTClassifier extends org.apache.spark.ml.classification.GBTClassifier {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public GBTClassifier() {
    DefaultSeeds.takeStocks(this, GBTClassifier.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public GBTClassifier(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, GBTClassifier.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static GBTClassifier load(String path) {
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
    return copyValues(new org.apache.spark.ml.classification.GBTClassifier(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public GBTClassificationModel train(Dataset<?> dataset) {
    return new TreeFit<GBTClassificationModel>(this, dataset)
        .run()
        .orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public GBTClassifier copy(ParamMap extra) {
    return (GBTClassifier) super.copy(extra);
  }

  @Override
  public GBTClassifier setMaxDepth(int value) {
    super.setMaxDepth(value);
    return this;
  }

  @Override
  public GBTClassifier setMaxBins(int value) {
    super.setMaxBins(value);
    return this;
  }

  @Override
  public GBTClassifier setMinInstancesPerNode(int value) {
    super.setMinInstancesPerNode(value);
    return this;
  }

  @Override
  public GBTClassifier setMinWeightFractionPerNode(double value) {
    super.setMinWeightFractionPerNode(value);
    return this;
  }

  @Override
  public GBTClassifier setMinInfoGain(double value) {
    super.setMinInfoGain(value);
    return this;
  }

  @Override
  public GBTClassifier setMaxMemoryInMB(int value) {
    super.setMaxMemoryInMB(value);
    return this;
  }

  @Override
  public GBTClassifier setCacheNodeIds(boolean value) {
    super.setCacheNodeIds(value);
    return this;
  }

  @Override
  public GBTClassifier setCheckpointInterval(int value) {
    super.setCheckpointInterval(value);
    return this;
  }

  @Override
  public GBTClassifier setImpurity(String value) {
    super.setImpurity(value);
    return this;
  }

  @Override
  public GBTClassifier setSubsamplingRate(double value) {
    super.setSubsamplingRate(value);
    return this;
  }

  @Override
  public GBTClassifier setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public GBTClassifier setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public GBTClassifier setStepSize(double value) {
    super.setStepSize(value);
    return this;
  }

  @Override
  public GBTClassifier setFeatureSubsetStrategy(String value) {
    super.setFeatureSubsetStrategy(value);
    return this;
  }

  @Override
  public GBTClassifier setLossType(String value) {
    super.setLossType(value);
    return this;
  }

  @Override
  public GBTClassifier setValidationIndicatorCol(String value) {
    super.setValidationIndicatorCol(value);
    return this;
  }

  @Override
  public GBTClassifier setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public GBTClassifier setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public GBTClassifier setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public GBTClassifier setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public GBTClassifier setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public GBTClassifier setProbabilityCol(String value) {
    super.setProbabilityCol(value);
    return this;
  }

  @Override
  public GBTClassifier setThresholds(double[] value) {
    super.setThresholds(value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.classification.GBTClassifier> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public GBTClassifier load(String path) {
      var stock =
          org.apache.spark.ml.classification.GBTClassifier.read()
              .session(sparkSession())
              .load(path);
      return stock.copyValues(new GBTClassifier(stock.uid()), ParamMap.empty());
    }
  }
}
