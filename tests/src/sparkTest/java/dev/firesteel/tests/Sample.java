package dev.firesteel.tests;

import dev.firesteel.spark.KMeans;
import dev.firesteel.spark.LinearRegression;
import dev.firesteel.spark.PCA;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** An estimator besides logistic regression, set up so that its fit asks every kind of question. */
enum Sample {
  NORMAL_EQUATIONS(() -> new LinearRegression().setWeightCol("weight").setRegParam(0.01)),
  COMPONENTS(() -> new PCA().setInputCol("features").setOutputCol("scores").setK(2)),
  CLUSTERS(() -> new KMeans().setWeightCol("weight").setK(5).setMaxIter(4));

  private final Supplier<Estimator<?>> maker;

  Sample(Supplier<Estimator<?>> maker) {
    this.maker = maker;
  }

  Estimator<?> estimator() {
    return maker.get();
  }

  double[] fit(Dataset<Row> rows) {
    return numbers(estimator().fit(rows));
  }

  static double[] numbers(Object model) {
    if (model instanceof KMeansModel) {
      return Stream.of(((KMeansModel) model).clusterCenters())
          .flatMapToDouble(centre -> DoubleStream.of(centre.toArray()))
          .toArray();
    }
    return model instanceof PCAModel
        ? ((PCAModel) model).pc().toArray()
        : ((LinearRegressionModel) model).coefficients().toArray();
  }
}
