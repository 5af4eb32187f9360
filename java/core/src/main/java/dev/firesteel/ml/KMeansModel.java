package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.internal.Arguments.positive;
import static dev.firesteel.ml.Checks.require;

import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/**
 * Fitted cluster centres: an immutable value that holds no native memory. A serialized model opens
 * in every later release.
 *
 * <p>{@code predict} refuses the rows that a {@link TrainingSet} refuses.
 */
public final class KMeansModel extends ClassPredictor implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient double[] centres;
  private final transient int features;
  private final transient boolean isCosine;
  private final transient double cost;
  private final transient int iterations;
  private final transient boolean converged;

  KMeansModel(
      double[] centres,
      int features,
      boolean isCosine,
      double cost,
      int iterations,
      boolean converged) {
    positive(features, "features");
    Checks.wholeRows(centres.length, features, "clusterCenters");
    for (int at = 0; isCosine && at < centres.length; at += features) {
      require(
          Arrays.stream(centres, at, at + features).anyMatch(part -> part != 0),
          "centre %d is all zeros, so it has no cosine",
          at / features);
    }
    this.centres = Checks.finite(centres, "clusterCenters");
    this.features = features;
    this.isCosine = isCosine;
    this.cost = cost;
    this.iterations = iterations;
    this.converged = converged;
  }

  /**
   * Makes a model from numbers, which it copies.
   *
   * @param clusterCenters one or more rows, one after another
   * @param features the width of a row
   * @param distanceMeasure {@code euclidean} or {@code cosine}
   * @return a model with no iterations
   */
  public static KMeansModel of(double[] clusterCenters, int features, String distanceMeasure) {
    return new KMeansModel(
        notNull(clusterCenters, "clusterCenters").clone(),
        features,
        isCosine(distanceMeasure),
        0,
        0,
        false);
  }

  static boolean isCosine(String distanceMeasure) {
    return Checks.oneOf(distanceMeasure, "distanceMeasure", "euclidean", "cosine").equals("cosine");
  }

  /**
   * Counts the features.
   *
   * @return the width of a row
   */
  public int numFeatures() {
    return features;
  }

  /**
   * Counts the clusters.
   *
   * @return k, or fewer if the start found fewer distinct rows
   */
  public int numClusters() {
    return centres.length / features;
  }

  /**
   * Returns the centres. Those fitted by cosine have length 1.
   *
   * @return a copy: a row of {@link #numFeatures} for each cluster, row-major
   */
  public double[] clusterCenters() {
    return centres.clone();
  }

  /**
   * Names the distance.
   *
   * @return {@code euclidean} or {@code cosine}
   */
  public String distanceMeasure() {
    return isCosine ? "cosine" : "euclidean";
  }

  /**
   * Returns the weighted sum of the training rows' squared distances, or of 1 less their cosines.
   *
   * @return as in MLlib, that to the centres before their last update; 0 if there was none
   */
  public double trainingCost() {
    return cost;
  }

  /**
   * Counts the iterations.
   *
   * @return how often the centres were updated
   */
  public int numIter() {
    return iterations;
  }

  /**
   * Tells whether the fit converged.
   *
   * @return true if the last update moved no centre further than {@code tol}. It is false for a
   *     model that was made from numbers, or serialized in format 1, which does not say
   */
  public boolean converged() {
    return converged;
  }

  /**
   * Assigns rows through their context.
   *
   * @param rows rows as wide as the model
   * @return the nearest centre of each row; the first of equals
   */
  @Override
  public int[] predict(Rows rows) {
    return NearestCentres.of(rows, centres, features, isCosine);
  }

  /** Models are equal if they assign alike, bit for bit. Their costs may differ. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof KMeansModel)) {
      return false;
    }
    KMeansModel that = (KMeansModel) other;
    return features == that.features
        && isCosine == that.isCosine
        && Arrays.equals(centres, that.centres);
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(centres) + features;
  }

  @Override
  public String toString() {
    return "KMeansModel["
        + distanceMeasure()
        + ", "
        + numClusters()
        + " clusters, "
        + numFeatures()
        + " features]";
  }

  /**
   * Writes the versioned form in this model's place.
   *
   * @return that form
   */
  private Object writeReplace() {
    return new Stored(this);
  }

  /**
   * Refuses a stream that bypasses the versioned form.
   *
   * @param in the stream
   * @throws InvalidObjectException always
   */
  private void readObject(ObjectInputStream in) throws InvalidObjectException {
    throw new InvalidObjectException("a KMeansModel is read through its stored form");
  }

  /** The serial form. Its name and its fields are fixed for good; a new format only adds fields. */
  private static final class Stored implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int FORMAT = 2;

    private final int format;
    private final double[] centres;
    private final int features;
    private final boolean isCosine;
    private final double cost;
    private final int iterations;

    /** From format 2 on. */
    private final boolean converged;

    Stored(KMeansModel model) {
      format = FORMAT;
      centres = model.centres;
      features = model.features;
      isCosine = model.isCosine;
      cost = model.cost;
      iterations = model.iterations;
      converged = model.converged;
    }

    private Object readResolve() throws InvalidObjectException {
      return SerialForms.restore(
          "KMeansModel",
          format,
          FORMAT,
          () -> new KMeansModel(centres.clone(), features, isCosine, cost, iterations, converged));
    }
  }
}
