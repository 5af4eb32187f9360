package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.ml.Regression;
import java.io.Serializable;
import org.apache.spark.ml.param.shared.HasElasticNetParam;
import org.apache.spark.ml.param.shared.HasFeaturesCol;
import org.apache.spark.ml.param.shared.HasFitIntercept;
import org.apache.spark.ml.param.shared.HasLabelCol;
import org.apache.spark.ml.param.shared.HasMaxIter;
import org.apache.spark.ml.param.shared.HasRegParam;
import org.apache.spark.ml.param.shared.HasStandardization;
import org.apache.spark.ml.param.shared.HasTol;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;

/**
 * A penalised linear model. The label column must hold doubles, as {@code Predictor.fit} makes it.
 */
abstract class RegressionFit<
        P extends
            HasFeaturesCol & HasLabelCol & HasRegParam & HasMaxIter & HasTol & HasFitIntercept
                & HasStandardization,
        S extends Serializable,
        M>
    extends SparkFit<P, S, M> {
  RegressionFit(String name, P params, Dataset<?> dataset) {
    super(name, params, dataset);
  }

  @Override
  final Column[] columns() {
    return new Column[] {
      functions.col(params.getFeaturesCol()), functions.col(params.getLabelCol())
    };
  }

  final int statedClasses() {
    return statedClasses(params.getLabelCol());
  }

  final Regression regression() {
    return new Regression(
        params.getRegParam(),
        params instanceof HasElasticNetParam
            ? ((HasElasticNetParam) params).getElasticNetParam()
            : 0,
        params.getMaxIter(),
        params.getTol(),
        params.getFitIntercept(),
        params.getStandardization(),
        false);
  }
}
