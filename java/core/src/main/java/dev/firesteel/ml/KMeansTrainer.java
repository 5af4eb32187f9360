package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;
import static dev.firesteel.internal.Arguments.positive;

import dev.firesteel.internal.ml.KMeansProblem;
import dev.firesteel.internal.ml.RowId;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Clusters weighted rows by Lloyd's iteration, with the setting names and the defaults of Spark's
 * MLlib. Labels are ignored.
 *
 * <p>A trainer is immutable: each {@code with} method returns another.
 */
public final class KMeansTrainer {
  private final Settings settings;
  private final Start start;
  private final boolean isCosine;

  /** Makes a trainer with the default settings. */
  public KMeansTrainer() {
    this(new Settings().withMaxIter(20).withTol(1e-4), new Start(), false);
  }

  private KMeansTrainer(Settings settings, Start start, boolean isCosine) {
    this.settings = settings;
    this.start = start;
    this.isCosine = isCosine;
  }

  /**
   * Sets the number of clusters. A start that finds fewer distinct rows gives fewer. The default is
   * 2.
   *
   * @param k at least 1
   * @return a trainer with this setting
   */
  public KMeansTrainer withK(int k) {
    positive(k, "k");
    return with(copy -> copy.clusters = k);
  }

  /**
   * Limits the iterations. The default is 20.
   *
   * @param maxIter not negative
   * @return a trainer with this setting
   */
  public KMeansTrainer withMaxIter(int maxIter) {
    return with(settings.withMaxIter(maxIter));
  }

  /**
   * Sets the tolerance. A fit ends when no centre moves further than this. The default is 1e-4.
   *
   * @param tol not negative
   * @return a trainer with this setting
   */
  public KMeansTrainer withTol(double tol) {
    return with(settings.withTol(tol));
  }

  /**
   * Sets the distance. The default is {@code euclidean}.
   *
   * @param distanceMeasure {@code euclidean}, or {@code cosine}, which refuses a row of zeros
   * @return a trainer with this setting
   */
  public KMeansTrainer withDistanceMeasure(String distanceMeasure) {
    return new KMeansTrainer(settings, start, KMeansModel.isCosine(distanceMeasure));
  }

  /**
   * Sets how the first centres are chosen among the rows. The default is {@code k-means||}.
   *
   * @param initMode {@code k-means||} or {@code random}
   * @return a trainer with this setting
   */
  public KMeansTrainer withInitMode(String initMode) {
    String name = Checks.oneOf(initMode, "initMode", "k-means||", "random");
    return with(copy -> copy.isRandom = name.equals("random"));
  }

  /**
   * Sets how often {@code k-means||} draws candidates. The default is 2.
   *
   * @param initSteps from 1 to 10,000
   * @return a trainer with this setting
   */
  public KMeansTrainer withInitSteps(int initSteps) {
    KMeansProblem.checkSteps(initSteps);
    return with(copy -> copy.steps = initSteps);
  }

  /**
   * Sets the seed of the start. The default is 0.
   *
   * @param seed any number
   * @return a trainer with this setting
   */
  public KMeansTrainer withSeed(long seed) {
    return with(copy -> copy.seed = seed);
  }

  /**
   * Sets the centres to start from, in place of k and the other settings of the start.
   *
   * @param initialCenters one or more finite rows, one after another; they are copied
   * @return a trainer with this setting
   */
  public KMeansTrainer withInitialCenters(double[] initialCenters) {
    double[] centres =
        Checks.finite(notNull(initialCenters, "initialCenters").clone(), "initialCenters");
    return with(copy -> copy.centres = centres);
  }

  /**
   * Does as {@link #withInitialCenters(double[])} does, from floats.
   *
   * @param initialCenters one or more finite rows, one after another
   * @return a trainer with this setting
   */
  public KMeansTrainer withInitialCenters(float[] initialCenters) {
    double[] centres = new double[notNull(initialCenters, "initialCenters").length];
    Arrays.setAll(centres, at -> initialCenters[at]);
    return withInitialCenters(centres);
  }

  /**
   * Sets who hears the cost before each update of the centres.
   *
   * @param progressListener the listener
   * @return a trainer with this setting
   */
  public KMeansTrainer withProgressListener(ProgressListener progressListener) {
    return with(settings.withProgressListener(progressListener));
  }

  /**
   * Sets a way to stop a fit, besides interrupting its thread.
   *
   * @param cancellation asked before each pass over the rows, and often during the start; true
   *     stops the fit
   * @return a trainer with this setting
   */
  public KMeansTrainer withCancellation(BooleanSupplier cancellation) {
    return with(settings.withCancellation(cancellation));
  }

  /**
   * Fits a model. The same rows, settings and device give the same model on every run.
   *
   * @param set the rows, which stay open whatever happens
   * @return the model
   * @throws IllegalArgumentException if the set has no weight, the initial centres do not suit it,
   *     or a cosine meets a row of zeros
   * @throws IllegalStateException if the set or its context is closed
   * @throws CancellationException if the fit is cancelled, or the thread is interrupted; it then
   *     stays interrupted
   */
  public KMeansModel fit(TrainingSet set) {
    KMeansProblem.Solution solution = settings.fitter().solve(set, this::problem);
    return new KMeansModel(
        solution.centres,
        set.numFeatures(),
        isCosine,
        solution.cost,
        solution.iterations,
        solution.converged);
  }

  private KMeansProblem problem(TrainingSet set) {
    KMeansProblem problem = new KMeansProblem();
    problem.maxIter = settings.maxIter();
    problem.tol = settings.tol();
    problem.isCosine = isCosine;
    start.pose(problem, set);
    return problem;
  }

  private KMeansTrainer with(Settings changed) {
    return new KMeansTrainer(changed, start, isCosine);
  }

  private KMeansTrainer with(Consumer<Start> change) {
    Start copy = start.copy();
    change.accept(copy);
    return new KMeansTrainer(settings, copy, isCosine);
  }

  /** Changed only before a trainer is built on it. */
  private static final class Start implements Cloneable {
    private int clusters = 2;
    private boolean isRandom;
    private int steps = 2;
    private long seed;
    private double[] centres;

    Start copy() {
      try {
        return (Start) clone();
      } catch (CloneNotSupportedException e) {
        throw new AssertionError(e);
      }
    }

    void pose(KMeansProblem problem, TrainingSet set) {
      if (centres != null) {
        Checks.wholeRows(centres.length, set.numFeatures(), "initialCenters");
        problem.centres = centres;
        return;
      }
      SplittableRandom random = new SplittableRandom(seed);
      long rows = set.summary().keptRows();
      // Floyd's sample without replacement.
      Set<Long> chosen = new LinkedHashSet<>();
      for (long last = Math.max(0, rows - (isRandom ? clusters : 1)); last < rows; last++) {
        long row = random.nextLong(last + 1);
        chosen.add(chosen.contains(row) ? last : row);
      }
      problem.clusters = clusters;
      problem.firstRows = chosen.stream().map(row -> new RowId(0, row)).toArray(RowId[]::new);
      problem.generators = new long[isRandom ? 0 : steps][];
      Arrays.setAll(problem.generators, step -> new long[] {random.nextLong() | 1});
    }
  }
}
