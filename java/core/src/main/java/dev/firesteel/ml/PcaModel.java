package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.require;

import dev.firesteel.ComputeContext;
import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.util.Arrays;

/**
 * Fitted principal components: an immutable value that holds no native memory. A serialized model
 * opens in every later release.
 *
 * <p>As in MLlib, {@code transform} does not centre its rows. For centred scores, subtract the
 * transform of the {@link #means}.
 */
public final class PcaModel implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient double[] components;
  private final transient double[] explainedVariance;
  private final transient double[] means;

  PcaModel(double[] components, double[] explainedVariance, double[] means) {
    require(
        components.length == (long) explainedVariance.length * means.length,
        "%d numbers are not %d components of %d features",
        components.length,
        explainedVariance.length,
        means.length);
    this.components = Checks.finite(components, "components");
    this.explainedVariance = Checks.finite(explainedVariance, "explainedVariance");
    this.means = Checks.finite(means, "means");
  }

  /**
   * Counts the features.
   *
   * @return the width of a row
   */
  public int numFeatures() {
    return means.length;
  }

  /**
   * Counts the components.
   *
   * @return the width of a transformed row
   */
  public int numComponents() {
    return explainedVariance.length;
  }

  /**
   * Returns the components, by falling variance. Each has length 1, and its largest part is
   * positive.
   *
   * @return a copy: a row of {@link #numFeatures} for each, row-major
   */
  public double[] components() {
    return components.clone();
  }

  /**
   * Returns each component's share of the total variance.
   *
   * @return a copy; all 0 if every feature was constant
   */
  public double[] explainedVariance() {
    return explainedVariance.clone();
  }

  /**
   * Returns the weighted means of the training rows.
   *
   * @return a copy: one for each feature
   */
  public double[] means() {
    return means.clone();
  }

  /**
   * Projects rows through their context.
   *
   * @param rows rows as wide as the model
   * @return for each row in turn, its product with each component
   */
  public double[] transform(Rows rows) {
    return Margins.of(rows, components, new double[numComponents()]);
  }

  /**
   * Projects a set's rows where they live, even those of weight 0.
   *
   * @param set rows as wide as the model
   * @return for each row in turn, its product with each component, in the order in which the rows
   *     were added
   */
  public double[] transform(TrainingSet set) {
    return transform(Rows.of(set));
  }

  /**
   * Projects dense rows through the shared context.
   *
   * @param rowMajorRows whole rows, one after another
   * @return for each row in turn, its product with each component
   */
  public double[] transform(double[] rowMajorRows) {
    return transform(Rows.dense(ComputeContext.shared(), rowMajorRows));
  }

  /**
   * Projects compressed sparse rows through the shared context.
   *
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value
   * @param values the stored values
   * @return for each row in turn, its product with each component
   */
  public double[] transform(int[] rowPointers, int[] columnIndices, double[] values) {
    return transform(Rows.sparse(ComputeContext.shared(), rowPointers, columnIndices, values));
  }

  /**
   * Projects dense rows of floats through the shared context.
   *
   * @param rowMajorRows whole rows, one after another
   * @return for each row in turn, its product with each component
   */
  public double[] transform(float[] rowMajorRows) {
    return transform(Rows.dense(ComputeContext.shared(), rowMajorRows));
  }

  /**
   * Projects compressed sparse rows of floats through the shared context.
   *
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value
   * @param values the stored values
   * @return for each row in turn, its product with each component
   */
  public double[] transform(int[] rowPointers, int[] columnIndices, float[] values) {
    return transform(Rows.sparse(ComputeContext.shared(), rowPointers, columnIndices, values));
  }

  /** Models are equal if all their numbers are, bit for bit. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof PcaModel)) {
      return false;
    }
    PcaModel that = (PcaModel) other;
    return Arrays.equals(components, that.components)
        && Arrays.equals(explainedVariance, that.explainedVariance)
        && Arrays.equals(means, that.means);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(components);
  }

  @Override
  public String toString() {
    return "PcaModel[" + numComponents() + " components, " + numFeatures() + " features]";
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
    throw new InvalidObjectException("a PcaModel is read through its stored form");
  }

  /** The serial form. Its name and its fields are fixed for good; a new format only adds fields. */
  private static final class Stored implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int FORMAT = 1;

    private final int format;
    private final double[] components;
    private final double[] explainedVariance;
    private final double[] means;

    Stored(PcaModel model) {
      format = FORMAT;
      components = model.components;
      explainedVariance = model.explainedVariance;
      means = model.means;
    }

    private Object readResolve() throws InvalidObjectException {
      return SerialForms.restore(
          "PcaModel",
          format,
          FORMAT,
          () -> new PcaModel(components.clone(), explainedVariance.clone(), means.clone()));
    }
  }
}
