package dev.firesteel.spark;

import dev.firesteel.internal.spark.als.AlsFit;
import dev.firesteel.internal.spark.dataset.HeadStart;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.recommendation.ALSModel;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;

/**
 * MLlib's alternating least squares, run by Firesteel: the same parameters, the same start for a
 * seed, and Spark's own model class. Change the import and nothing else.
 *
 * <p>A fit that Firesteel cannot do is left to stock Spark, unless the back end is {@code gpu},
 * which throws.
 */
public class ALS extends org.apache.spark.ml.recommendation.ALS {
  private static final long serialVersionUID = 1;

  static {
    HeadStart.loadLibrary();
  }

  /** Makes an estimator with the default parameters. */
  public ALS() {
    DefaultSeeds.takeStocks(this, ALS.class);
  }

  /**
   * Makes an estimator with the default parameters.
   *
   * @param uid its identifier
   */
  public ALS(String uid) {
    super(uid);
    DefaultSeeds.takeStocks(this, ALS.class);
  }

  /**
   * Opens one that was saved, whether by Firesteel or by stock Spark.
   *
   * @param path where it was saved
   * @return it, as one of this class
   */
  public static ALS load(String path) {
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
    return copyValues(new org.apache.spark.ml.recommendation.ALS(uid()), ParamMap.empty()).write();
  }

  @Override
  public ALSModel fit(Dataset<?> dataset) {
    return new AlsFit(this, dataset).run().orElseGet(() -> super.fit(dataset));
  }

  // The rest only narrow the result's type, so that a chain of calls still compiles.

  @Override
  public ALS copy(ParamMap extra) {
    return (ALS) super.copy(extra);
  }

  @Override
  public ALS setAlpha(double value) {
    super.setAlpha(value);
    return this;
  }

  @Override
  public ALS setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public ALS setBlockSize(int value) {
    super.setBlockSize(value);
    return this;
  }

  @Override
  public ALS setCheckpointInterval(int value) {
    super.setCheckpointInterval(value);
    return this;
  }

  @Override
  public ALS setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public ALS setNumBlocks(int value) {
    super.setNumBlocks(value);
    return this;
  }

  @Override
  public ALS setNumItemBlocks(int value) {
    super.setNumItemBlocks(value);
    return this;
  }

  @Override
  public ALS setNumUserBlocks(int value) {
    super.setNumUserBlocks(value);
    return this;
  }

  @Override
  public ALS setRank(int value) {
    super.setRank(value);
    return this;
  }

  @Override
  public ALS setColdStartStrategy(String value) {
    super.setColdStartStrategy(value);
    return this;
  }

  @Override
  public ALS setFinalStorageLevel(String value) {
    super.setFinalStorageLevel(value);
    return this;
  }

  @Override
  public ALS setIntermediateStorageLevel(String value) {
    super.setIntermediateStorageLevel(value);
    return this;
  }

  @Override
  public ALS setItemCol(String value) {
    super.setItemCol(value);
    return this;
  }

  @Override
  public ALS setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public ALS setRatingCol(String value) {
    super.setRatingCol(value);
    return this;
  }

  @Override
  public ALS setUserCol(String value) {
    super.setUserCol(value);
    return this;
  }

  @Override
  public ALS setImplicitPrefs(boolean value) {
    super.setImplicitPrefs(value);
    return this;
  }

  @Override
  public ALS setNonnegative(boolean value) {
    super.setNonnegative(value);
    return this;
  }

  @Override
  public ALS setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  /** Opens saved ones as Firesteel's. */
  public static final class Reader extends MLReader<org.apache.spark.ml.recommendation.ALS> {
    private Reader() {}

    @Override
    public Reader session(SparkSession session) {
      super.session(session);
      return this;
    }

    @Override
    public ALS load(String path) {
      var stock = org.apache.spark.ml.recommendation.ALS.read().session(sparkSession()).load(path);
      return stock.copyValues(new ALS(stock.uid()), ParamMap.empty());
    }
  }
}
