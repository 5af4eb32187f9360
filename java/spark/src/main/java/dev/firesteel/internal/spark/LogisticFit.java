package dev.firesteel.internal.spark;

import dev.firesteel.MemoryExhaustedException;
import dev.firesteel.NativeLibraryException;
import dev.firesteel.internal.LogisticProblem;
import dev.firesteel.internal.LogisticProblem.Solution;
import dev.firesteel.internal.NativeRows;
import dev.firesteel.internal.Passes;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Dataset;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/** One fit of logistic regression to a Spark data set, from its parameters to a stock model. */
public final class LogisticFit {
  private static final Logger LOG =
      LoggerFactory.getLogger("dev.firesteel.spark.LogisticRegression");

  /**
   * Stock's own last step, which attaches the summary. It is private, but has kept its form while
   * the summaries' constructors changed. Null on a Spark that lacks it.
   */
  private static final Method CREATE_MODEL = findCreateModel();

  private final LogisticRegression params;
  private final Dataset<?> dataset;
  private final FitSettings settings;

  public LogisticFit(LogisticRegression params, Dataset<?> dataset) {
    this.params = params;
    this.dataset = dataset;
    settings = new FitSettings(dataset.sparkSession());
  }

  /**
   * Fits a model, or returns nothing if stock Spark must. That is logged, and under {@code gpu} it
   * throws. The label and weight columns must be doubles, as {@code Predictor.fit} makes them.
   */
  public Optional<LogisticRegressionModel> run(LogisticRegressionModel initialModel) {
    if (params.usingBoundConstrainedOptimization()) {
      return leaveToStock("bounds are set");
    }
    if (CREATE_MODEL == null) {
      return leaveToStock("this version of Spark is unknown");
    }
    try {
      return Optional.of(fit(initialModel));
    } catch (Exception e) {
      // A task's exception is the cause of a SparkException, which is checked but not declared.
      for (Throwable cause = e; cause != null && !settings.isGpuOnly(); cause = cause.getCause()) {
        if (cause instanceof MemoryExhaustedException
            || cause instanceof NativeLibraryException
            || cause instanceof ChangedRowsException) {
          return leaveToStock(cause.getMessage());
        }
      }
      throw e;
    }
  }

  private Optional<LogisticRegressionModel> leaveToStock(String reason) {
    if (settings.isGpuOnly()) {
      throw new IllegalStateException(
          "the back end is gpu, but only stock Spark can do this fit, because " + reason);
    }
    LOG.warn("Firesteel leaves {} to stock Spark, because {}", params.uid(), reason);
    return Optional.empty();
  }

  private LogisticRegressionModel fit(LogisticRegressionModel initialModel) {
    long start = System.nanoTime();
    String title = "Firesteel " + params.uid();
    try (DistributedRows rows = new DistributedRows(dataset, columns(), settings, title)) {
      double[] summary = rows.load();
      long loaded = System.nanoTime();
      LogisticProblem problem = problem(summary, initialModel);
      if (rows.isPartlyRecomputed()) {
        LOG.warn(
            "{} has rows beyond spark.firesteel.hostMemoryLimit, which Spark will recompute for"
                + " every pass: raise that limit, or cache the data set",
            title);
      }
      Solution solution = rows.solve(new Solver(problem, settings));
      LOG.info(
          String.format(
              Locale.ROOT,
              "%s fitted %d rows of %d features: %.3f s reading, %.3f s solving (%d iterations);"
                  + " %s",
              title,
              NativeRows.count(summary),
              problem.features,
              (loaded - start) / 1e9,
              (System.nanoTime() - loaded) / 1e9,
              solution.history.length - 1,
              rows.describe()));
      return model(problem, solution);
    }
  }

  private List<String> columns() {
    List<String> columns = new ArrayList<>(List.of(params.getFeaturesCol(), params.getLabelCol()));
    if (params.isSet(params.weightCol()) && !params.getWeightCol().isEmpty()) {
      columns.add(params.getWeightCol());
    }
    return columns;
  }

  private LogisticProblem problem(double[] summary, LogisticRegressionModel initialModel) {
    Option<Object> stated =
        MetadataUtils.getNumClasses(dataset.schema().apply(params.getLabelCol()));
    LogisticProblem problem =
        new LogisticProblem(
            summary, params.getFamily(), stated.isDefined() ? (Integer) stated.get() : 0);
    if (params.isDefined(params.thresholds())) {
      int length = params.getOrDefault(params.thresholds()).length;
      if (length != problem.classes) {
        throw new IllegalArgumentException(
            "thresholds has length " + length + ", but there are " + problem.classes + " classes");
      }
    }
    problem.regParam = params.getRegParam();
    problem.elasticNetParam = params.getElasticNetParam();
    problem.maxIter = params.getMaxIter();
    problem.tol = params.getTol();
    problem.fitIntercept = params.getFitIntercept();
    problem.standardization = params.getStandardization();
    if (initialModel != null) {
      startFrom(initialModel, problem);
    }
    return problem;
  }

  /** As in stock, a model that does not suit is ignored. */
  private void startFrom(LogisticRegressionModel model, LogisticProblem problem) {
    Matrix coefficients = model.coefficientMatrix();
    if (coefficients.numRows() == problem.sets
        && coefficients.numCols() == problem.features
        && model.getFitIntercept() == problem.fitIntercept) {
      problem.startFrom(coefficients.transpose().toArray(), model.interceptVector().toArray());
    } else {
      LOG.warn(
          "{} ignores its initial model, which lacks this fit's {} x {} coefficients or its"
              + " fitIntercept",
          params.uid(),
          problem.sets,
          problem.features);
    }
  }

  private LogisticRegressionModel model(LogisticProblem problem, Solution solution) {
    Matrix coefficients =
        new DenseMatrix(problem.sets, problem.features, solution.coefficients, true).compressed();
    Vector intercepts = Vectors.dense(solution.intercepts).compressed();
    try {
      return (LogisticRegressionModel)
          CREATE_MODEL.invoke(
              params, dataset, problem.classes, coefficients, intercepts, solution.history);
    } catch (InvocationTargetException | IllegalAccessException e) {
      if (e.getCause() instanceof RuntimeException) {
        throw (RuntimeException) e.getCause();
      }
      throw new IllegalStateException("Spark could not make the model: " + e.getCause(), e);
    }
  }

  private static Method findCreateModel() {
    try {
      Method method =
          LogisticRegression.class.getDeclaredMethod(
              "createModel", Dataset.class, int.class, Matrix.class, Vector.class, double[].class);
      method.setAccessible(true);
      return method;
    } catch (NoSuchMethodException absent) {
      return null;
    }
  }

  /** What may be sent to an executor, so it holds no data set. */
  private static final class Solver implements DistributedRows.Solver<Solution> {
    private static final long serialVersionUID = 1;

    private final LogisticProblem problem;
    private final FitSettings settings;

    Solver(LogisticProblem problem, FitSettings settings) {
      this.problem = problem;
      this.settings = settings;
    }

    @Override
    public Solution apply(UnaryOperator<double[]> sum) {
      return problem.solve(
          settings.solverContext(),
          new Passes() {
            @Override
            public double[] sum(double[] point) {
              return sum.apply(point);
            }

            @Override
            public void report(int iteration, double objective) {
              LOG.debug("Iteration {}: objective {}", iteration, objective);
            }
          });
    }
  }
}
