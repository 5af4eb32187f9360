package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.Arguments;
import dev.firesteel.internal.ml.Forest;
import dev.firesteel.internal.ml.Problem.Solved;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.ml.TreesProblem;
import dev.firesteel.internal.spark.ClassTable;
import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.ObstacleException;
import dev.firesteel.internal.spark.Rehearsal;
import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.Folds;
import dev.firesteel.internal.spark.dataset.Jobs;
import dev.firesteel.internal.spark.dataset.Layout;
import dev.firesteel.internal.spark.dataset.RowKind;
import dev.firesteel.internal.spark.scopes.Loan;
import dev.firesteel.internal.spark.scopes.Request;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.tree.DecisionTreeParams;
import org.apache.spark.ml.tree.GBTClassifierParams;
import org.apache.spark.ml.tree.GBTParams;
import org.apache.spark.ml.tree.RandomForestClassifierParams;
import org.apache.spark.ml.tree.RandomForestParams;
import org.apache.spark.ml.tree.TreeClassifierParams;
import org.apache.spark.ml.tree.TreeEnsembleParams;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import scala.Tuple2;

/** A decision tree, a random forest or boosted trees, as a classifier or as a regressor. */
public final class TreeFit<M> extends SparkFit<DecisionTreeParams, Forest, M> {
  /** Stock takes more classes only from the label's metadata. */
  private static final int MOST_INFERRED_CLASSES = 100;

  private static final int TRAINING = 0;
  private static final int VALIDATION = 1;

  public TreeFit(DecisionTreeParams params, Dataset<?> dataset) {
    super(ClassTable.forInstance(params).stockClass.replaceAll(".*\\.", ""), params, dataset);
  }

  @Override
  public String obstacle() {
    return params instanceof RandomForestClassifierParams && !ClassifierSummaries.ARE_KNOWN
        ? UNKNOWN_SPARK
        : params.getMaxBins() > TreesProblem.MOST_BINS
            ? "maxBins is over " + TreesProblem.MOST_BINS
            : null;
  }

  @Override
  Column[] columns() {
    return new Column[] {
      functions.col(params.getFeaturesCol()), functions.col(params.getLabelCol())
    };
  }

  @Override
  public RowKind kind() {
    return params instanceof GBTClassifierParams
        ? RowKind.TWO_CLASSES
        : params instanceof TreeClassifierParams ? RowKind.CLASSES : RowKind.VALUES;
  }

  /** Returns null if no rows validate. */
  private Column indicator() {
    GBTParams boosted = params instanceof GBTParams ? (GBTParams) params : null;
    boolean validates =
        boosted != null
            && boosted.isDefined(boosted.validationIndicatorCol())
            && !boosted.getValidationIndicatorCol().isEmpty();
    return validates ? functions.col(boosted.getValidationIndicatorCol()) : null;
  }

  /**
   * The rows that validate are a fold of their own, so the others keep their partitions and order.
   */
  @Override
  Loan borrow(Request request) {
    Column indicator = indicator();
    if (indicator == null) {
      return super.borrow(request);
    }
    List<Column> columns = new ArrayList<>(List.of(selection()));
    Layout layout = new Layout(kind(), columns.size(), 0, Folds.numbered(2));
    columns.add(functions.when(indicator, VALIDATION).otherwise(TRAINING));
    Dataset<?> selected =
        dataset.filter(indicator.isNotNull()).select(columns.toArray(Column[]::new));
    DistributedRows rows =
        new DistributedRows(Jobs.plannedToKeep(selected, settings, title), layout, settings, title);
    return new Loan(rows, rows.loadOrClose(Folds.only(TRAINING)), rows::close);
  }

  @Override
  TreesProblem pose(RowSummary summary, DistributedRows rows) {
    if (summary.keptRows() == 0) {
      throw new ObstacleException("no row has any weight");
    }
    TreesProblem problem = new TreesProblem();
    List<Tuple2<Integer, Integer>> arities =
        Internals.list(
            MetadataUtils.getCategoricalFeatures(dataset.schema().apply(params.getFeaturesCol())));
    problem.categorical =
        arities.stream()
            .sorted(Comparator.comparing(Tuple2::_1))
            .map(it -> new int[] {it._1(), it._2()})
            .toArray(int[][]::new);
    problem.maxBins = params.getMaxBins();
    problem.maxDepth = params.getMaxDepth();
    problem.minInstancesPerNode = params.getMinInstancesPerNode();
    problem.minWeightFractionPerNode = params.getMinWeightFractionPerNode();
    problem.minInfoGain = params.getMinInfoGain();
    // Spark 3.5 and 4.0 always prune.
    problem.prunes =
        !params.hasParam("pruneTree")
            || (Boolean) params.getOrDefault(params.getParam("pruneTree"));
    problem.seed = params.getSeed();
    problem.spark = new TreesProblem.Spark();
    problem.spark.maxMemoryBytes = (long) params.getMaxMemoryInMB() << 20;
    problem.spark.isScala212 = scala.util.Properties.versionNumberString().startsWith("2.12");
    if (params instanceof TreeClassifierParams) {
      problem.impurity = ((TreeClassifierParams) params).getImpurity();
      problem.classes = classesOf(summary);
    }
    if (params instanceof RandomForestParams) {
      problem.trees = ((RandomForestParams) params).getNumTrees();
      problem.bootstrap = ((RandomForestParams) params).getBootstrap();
    } else if (params instanceof GBTParams) {
      boost(problem, (GBTParams) params, rows);
    }
    problem.featuresPerNode = summary.width();
    if (params instanceof TreeEnsembleParams) {
      problem.subsamplingRate = ((TreeEnsembleParams) params).getSubsamplingRate();
      problem.chooseFeatures(
          ((TreeEnsembleParams) params).getFeatureSubsetStrategy(), summary.width());
    }
    checkThresholds(problem.boosting == null ? problem.classes : 2);
    return problem;
  }

  private int classesOf(RowSummary summary) {
    int stated = statedClasses(params.getLabelCol());
    if (stated == 0 && summary.largestLabel() >= MOST_INFERRED_CLASSES) {
      throw new IllegalArgumentException(
          "a label is "
              + summary.largestLabel()
              + ", but more than "
              + MOST_INFERRED_CLASSES
              + " classes must be stated in its column's metadata");
    }
    return stated > 0 ? stated : (int) Math.max(summary.classes(), summary.largestLabel() + 1);
  }

  private void boost(TreesProblem problem, GBTParams boosted, DistributedRows rows) {
    problem.trees = Arguments.positive(boosted.getMaxIter(), "maxIter");
    problem.boosting = new TreesProblem.Boosting();
    problem.boosting.loss = Internals.invoke(params, "getLossType");
    problem.boosting.stepSize = boosted.getStepSize();
    problem.boosting.validationTol = boosted.getValidationTol();
    if (indicator() != null) {
      RowSummary validating = rows.summaryOf(Folds.only(VALIDATION));
      if (validating.keptRows() == 0) {
        throw new ObstacleException("no row that validates has any weight");
      }
      problem.validateOn(VALIDATION * rows.partitions(), validating);
    }
  }

  /** Stock checks every row as it bins them, for which a lone leaf is enough. */
  @Override
  void provokeStock() {
    Params stock = stockCopy();
    stock.set("maxDepth", 0);
    Rehearsal.fit((Estimator<?>) stock, dataset);
  }

  @Override
  boolean hasConverged(Forest solution) {
    return true;
  }

  @Override
  int iterations(Forest solution) {
    return solution.roots.length;
  }

  @Override
  @SuppressWarnings("unchecked")
  public M model(RowSummary summary, Solved<Forest> solved) {
    Model<?> model = TreeModels.of(params, solved.solution);
    TreeModels.checkSize(model);
    if (model instanceof RandomForestClassificationModel) {
      ClassifierSummaries.attach((RandomForestClassificationModel) model, dataset, summary.rows());
    }
    return (M) model;
  }
}
