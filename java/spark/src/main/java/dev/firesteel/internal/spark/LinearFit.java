package dev.firesteel.internal.spark;

import dev.firesteel.internal.LinearProblem;
import dev.firesteel.internal.LinearProblem.Solution;
import dev.firesteel.internal.NativeRows;
import dev.firesteel.internal.Regression;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import scala.Option;

/** Least squares. The label column must hold doubles, as {@code Predictor.fit} makes it. */
public final class LinearFit extends SparkFit<LinearRegression, Solution, LinearRegressionModel> {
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
  Column[] columns() {
    return new Column[] {
      functions.col(params.getFeaturesCol()), functions.col(params.getLabelCol())
    };
  }

  @Override
  int labels() {
    return NativeRows.VALUES;
  }

  @Override
  LinearProblem pose(double[] summary, DistributedRows rows) {
    Regression settings =
        new Regression(
            params.getRegParam(),
            params.getElasticNetParam(),
            params.getMaxIter(),
            params.getTol(),
            params.getFitIntercept(),
            params.getStandardization());
    problem = new LinearProblem(summary, settings, params.getSolver());
    if (problem.isNormal && params.getMaxIter() == 0) {
      throw new IllegalArgumentException(
          "maxIter is 0, but must be positive for the normal solver");
    }
    problem.measuresErrors = true;
    return problem;
  }

  @Override
  int iterations(Solution solution) {
    return solution.history.length - 1;
  }

  @Override
  LinearRegressionModel model(double[] summary, Solution solution) {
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
            LinearSummaries.of(
                model, dataset, weightCol(), NativeRows.keptCount(summary), solution)));
    return model;
  }
}
