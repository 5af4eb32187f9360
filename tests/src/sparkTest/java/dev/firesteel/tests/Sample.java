package dev.firesteel.tests;

import dev.firesteel.spark.GBTRegressor;
import dev.firesteel.spark.GeneralizedLinearRegression;
import dev.firesteel.spark.KMeans;
import dev.firesteel.spark.LinearRegression;
import dev.firesteel.spark.LinearSVC;
import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.spark.PCA;
import dev.firesteel.spark.RandomForestClassifier;
import java.util.Arrays;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.OneVsRestModel;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.TreeEnsembleModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * An estimator besides plain logistic regression, set up so that its fit makes every kind of pass.
 */
enum Sample {
  NORMAL_EQUATIONS(() -> new LinearRegression().setWeightCol("weight").setRegParam(0.01)),
  COMPONENTS(() -> new PCA().setInputCol("features").setOutputCol("scores").setK(2)),
  CLUSTERS(() -> new KMeans().setWeightCol("weight").setK(5).setMaxIter(4)),
  HINGE(
      () ->
          new LinearSVC()
              .setWeightCol("weight")
              .setLabelCol("parity")
              .setRegParam(0.1)
              .setMaxIter(3)),
  HUBER(() -> new LinearRegression().setWeightCol("weight").setLoss("huber").setMaxIter(3)),
  POISSON(
      () ->
          new GeneralizedLinearRegression()
              .setWeightCol("weight")
              .setFamily("poisson")
              .setRegParam(0.1)
              .setMaxIter(2)),
  FOREST(
      () ->
          new RandomForestClassifier()
              .setWeightCol("weight")
              .setNumTrees(3)
              .setMaxDepth(3)
              .setBootstrap(false)),
  BOOSTED(() -> new GBTRegressor().setWeightCol("weight").setMaxIter(3).setMaxDepth(2)),
  BOUNDS(
      () ->
          new LogisticRegression()
              .setLabelCol("parity")
              .setLowerBoundsOnIntercepts(Vectors.dense(1))
              .setMaxIter(3));

  private final Supplier<Estimator<?>> maker;

  Sample(Supplier<Estimator<?>> maker) {
    this.maker = maker;
  }

  Estimator<?> estimator() {
    return maker.get();
  }

  double[] fit(Dataset<Row> rows) {
    return numbers(estimator().fit(rows.withColumn("parity", rows.col("label").mod(2))));
  }

  private static DoubleStream numbersUnder(Node node) {
    Stream<Node> children =
        node instanceof InternalNode
            ? Stream.of(((InternalNode) node).leftChild(), ((InternalNode) node).rightChild())
            : Stream.of();
    return DoubleStream.concat(
        Arrays.stream(node.impurityStats().stats()),
        children.flatMapToDouble(Sample::numbersUnder));
  }

  static double[] numbers(Object model) {
    if (model instanceof KMeansModel) {
      return Stream.of(((KMeansModel) model).clusterCenters())
          .flatMapToDouble(centre -> DoubleStream.of(centre.toArray()))
          .toArray();
    }
    if (model instanceof PipelineModel) {
      Transformer[] stages = ((PipelineModel) model).stages();
      return numbers(stages[stages.length - 1]);
    }
    if (model instanceof OneVsRestModel) {
      return Stream.of(((OneVsRestModel) model).models())
          .flatMapToDouble(one -> DoubleStream.of(numbers(one)))
          .toArray();
    }
    if (model instanceof TreeEnsembleModel) {
      return Stream.of(TreeRows.treesOf((Model<?>) model))
          .flatMapToDouble(tree -> numbersUnder(tree.rootNode()))
          .toArray();
    }
    if (model instanceof LinearSVCModel) {
      return ((LinearSVCModel) model).coefficients().toArray();
    }
    if (model instanceof LogisticRegressionModel) {
      return Sparks.coefficients((LogisticRegressionModel) model);
    }
    if (model instanceof GeneralizedLinearRegressionModel) {
      return ((GeneralizedLinearRegressionModel) model).coefficients().toArray();
    }
    return model instanceof PCAModel
        ? ((PCAModel) model).pc().toArray()
        : ((LinearRegressionModel) model).coefficients().toArray();
  }
}
