package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.ml.LogisticProblem;
import dev.firesteel.internal.ml.LogisticProblem.Solution;
import dev.firesteel.internal.ml.Problem.Solved;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.RowKind;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Locale;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.SparseMatrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DatasetUtils$;
import org.apache.spark.sql.Dataset;
import scala.Option;

/** Logistic regression. */
public final class LogisticFit
    extends RegressionFit<LogisticRegression, Solution, LogisticRegressionModel> {
  private static final Method INITIAL_MODEL =
      Internals.method(LogisticRegression.class, "optInitialModel");

  private LogisticProblem problem;
  private boolean hasWeight;

  public LogisticFit(LogisticRegression params, Dataset<?> dataset) {
    super("LogisticRegression", params, dataset);
  }

  @Override
  public String obstacle() {
    return !ClassifierSummaries.ARE_KNOWN || INITIAL_MODEL == null ? UNKNOWN_SPARK : null;
  }

  @Override
  public RowKind kind() {
    return RowKind.CLASSES;
  }

  @Override
  boolean isBinary() {
    return !params.getFamily().equalsIgnoreCase("multinomial") && statedClasses() <= 2;
  }

  @Override
  LogisticProblem pose(RowSummary summary, DistributedRows rows) {
    hasWeight = summary.keptRows() > 0;
    problem = new LogisticProblem(summary, regression(), params.getFamily(), statedClasses());
    problem.staysNarrow = true;
    if (params.usingBoundConstrainedOptimization()) {
      problem.bound(
          coefficientBounds(params.lowerBoundsOnCoefficients()),
          coefficientBounds(params.upperBoundsOnCoefficients()),
          interceptBounds(params.lowerBoundsOnIntercepts()),
          interceptBounds(params.upperBoundsOnIntercepts()));
    }
    checkThresholds(problem.classes);
    Option<?> initialModel = (Option<?>) Internals.call(INITIAL_MODEL, params);
    if (initialModel.isDefined()) {
      startFrom((LogisticRegressionModel) initialModel.get());
    }
    return problem;
  }

  /** Returns the bounds set by set, or null if the parameter is not set. */
  private double[] coefficientBounds(Param<Matrix> param) {
    if (!params.isSet(param)) {
      return null;
    }
    Matrix bounds = params.getOrDefault(param);
    if (bounds.numRows() != problem.sets || bounds.numCols() != problem.features) {
      throw new IllegalArgumentException(
          String.format(
              Locale.ROOT,
              "%s is %d x %d, but the coefficients are %d x %d",
              param.name(),
              bounds.numRows(),
              bounds.numCols(),
              problem.sets,
              problem.features));
    }
    return bounds.transpose().toArray();
  }

  private double[] interceptBounds(Param<Vector> param) {
    return params.isSet(param) ? params.getOrDefault(param).toArray() : null;
  }

  /**
   * Stock takes a whole label beyond our limit, and a model of so many classes could fill the heap.
   * So unless a parameter would stop it first, it only checks the labels.
   */
  @Override
  void provokeStock() {
    boolean areLabelsRefused = hasWeight && problem == null;
    if (areLabelsRefused
        && statedClasses() == 0
        && !params.isDefined(params.thresholds())
        && !params.getFamily().equalsIgnoreCase("binomial")) {
      dataset
          .select(
              DatasetUtils$.MODULE$.checkClassificationLabels(params.getLabelCol(), Option.empty()))
          .rdd()
          .count();
    } else {
      super.provokeStock();
    }
  }

  /** As in stock, a model that does not suit is ignored. */
  private void startFrom(LogisticRegressionModel model) {
    Matrix coefficients = model.coefficientMatrix();
    if (coefficients.numRows() == problem.sets
        && coefficients.numCols() == problem.features
        && model.getFitIntercept() == params.getFitIntercept()) {
      problem.startFrom(coefficients.transpose().toArray(), model.interceptVector().toArray());
    } else {
      log.warn(
          "{} ignores its initial model, which lacks this fit's {} x {} coefficients or its"
              + " fitIntercept",
          params.uid(),
          problem.sets,
          problem.features);
    }
  }

  @Override
  boolean hasConverged(Solution solution) {
    return solution.converged;
  }

  @Override
  public Scoring<Solution> scoring() {
    LogisticRegressionModel identity =
        new LogisticRegressionModel(
            params.uid(),
            SparseMatrix.speye(problem.sets).transpose(),
            Vectors.zeros(problem.sets),
            problem.classes,
            problem.isMultinomial);
    return new Scoring<>(
        params.copyValues(identity, ParamMap.empty()),
        it -> it.coefficients,
        it -> it.intercepts,
        it -> it.converged);
  }

  @Override
  int iterations(Solution solution) {
    return solution.history.length - 1;
  }

  @Override
  public LogisticRegressionModel model(RowSummary summary, Solved<Solution> solved) {
    Solution solution = solved.solution;
    if (problem.isMultinomial && iterations(solution) > 0) {
      shiftTowardsZero(solution.intercepts);
    }
    Matrix coefficients =
        new Coefficients(solved, solution.coefficients, problem.features).compressedMatrix();
    Vector intercepts = Vectors.dense(solution.intercepts).compressed();
    LogisticRegressionModel model =
        params.copyValues(
            new LogisticRegressionModel(
                params.uid(), coefficients, intercepts, problem.classes, problem.isMultinomial),
            ParamMap.empty());
    ClassifierSummaries.attach(model, dataset, summary.rows(), solution.history);
    return model;
  }

  /**
   * Adding one number to every class's intercept changes no probability, so many answers are
   * equally good. Where intercepts have bounds, stock's ends near the smallest that they allow.
   */
  private void shiftTowardsZero(double[] intercepts) {
    double[] lower = interceptBounds(params.lowerBoundsOnIntercepts());
    double[] upper = interceptBounds(params.upperBoundsOnIntercepts());
    double least = Double.NEGATIVE_INFINITY;
    double most = Double.POSITIVE_INFINITY;
    for (int set = 0; set < intercepts.length; set++) {
      least = lower == null ? least : Math.max(least, lower[set] - intercepts[set]);
      most = upper == null ? most : Math.min(most, upper[set] - intercepts[set]);
    }
    if (Double.isInfinite(least) && Double.isInfinite(most)) {
      return;
    }
    double centring = -Arrays.stream(intercepts).average().orElseThrow();
    double shift = Math.max(least, Math.min(centring, most));
    for (int set = 0; set < intercepts.length; set++) {
      // Rounding must not carry an intercept past its bound.
      double shifted = intercepts[set] + shift;
      shifted = lower == null ? shifted : Math.max(shifted, lower[set]);
      intercepts[set] = upper == null ? shifted : Math.min(shifted, upper[set]);
    }
  }
}
