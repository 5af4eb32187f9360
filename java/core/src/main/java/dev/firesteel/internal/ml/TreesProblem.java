package dev.firesteel.internal.ml;

import static dev.firesteel.internal.Arguments.notNull;

import java.io.Serializable;
import java.util.Locale;

/** A fit of one tree, of a forest or of boosted trees. The settings have Spark's names. */
public final class TreesProblem extends Problem<Forest> {
  /** A bin's number takes at most two bytes. */
  public static final int MOST_BINS = 1 << 16;

  public static final String VARIANCE = "variance";

  private static final long serialVersionUID = 1;

  public String impurity = VARIANCE;

  /** It is 0 unless the impurity is of classes. */
  public int classes;

  /** Each categorical feature's column, rising, and its number of categories. */
  public int[][] categorical = {};

  public int maxBins;
  public int maxDepth;
  public int minInstancesPerNode;
  public double minWeightFractionPerNode;
  public double minInfoGain;
  public boolean prunes = true;

  /** The trees of a forest, or the rounds of boosting. */
  public int trees = 1;

  public int featuresPerNode;
  public double subsamplingRate = 1;
  public boolean bootstrap;
  public long seed;

  /** It is null unless the trees are boosted. */
  public Boosting boosting;

  /** It is null unless the draws must be those of Spark. */
  public Spark spark;

  /** The number of the first partition that only validates, or null if none does. */
  public Integer validating;

  public TreesProblem() {
    super("Trees", Forest.class);
  }

  /** Returns a {@code featureSubsetStrategy} in its plain form, or throws if it is none. */
  public static String checkStrategy(String strategy) {
    String plain = notNull(strategy, "featureSubsetStrategy").strip().toLowerCase(Locale.ROOT);
    new TreesProblem().chooseFeatures(plain, 1);
    return plain;
  }

  /** Sets how many features a node draws. It depends on the settings above. */
  public void chooseFeatures(String strategy, int width) {
    String ofAuto = trees == 1 || boosting != null ? "all" : classes > 0 ? "sqrt" : "onethird";
    double count = count(strategy.equals("auto") ? ofAuto : strategy, width);
    if (!(count > 0)) {
      throw new IllegalArgumentException(
          "featureSubsetStrategy is \""
              + strategy
              + "\", but must be auto, all, sqrt, log2, onethird, a count, or a share up to 1.0");
    }
    featuresPerNode = (int) Math.min(Math.ceil(count), width);
  }

  /** Returns 0 for text that is no strategy. */
  private static double count(String strategy, int width) {
    switch (strategy) {
      case "all":
        return width;
      case "sqrt":
        return Math.sqrt(width);
      case "log2":
        return Math.max(1, Math.log(width) / Math.log(2));
      case "onethird":
        return width / 3.0;
      default:
        try {
          double number = Double.parseDouble(strategy);
          return strategy.matches("\\+?\\d+") ? number : number <= 1 ? number * width : 0;
        } catch (NumberFormatException e) {
          return 0;
        }
    }
  }

  /** Trees never renumber the columns. */
  @Override
  void widen(Forest solution, Narrowing narrowing) {
    throw new AssertionError();
  }

  /** How rounds follow each other. */
  public static final class Boosting implements Serializable {
    private static final long serialVersionUID = 1;

    public String loss;
    public double stepSize;
    public double validationTol;

    /** The weight of the rows that validate. */
    double validationWeight;
  }

  /** Has the rows of the partitions from a number on, which have this summary, only validate. */
  public void validateOn(int firstPartition, RowSummary rows) {
    if (rows.keptRows() == 0) {
      throw new IllegalArgumentException("no row that validates has any weight");
    }
    if (boosting.loss.equals("logistic") && (rows.classes() > 2 || rows.largestLabel() > 1)) {
      throw new IllegalArgumentException(
          "a label that validates is " + rows.largestLabel() + ", but must be 0 or 1");
    }
    validating = firstPartition;
    boosting.validationWeight = rows.weight();
  }

  /** What decides the order in which Spark's nodes draw their features. */
  public static final class Spark implements Serializable {
    private static final long serialVersionUID = 1;

    public long maxMemoryBytes;
    public boolean isScala212;
  }
}
