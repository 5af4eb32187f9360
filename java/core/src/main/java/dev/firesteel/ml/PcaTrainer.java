package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.positive;

import dev.firesteel.internal.ml.PcaProblem;
import java.util.concurrent.CancellationException;

/**
 * Finds the principal components of weighted rows, from their covariance. Labels are ignored.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 */
public final class PcaTrainer {
  private final int count;

  /** Makes a trainer with the default settings. */
  public PcaTrainer() {
    this(2);
  }

  private PcaTrainer(int count) {
    this.count = count;
  }

  /**
   * Sets the number of components. The default is 2.
   *
   * @param k from 1 to the number of features
   * @return a trainer with this setting
   */
  public PcaTrainer withK(int k) {
    positive(k, "k");
    return new PcaTrainer(k);
  }

  /**
   * Fits a model. The same rows, settings and device give the same model on every run.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if k is above the number of features, or fewer than two rows
   *     have weight
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the thread is interrupted; it then stays so
   */
  public PcaModel fit(TrainingSet set) {
    PcaProblem.Solution solution = Fitter.UNWATCHED.solve(set, rows -> new PcaProblem(count));
    return new PcaModel(solution.components, solution.explainedVariance, solution.means);
  }
}
