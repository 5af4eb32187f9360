package dev.firesteel.spark;

import dev.firesteel.internal.spark.dataset.HeadStart;
import dev.firesteel.internal.spark.fits.PcaFit;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's principal components, found by Firesteel: the same parameters and Spark's own model
 * class. A component's sign may differ from stock's. Change the import and nothing else.
 *
 * <p>The rows are read once and stay on their executors' GPUs or CPUs until the fit ends. A fit
 * that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu}, which
 * throws.
 */
public class PCA extends org.apache.spark.ml.feature.PCA {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public PCA() {}

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public PCA(String uid) {
    super(uid);
  }

  /**
   * Opens a saved estimator, whether Firesteel or stock Spark saved it.
   *
   * @param path where it was saved
   * @return the estimator, as one of this class
   */
  public static PCA load(String path) {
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
    return copyValues(new org.apache.spark.ml.feature.PCA(uid()), ParamMap.empty()).write();
  }

  @Override
  public PCAModel fit(Dataset<?> dataset) {
    return new PcaFit(this, dataset).run().orElseGet(() -> super.fit(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public PCA copy(ParamMap extra) {
    return (PCA) super.copy(extra);
  }

  @Override
  public PCA setK(int value) {
    super.setK(value);
    return this;
  }

  @Override
  public PCA setInputCol(String value) {
    super.setInputCol(value);
    return this;
  }

  @Override
  public PCA setOutputCol(String value) {
    super.setOutputCol(value);
    return this;
  }

  /** Opens saved estimators as Firesteel's. */
  public static final class Reader extends MLReader<org.apache.spark.ml.feature.PCA> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public PCA load(String path) {
      var stock = org.apache.spark.ml.feature.PCA.read().session(sparkSession()).load(path);
      return stock.copyValues(new PCA(stock.uid()), ParamMap.empty());
    }
  }
}
