package dev.firesteel.ml;

import dev.firesteel.ComputeContext;

/** Gives every form of {@code predict} to a model that predicts a number for each row. */
abstract class ValuePredictor {
  /**
   * Predicts on rows through their context.
   *
   * @param rows rows as wide as the model
   * @return each row's prediction
   */
  public abstract double[] predict(Rows rows);

  /**
   * Predicts on a set's rows where they live, even those of weight 0.
   *
   * @param set rows as wide as the model
   * @return each row's prediction, in the order in which the rows were added
   */
  public double[] predict(TrainingSet set) {
    return predict(Rows.of(set));
  }

  /**
   * Predicts on dense rows through the shared context.
   *
   * @param rowMajorRows whole rows, one after another
   * @return each row's prediction
   */
  public double[] predict(double[] rowMajorRows) {
    return predict(Rows.dense(ComputeContext.shared(), rowMajorRows));
  }

  /**
   * Predicts on compressed sparse rows through the shared context.
   *
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value
   * @param values the stored values
   * @return each row's prediction
   */
  public double[] predict(int[] rowPointers, int[] columnIndices, double[] values) {
    return predict(Rows.sparse(ComputeContext.shared(), rowPointers, columnIndices, values));
  }

  /**
   * Predicts on dense rows of floats through the shared context.
   *
   * @param rowMajorRows whole rows, one after another
   * @return each row's prediction
   */
  public double[] predict(float[] rowMajorRows) {
    return predict(Rows.dense(ComputeContext.shared(), rowMajorRows));
  }

  /**
   * Predicts on compressed sparse rows of floats through the shared context.
   *
   * @param rowPointers where each row starts in the next two arrays, from 0, and where the last
   *     ends
   * @param columnIndices the feature of each value
   * @param values the stored values
   * @return each row's prediction
   */
  public double[] predict(int[] rowPointers, int[] columnIndices, float[] values) {
    return predict(Rows.sparse(ComputeContext.shared(), rowPointers, columnIndices, values));
  }
}
