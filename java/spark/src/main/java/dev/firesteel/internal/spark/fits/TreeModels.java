package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.ml.Forest;
import dev.firesteel.internal.ml.TreesProblem;
import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.ObstacleException;
import dev.firesteel.internal.spark.StockTrees;
import java.util.stream.Stream;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.regression.RandomForestRegressionModel;
import org.apache.spark.ml.tree.DecisionTreeParams;
import org.apache.spark.ml.tree.GBTClassifierParams;
import org.apache.spark.ml.tree.GBTParams;
import org.apache.spark.ml.tree.TreeClassifierParams;
import org.apache.spark.ml.tree.TreeEnsembleParams;
import org.apache.spark.ml.util.Identifiable;

/**
 * Builds stock's models from fitted trees, with the identifiers and parameters that stock gives.
 */
final class TreeModels {
  private TreeModels() {}

  static Model<?> of(DecisionTreeParams params, Forest forest) {
    boolean isEnsemble = params instanceof TreeEnsembleParams;
    String uid = params.uid();
    int width = forest.width;
    if (forest.classes > 0) {
      DecisionTreeClassificationModel[] trees =
          Stream.of(StockTrees.rootsOf(forest, ((TreeClassifierParams) params).getImpurity()))
              .map(
                  root ->
                      new DecisionTreeClassificationModel(
                          isEnsemble ? Identifiable.randomUID("dtc") : uid,
                          root,
                          width,
                          forest.classes))
              .map(tree -> params.copyValues(tree, ParamMap.empty()))
              .toArray(DecisionTreeClassificationModel[]::new);
      return isEnsemble
          ? params.copyValues(
              new RandomForestClassificationModel(uid, trees, width, forest.classes),
              ParamMap.empty())
          : trees[0];
    }
    DecisionTreeRegressionModel[] trees =
        Stream.of(StockTrees.rootsOf(forest, TreesProblem.VARIANCE))
            .map(
                root ->
                    new DecisionTreeRegressionModel(
                        isEnsemble ? Identifiable.randomUID("dtr") : uid, root, width))
            .map(tree -> params.copyValues(tree, ParamMap.empty()))
            .toArray(DecisionTreeRegressionModel[]::new);
    if (params instanceof GBTClassifierParams) {
      return new GBTClassificationModel(uid, trees, forest.treeWeights, width);
    } else if (params instanceof GBTParams) {
      return new GBTRegressionModel(uid, trees, forest.treeWeights, width);
    }
    return isEnsemble ? new RandomForestRegressionModel(uid, trees, width) : trees[0];
  }

  /**
   * Since Spark 4.1 a Connect server may limit a model's size, and stock then stops growing it
   * there.
   */
  static void checkSize(Model<?> model) {
    long limit;
    try {
      Object config =
          Class.forName("org.apache.spark.ml.tree.TreeConfig$").getField("MODULE$").get(null);
      limit = Internals.invoke(config, "trainingEarlyStopModelSizeThresholdInBytes");
    } catch (ReflectiveOperationException absent) {
      return;
    }
    if (limit > 0 && Internals.<Long>invoke(model, "estimatedSize") > limit) {
      throw new ObstacleException(
          "the trees outgrow the server's limit of " + limit + " bytes for a model");
    }
  }
}
