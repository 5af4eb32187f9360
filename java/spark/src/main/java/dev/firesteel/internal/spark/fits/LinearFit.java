package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.ml.LinearProblem;
import dev.firesteel.internal.ml.LinearProblem.Solution;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.RowKind;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import scala.Option;

/** Least squares. */
public final class LinearFit
    extends RegressionFit<LinearRegression, Solution, LinearRegressionModel> {
  private LinearProblem problem;

  public LinearFit(LinearRegression params, Dataset<?> dataset) {
    super("LinearRegression", params, dataset);
  }

  @Override
  String obstacle() {
    if (!params.getLoss().equals("squaredError")) {
      return "the loss is " + params.getLoss();
    }
    return LinearSummaries.ARE_KNOWN ? null : UNKNOWN_SPARK;
  }

  @Override
  LinearRegression stockEstimator() {
    return new LinearRegression(params.uid());
  }

  @Override
  RowKind kind() {
    return RowKind.VALUES;
  }

  @Override
  LinearProblem pose(RowSummary summary, DistributedRows rows) {
    problem = new LinearProblem(summary, regression(), params.getSolver());
    if (problem.isNormal && params.getMaxIter() == 0) {
      throw new IllegalArgumentException(
          "maxIter is 0, but must be positive for the normal solver");
    }
    int width = summary.width();
    if (!problem.isNormal && rows.statedWidth() >= 0 && rows.statedWidth() != width) {
      throw new IllegalArgumentException(
          "the metadata states " + rows.statedWidth() + " features, but there are " + width);
    }
    problem.measuresErrors = true;
    return problem;
  }

  @Override
  boolean hasConverged(Solution solution) {
    return solution.converged;
  }

  @Override
  int iterations(Solution solution) {
    return solution.history.length - 1;
  }

  @Override
  LinearRegressionModel model(RowSummary summary, Solution solution) {
    Vector coefficients = Vectors.dense(solution.coefficients);
    LinearRegressionModel model =
        params.copyValues(
            new LinearRegressionModel(
                params.uid(),
                problem.isNormal ? coefficients : coefficients.compressed(),
                solution.intercept),
            ParamMap.empty());
    model.setSummary(
        Option.apply(
            LinearSummaries.of(model, dataset, weightCol(), summary.keptRows(), solution)));
    return model;
  }
}
