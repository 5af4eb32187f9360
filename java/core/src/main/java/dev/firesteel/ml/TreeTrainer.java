package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.Arguments;
import dev.firesteel.internal.ml.TreesProblem;
import java.util.Comparator;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * What the trainers of trees share. They have the rules, the setting names and the defaults of
 * Spark's MLlib. The same rows and settings give the same trees on every run and on every back end.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 *
 * @param <T> the trainer's own class
 */
public abstract class TreeTrainer<T extends TreeTrainer<T>> {
  private static final int DEEPEST = 30;

  private final TreeSettings settings;
  private final Function<TreeSettings, T> trainer;

  TreeTrainer(TreeSettings settings, Function<TreeSettings, T> trainer) {
    this.settings = settings;
    this.trainer = trainer;
  }

  final T with(Consumer<TreeSettings> change) {
    return trainer.apply(settings.changed(change));
  }

  boolean isBoosted() {
    return false;
  }

  /**
   * Limits the depth. A tree of depth 0 is one leaf. The default is 5.
   *
   * @param maxDepth from 0 to 30
   * @return a trainer with this setting
   */
  public final T withMaxDepth(int maxDepth) {
    require(
        maxDepth >= 0 && maxDepth <= DEEPEST,
        "maxDepth is %d, but must be from 0 to %d",
        maxDepth,
        DEEPEST);
    return with(copy -> copy.maxDepth = maxDepth);
  }

  /**
   * Sets how many bins a continuous feature has at most. The default is 32.
   *
   * @param maxBins from 2 to 65,536, and no less than any feature's number of categories
   * @return a trainer with this setting
   */
  public final T withMaxBins(int maxBins) {
    require(
        maxBins >= 2 && maxBins <= TreesProblem.MOST_BINS,
        "maxBins is %d, but must be from 2 to %d",
        maxBins,
        TreesProblem.MOST_BINS);
    return with(copy -> copy.maxBins = maxBins);
  }

  /**
   * Sets how many rows each side of a split must have, whatever their weight. The default is 1.
   *
   * @param minInstancesPerNode positive
   * @return a trainer with this setting
   */
  public final T withMinInstancesPerNode(int minInstancesPerNode) {
    Arguments.positive(minInstancesPerNode, "minInstancesPerNode");
    return with(copy -> copy.minInstancesPerNode = minInstancesPerNode);
  }

  /**
   * Sets the share of all rows' weight that each side of a split must have. The default is 0.
   *
   * @param minWeightFractionPerNode from 0 up to 0.5
   * @return a trainer with this setting
   */
  public final T withMinWeightFractionPerNode(double minWeightFractionPerNode) {
    require(
        minWeightFractionPerNode >= 0 && minWeightFractionPerNode < 0.5,
        "minWeightFractionPerNode is %s, but must be from 0 up to 0.5",
        minWeightFractionPerNode);
    return with(copy -> copy.minWeightFractionPerNode = minWeightFractionPerNode);
  }

  /**
   * Sets how much a split must lower the impurity. The default is 0.
   *
   * @param minInfoGain not negative
   * @return a trainer with this setting
   */
  public final T withMinInfoGain(double minInfoGain) {
    require(minInfoGain >= 0, "minInfoGain is %s, but must not be negative", minInfoGain);
    return with(copy -> copy.minInfoGain = minInfoGain);
  }

  /**
   * Says which features are categorical. Their values are 0, 1 and so on. By default none is.
   *
   * @param categoricalFeatures each such feature's number of categories, by its index
   * @return a trainer with this setting
   */
  public final T withCategoricalFeatures(Map<Integer, Integer> categoricalFeatures) {
    notNull(categoricalFeatures, "categoricalFeatures");
    int[][] pairs =
        categoricalFeatures.entrySet().stream()
            .map(
                it ->
                    new int[] {
                      Arguments.notNegative(
                          notNull(it.getKey(), "a categorical feature"), "a categorical feature"),
                      Arguments.positive(
                          notNull(it.getValue(), "a number of categories"),
                          "a number of categories")
                    })
            .sorted(Comparator.comparingInt(pair -> pair[0]))
            .toArray(int[][]::new);
    return with(copy -> copy.categorical = pairs);
  }

  /**
   * Seeds every draw, such as that of the rows from which thresholds are found. The default is 0.
   *
   * @param seed any number
   * @return a trainer with this setting
   */
  public final T withSeed(long seed) {

    return with(copy -> copy.seed = seed);
  }

  /**
   * Sets a way to stop a fit, besides interrupting its thread.
   *
   * @param cancellation asked before each pass over the rows; true stops the fit
   * @return a trainer with this setting
   */
  public final T withCancellation(BooleanSupplier cancellation) {

    return with(copy -> copy.fitter = copy.fitter.withCancellation(cancellation));
  }

  /**
   * Fits trees that predict a class. Labels are 0, 1 and so on, and for boosting only 0 and 1.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the set has offsets, no labels or no weight; if a label
   *     names no class; or if a categorical feature has a value that names no category
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public final TreeClassifierModel fitClassifier(TrainingSet set) {
    return new TreeClassifierModel(settings.fit(set, true, isBoosted()));
  }

  /**
   * Fits trees that predict a number. Their impurity is the variance.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the set has offsets, no labels or no weight; or if a
   *     categorical feature has a value that names no category
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public final TreeRegressorModel fitRegressor(TrainingSet set) {
    return new TreeRegressorModel(settings.fit(set, false, isBoosted()));
  }
}
