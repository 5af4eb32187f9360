package dev.firesteel.internal.spark.transforms;

import dev.firesteel.internal.ml.Forest;
import dev.firesteel.internal.ml.Voter;
import dev.firesteel.internal.spark.StockTrees;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.classification.ProbabilisticClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.linalg.BLAS$;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.tree.DecisionTreeModel;
import org.apache.spark.ml.tree.GBTParams;
import org.apache.spark.ml.tree.LeafNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.TreeEnsembleModel;
import scala.runtime.AbstractFunction1;

/**
 * Stands for one of the functions that a model of trees puts into a query. Stock's holds every node
 * as an object, and a large forest takes longer to send to each task than to predict with. This
 * holds a few arrays, and a copy of the model that has its parameters and one leaf.
 */
public final class TreeFunction extends AbstractFunction1<Vector, Object> implements Serializable {
  private static final long serialVersionUID = 1;

  private static final int FEWEST_TREES = 4;
  private static final int FEATURES_PER_TREE = 32;

  private static final Set<String> OWNERS =
      Set.of(
          "PredictionModel",
          "ClassificationModel",
          "ProbabilisticClassificationModel",
          "DecisionTreeRegressionModel",
          "RandomForestRegressionModel",
          "GBTRegressionModel");

  /**
   * Flattening a large forest takes longer than a small query, so a model's voters last as long as
   * it.
   */
  private static final Map<Object, Map<List<?>, Voter>> VOTERS =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** It is null if the function takes another's result, and reads no tree. */
  final Voter voter;

  private final Output output;

  /** It is null for a regressor. */
  private ProbabilisticClassificationModel<Vector, ?> classifier;

  /** It is null once the function has left the driver. */
  private final transient PredictionModel<?, ?> model;

  /** The trees' weights if they are boosted, and else null. */
  private final double[] weights;

  /** The functions that are applied to this one's result, in turn. */
  private final TreeFunction[] followers;

  /** What is wanted of the model, by the name of its method for that. */
  private enum Output {
    PREDICTION("predict"),
    RAW("predictRaw"),
    PROBABILITY("predictProbability"),
    PROBABILITY_OF_RAW("raw2probability"),
    PREDICTION_OF_RAW("raw2prediction"),
    PREDICTION_OF_PROBABILITY("probability2prediction");

    final String method;

    Output(String method) {
      this.method = method;
    }
  }

  private TreeFunction(
      Voter voter,
      Output output,
      PredictionModel<?, ?> model,
      double[] weights,
      TreeFunction... followers) {
    this.voter = voter;
    this.output = output;
    this.model = model;
    this.classifier = withOneLeaf(model);
    this.weights = weights;
    this.followers = followers;
  }

  /** Returns null unless a function is a prediction of one of stock's own models of trees. */
  public static TreeFunction of(Object function) {
    Closure closure = Closure.of(function);
    PredictionModel<?, ?> model =
        closure != null && OWNERS.contains(closure.owner()) ? modelIn(closure) : null;
    Output output =
        Stream.of(Output.values())
            .filter(it -> model != null && closure.calls(it.method))
            .findFirst()
            .orElse(null);
    if (output == null) {
      return null;
    }
    if (output.compareTo(Output.PROBABILITY) > 0) {
      return new TreeFunction(null, output, model, null);
    }
    boolean isBoosted = model instanceof GBTParams;
    Voter.Vote vote = voteOf(model, output);
    TreeEnsembleModel<?> all =
        model instanceof TreeEnsembleModel ? (TreeEnsembleModel<?>) model : null;
    DecisionTreeModel[] trees =
        all == null ? new DecisionTreeModel[] {(DecisionTreeModel) model} : all.trees();
    double[] weights = all == null ? new double[] {1} : all.treeWeights();
    int classes =
        isBoosted || vote == Voter.Vote.VALUE
            ? 0
            : ((ClassificationModel<?, ?>) model).numClasses();
    Voter voter =
        VOTERS
            .computeIfAbsent(model, any -> new ConcurrentHashMap<>())
            .computeIfAbsent(
                List.of(vote, Vectors.dense(weights.clone())),
                any -> {
                  Forest forest = StockTrees.flatten(trees, weights, model.numFeatures(), classes);
                  return forest == null ? null : new Voter(forest, vote);
                });
    return voter == null
        ? null
        : new TreeFunction(voter, output, model, isBoosted ? weights : null);
  }

  private static Voter.Vote voteOf(PredictionModel<?, ?> model, Output output) {
    if (model instanceof RandomForestClassificationModel) {
      return Voter.Vote.SHARES;
    }
    if (model instanceof DecisionTreeClassificationModel && output != Output.PREDICTION) {
      return Voter.Vote.WEIGHTS;
    }
    return model instanceof GBTParams ? Voter.Vote.APART : Voter.Vote.VALUE;
  }

  /** Stock sends its model with each job, so a query that runs again has the latest thresholds. */
  private void writeObject(ObjectOutputStream out) throws IOException {
    if (model != null) {
      classifier = withOneLeaf(model);
    }
    out.defaultWriteObject();
  }

  /** A subclass may predict otherwise. An ensemble of regressors sends itself as a broadcast. */
  private static PredictionModel<?, ?> modelIn(Closure closure) {
    Object captured = closure.captured(0);
    boolean isSent =
        captured instanceof Broadcast && closure.owner().matches("(GBT|RandomForest).*");
    Object model = isSent ? ((Broadcast<?>) captured).value() : captured;
    boolean hasTrees = model instanceof DecisionTreeModel || model instanceof TreeEnsembleModel;
    return hasTrees
            && model
                .getClass()
                .getName()
                .matches(
                    "org\\.apache\\.spark\\.ml\\.\\w+\\.(DecisionTree|RandomForest|GBT)(Classification|Regression)Model")
        ? (PredictionModel<?, ?>) model
        : null;
  }

  /** Returns null for a regressor. */
  private static ProbabilisticClassificationModel<Vector, ?> withOneLeaf(
      PredictionModel<?, ?> model) {
    if (!(model instanceof ClassificationModel)) {
      return null;
    }
    String uid = model.uid();
    int classes = ((ClassificationModel<?, ?>) model).numClasses();
    Node leaf = new LeafNode(0, 0, null);
    DecisionTreeClassificationModel tree =
        new DecisionTreeClassificationModel(uid, leaf, 1, classes);
    ProbabilisticClassificationModel<Vector, ?> copy = tree;
    if (model instanceof RandomForestClassificationModel) {
      copy =
          new RandomForestClassificationModel(
              uid, new DecisionTreeClassificationModel[] {tree}, 1, classes);
    } else if (model instanceof GBTClassificationModel) {
      DecisionTreeRegressionModel[] trees = {new DecisionTreeRegressionModel(uid, leaf, 1)};
      copy = new GBTClassificationModel(uid, trees, new double[] {1});
    }
    return model.copyValues(copy, ParamMap.empty());
  }

  /** A tile copies each row's features, which pays only if the trees read about as many. */
  boolean isWorthBatching() {
    return voter != null
        && voter.trees() >= FEWEST_TREES
        && voter.usedFeatures() <= FEATURES_PER_TREE * voter.trees();
  }

  /**
   * Returns a function that does this and then another's work, if that takes this one's result, and
   * else null. The result between them then need not become one of Catalyst's vectors and back.
   */
  public TreeFunction fusedWith(TreeFunction later) {
    return voter == null || later.voter != null
        ? null
        : new TreeFunction(
            voter,
            output,
            model,
            weights,
            Stream.concat(Stream.of(followers), Stream.of(later)).toArray(TreeFunction[]::new));
  }

  /** Reads the features as stock does, so that a short vector fails only where it would there. */
  @Override
  public Object apply(Vector input) {
    switch (output) {
      case PROBABILITY_OF_RAW:
        return classifier.raw2probability(input);
      case PREDICTION_OF_RAW:
        return classifier.raw2prediction(input);
      case PREDICTION_OF_PROBABILITY:
        return classifier.probability2prediction(input);
      default:
        return ofVotes(voter.of(feature -> input.apply(feature)));
    }
  }

  /** The result that follows from a row's votes, which is a number or a vector. */
  Object ofVotes(double[] votes) {
    Object result = ownResult(votes);
    for (TreeFunction follower : followers) {
      result = follower.apply((Vector) result);
    }
    return result;
  }

  private Object ownResult(double[] votes) {
    // Stock sums with this call, and a transform must have the bits of the model's own methods.
    double value =
        weights == null
            ? votes[0] / voter.trees()
            : BLAS$.MODULE$.nativeBLAS().ddot(votes.length, votes, 1, weights, 1);
    if (classifier == null
        || output == Output.PREDICTION && classifier instanceof DecisionTreeModel) {
      return value;
    }
    Vector raw = new DenseVector(weights == null ? votes : new double[] {-value, value});
    if (output == Output.PREDICTION) {
      return classifier.raw2prediction(raw);
    }
    return output == Output.RAW ? raw : classifier.raw2probabilityInPlace(raw);
  }
}
