package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.TreeFit;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's decision tree, as a classifier, trained by Firesteel: the same parameters, the same rules
 * and draws, and Spark's own model class. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class DecisionTreeClassifier
    extends org.apache.spark.ml.classification.DecisionTreeClassifier {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public DecisionTreeClassifier() {
    DefaultSeeds.takeStocks(this, DecisionTreeClassifier.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public DecisionTreeClassifier(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, DecisionTreeClassifier.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static DecisionTreeClassifier load(String path) {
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
            new org.apache.spark.ml.classification.DecisionTreeClassifier(uid()), ParamMap.empty())
        .write();
  }

  @Override
  public DecisionTreeClassificationModel train(Dataset<?> dataset) {
    return new TreeFit<DecisionTreeClassificationModel>(this, dataset)
        .run()
        .orElseGet(() -> super.train(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public DecisionTreeClassifier copy(ParamMap extra) {
    return (DecisionTreeClassifier) super.copy(extra);
  }

  @Override
  public DecisionTreeClassifier setMaxDepth(int value) {
    super.setMaxDepth(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setMaxBins(int value) {
    super.setMaxBins(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setMinInstancesPerNode(int value) {
    super.setMinInstancesPerNode(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setMinWeightFractionPerNode(double value) {
    super.setMinWeightFractionPerNode(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setMinInfoGain(double value) {
    super.setMinInfoGain(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setMaxMemoryInMB(int value) {
    super.setMaxMemoryInMB(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setCacheNodeIds(boolean value) {
    super.setCacheNodeIds(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setCheckpointInterval(int value) {
    super.setCheckpointInterval(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setImpurity(String value) {
    super.setImpurity(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setProbabilityCol(String value) {
    super.setProbabilityCol(value);
    return this;
  }

  @Override
  public DecisionTreeClassifier setThresholds(double[] value) {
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
  public DecisionTreeClassifier setPruneTree(boolean value) {
    set("pruneTree", value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader
      extends MLReader<org.apache.spark.ml.classification.DecisionTreeClassifier> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public DecisionTreeClassifier load(String path) {
      var stock =
          org.apache.spark.ml.classification.DecisionTreeClassifier.read()
              .session(sparkSession())
              .load(path);
      return stock.copyValues(new DecisionTreeClassifier(stock.uid()), ParamMap.empty());
    }
  }
}
