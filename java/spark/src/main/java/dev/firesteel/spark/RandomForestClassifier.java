package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.TreeFit;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's random forest, as a classifier, trained by Firesteel: the same parameters, the same rules
 * and draws, and Spark's own model class. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class RandomForestClassifier
    extends org.apache.spark.ml.classification.RandomForestClassifier {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public RandomForestClassifier() {
    DefaultSeeds.takeStocks(this, RandomForestClassifier.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public RandomForestClassifier(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, RandomForestClassifier.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static RandomForestClassifier load(String path) {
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
            new org.apache.spark.ml.classification.RandomForestClassifier(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public RandomForestClassificationModel train(Dataset<?> dataset) {
    return new TreeFit<RandomForestClassificationModel>(this, dataset)
        .run()
        .orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public RandomForestClassifier copy(ParamMap extra) {
    return (RandomForestClassifier) super.copy(extra);
  }

  @Override
  public RandomForestClassifier setMaxDepth(int value) {
    super.setMaxDepth(value);
    return this;
  }

  @Override
  public RandomForestClassifier setMaxBins(int value) {
    super.setMaxBins(value);
    return this;
  }

  @Override
  public RandomForestClassifier setMinInstancesPerNode(int value) {
    super.setMinInstancesPerNode(value);
    return this;
  }

  @Override
  public RandomForestClassifier setMinWeightFractionPerNode(double value) {
    super.setMinWeightFractionPerNode(value);
    return this;
  }

  @Override
  public RandomForestClassifier setMinInfoGain(double value) {
    super.setMinInfoGain(value);
    return this;
  }

  @Override
  public RandomForestClassifier setMaxMemoryInMB(int value) {
    super.setMaxMemoryInMB(value);
    return this;
  }

  @Override
  public RandomForestClassifier setCacheNodeIds(boolean value) {
    super.setCacheNodeIds(value);
    return this;
  }

  @Override
  public RandomForestClassifier setCheckpointInterval(int value) {
    super.setCheckpointInterval(value);
    return this;
  }

  @Override
  public RandomForestClassifier setImpurity(String value) {
    super.setImpurity(value);
    return this;
  }

  @Override
  public RandomForestClassifier setSubsamplingRate(double value) {
    super.setSubsamplingRate(value);
    return this;
  }

  @Override
  public RandomForestClassifier setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public RandomForestClassifier setNumTrees(int value) {
    super.setNumTrees(value);
    return this;
  }

  @Override
  public RandomForestClassifier setBootstrap(boolean value) {
    super.setBootstrap(value);
    return this;
  }

  @Override
  public RandomForestClassifier setFeatureSubsetStrategy(String value) {
    super.setFeatureSubsetStrategy(value);
    return this;
  }

  @Override
  public RandomForestClassifier setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public RandomForestClassifier setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public RandomForestClassifier setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public RandomForestClassifier setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public RandomForestClassifier setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public RandomForestClassifier setProbabilityCol(String value) {
    super.setProbabilityCol(value);
    return this;
  }

  @Override
  public RandomForestClassifier setThresholds(double[] value) {
    super.setThresholds(value);
    return this;
  }

  /**
   * Sets a parameter that only newer Sparks have.
   *
   * @param value whether two leaves that predict the same class become one
   * @return this estimator
   * @throws java.util.NoSuchElementException on a Spark that lacks the parameter, such as 4.0
   */
  public RandomForestClassifier setPruneTree(boolean value) {
    set("pruneTree", value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.classification.RandomForestClassifier> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public RandomForestClassifier load(String path) {
      var stock =
          org.apache.spark.ml.classification.RandomForestClassifier.read()
              .session(sparkSession())
              .load(path);
      return stock.copyValues(new RandomForestClassifier(stock.uid()), ParamMap.empty());
    }
  }
}
