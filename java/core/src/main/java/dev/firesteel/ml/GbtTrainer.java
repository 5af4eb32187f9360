package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.Arguments;
import dev.firesteel.internal.ml.TreesProblem;

/**
 * Fits gradient-boosted trees. Each is fitted to the slopes of the loss that the earlier ones
 * leave. A classifier has two classes and the logistic loss.
 */
public final class GbtTrainer extends TreeTrainer<GbtTrainer> {
  /** Makes a trainer with the default settings. */
  public GbtTrainer() {
    this(new TreeSettings(20, false));
  }

  private GbtTrainer(TreeSettings settings) {
    super(settings, GbtTrainer::new);
  }

  @Override
  boolean isBoosted() {
    return true;
  }

  /**
   * Limits the rounds, each of which adds a tree. The default is 20.
   *
   * @param maxIter positive
   * @return a trainer with this setting
   */
  public GbtTrainer withMaxIter(int maxIter) {
    Arguments.positive(maxIter, "maxIter");
    return with(copy -> copy.trees = maxIter);
  }

  /**
   * Sets the weight of every tree but the first, whose weight is 1. The default is 0.1.
   *
   * @param stepSize over 0, and at most 1
   * @return a trainer with this setting
   */
  public GbtTrainer withStepSize(double stepSize) {
    TreeSettings.checkShare(stepSize, "stepSize");
    return with(copy -> copy.stepSize = stepSize);
  }

  /**
   * Sets a regressor's loss. The default is {@code squared}.
   *
   * @param lossType {@code squared} or {@code absolute}
   * @return a trainer with this setting
   */
  public GbtTrainer withLossType(String lossType) {
    String chosen = Checks.oneOf(lossType, "lossType", "squared", "absolute");
    return with(copy -> copy.lossType = chosen);
  }

  /**
   * Sets how many features each node draws. The default is {@code auto}, which is {@code all}.
   *
   * @param featureSubsetStrategy {@code auto}, {@code all}, {@code sqrt}, {@code log2}, {@code
   *     onethird}, a count such as {@code 8}, or a share such as {@code 0.5}
   * @return a trainer with this setting
   */
  public GbtTrainer withFeatureSubsetStrategy(String featureSubsetStrategy) {
    String plain = TreesProblem.checkStrategy(featureSubsetStrategy);
    return with(copy -> copy.featureSubsetStrategy = plain);
  }

  /**
   * Sets the size of each tree's bag, as a share of the rows. The default is 1.
   *
   * @param subsamplingRate over 0, and at most 1
   * @return a trainer with this setting
   */
  public GbtTrainer withSubsamplingRate(double subsamplingRate) {
    TreeSettings.checkShare(subsamplingRate, "subsamplingRate");
    return with(copy -> copy.subsamplingRate = subsamplingRate);
  }

  /**
   * Has a fit end at the first round that lowers other rows' loss too little, and drop that round.
   *
   * @param validationSet rows of the same context and width, which must be open during the fit
   * @return a trainer with this setting
   */
  public GbtTrainer withValidationSet(TrainingSet validationSet) {
    notNull(validationSet, "validationSet");
    return with(copy -> copy.validationSet = validationSet);
  }

  /**
   * Sets by what share of the validation loss a round must lower it. A loss under 0.01 counts as
   * 0.01. The default is 0.01.
   *
   * @param validationTol not negative
   * @return a trainer with this setting
   */
  public GbtTrainer withValidationTol(double validationTol) {
    require(validationTol >= 0, "validationTol is %s, but must not be negative", validationTol);
    return with(copy -> copy.validationTol = validationTol);
  }

  /**
   * Sets who hears the rows' mean loss at the start and after each round.
   *
   * @param progressListener the listener
   * @return a trainer with this setting
   */
  public GbtTrainer withProgressListener(ProgressListener progressListener) {

    return with(copy -> copy.fitter = copy.fitter.withProgressListener(progressListener));
  }
}
