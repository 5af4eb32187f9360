package dev.firesteel.internal.spark.tuning;

import dev.firesteel.internal.spark.ClassTable;
import dev.firesteel.internal.spark.Failures;
import dev.firesteel.internal.spark.FitFacts;
import dev.firesteel.internal.spark.Replacement;
import dev.firesteel.internal.spark.Reports;
import dev.firesteel.internal.spark.Versions;
import dev.firesteel.internal.spark.metrics.TalliedEvaluation;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.Predictor;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.shared.HasCollectSubModels;
import org.apache.spark.ml.tree.DecisionTreeParams;
import org.apache.spark.ml.tuning.ValidatorParams;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;

/**
 * One call of a tuner. It searches on resident rows if its estimator, or every stage of its
 * pipeline, and its evaluator are Firesteel's. Otherwise stock's loop runs, and calls whatever
 * stages it is given.
 *
 * @param <P> the tuner
 * @param <M> its model
 */
abstract class Tuning<P extends ValidatorParams & HasCollectSubModels, M>
    extends Replacement<P, M> {
  Tuning(String name, P params, Dataset<?> dataset) {
    super(name, params, dataset);
  }

  /** Returns null if stock's loop must refuse the parameters. */
  abstract Split split();

  abstract M model(Findings findings);

  @Override
  protected final Optional<M> attempt() {
    boolean isComplete =
        Stream.of(params.estimator(), params.evaluator(), params.estimatorParamMaps())
            .allMatch(params::isDefined);
    if (!isComplete || params.getEstimatorParamMaps().length == 0) {
      return Optional.empty();
    }
    Estimator<?> estimator = params.getEstimator();
    for (Object stage : List.of(estimator, params.getEvaluator())) {
      if (!(stage instanceof Pipeline) && ClassTable.forOwnInstance(stage) == null) {
        return leaveToStock("its " + stage.getClass().getName() + " is not Firesteel's");
      }
    }
    try {
      Findings findings = search();
      return findings == null
          ? leaveToStock(
              "only stock's loop can run its stages, and that reads the rows for each model")
          : Optional.of(model(findings));
    } catch (Exception e) {
      if (Failures.refusalIn(e) == null || settings.isStrict()) {
        throw e;
      }
      // The loop meets the same input, and throws what stock throws for it.
      return leaveToStock(Failures.refusalIn(e).getMessage());
    }
  }

  /** Returns null if stock's loop is to run. */
  private Findings search() {
    Estimator<?> estimator = params.getEstimator();
    estimator.copy(params.getEstimatorParamMaps()[0]).transformSchema(dataset.schema());
    Split split = split();
    if (split == null) {
      return null;
    }
    boolean isLargerBetter = params.getEvaluator().isLargerBetter();
    boolean keepsModels = params.getCollectSubModels();
    boolean isLinear = estimator instanceof Predictor && !(estimator instanceof DecisionTreeParams);
    Search<?> linear = isLinear ? linearSearch(split) : null;
    if (linear != null) {
      return reported(split, facts -> linear.run(dataset, isLargerBetter, keepsModels, facts));
    }
    boolean readsBack = Versions.IS_KNOWN && !settings.storesFloats();
    StageSearch staged = readsBack ? StageSearch.of(params, split) : null;
    return staged == null
        ? null
        : reported(split, facts -> staged.run(dataset, keepsModels, facts));
  }

  /**
   * Returns null unless each setting reads the same columns, and writes the one that is validated.
   */
  private <S extends Serializable> Search<S> linearSearch(Split split) {
    ClassTable.Entry entry = ClassTable.forOwnInstance(params.getEstimator());
    List<Candidate<S>> candidates = new ArrayList<>();
    StructType scored = null;
    for (ParamMap setting : params.getEstimatorParamMaps()) {
      Candidate<S> candidate = new Candidate<>(entry, params.getEstimator(), setting);
      scored = candidate.estimator.transformSchema(dataset.schema());
      candidates.add(candidate);
    }
    Candidate<S> first = candidates.get(0);
    TalliedEvaluation<?> evaluation = evaluation(scored);
    if (evaluation == null
        || first.fit(dataset).obstacle() != null
        || first.outputIn(evaluation.predictionCol()) == null
        || candidates.stream().anyMatch(it -> !it.columns().equals(first.columns()))) {
      return null;
    }
    return new Search<>(candidates, evaluation, split, settings, log);
  }

  private Findings reported(Split split, Function<FitFacts, Findings> search) {
    settings.check();
    FitFacts facts = new FitFacts(params.uid());
    boolean isCached = split.needsCaching();
    Findings findings;
    try {
      if (isCached) {
        split.rows.cache();
      }
      findings = search.apply(facts);
    } finally {
      if (isCached) {
        split.rows.unpersist();
      }
    }
    log.info(facts.toString());
    if (!facts.hasConverged) {
      log.warn("{} compared models of which not all have converged", title);
    }
    Reports.add(facts);
    return findings;
  }

  /** Returns null unless the evaluator needs only one column of the predictions, which suits it. */
  private TalliedEvaluation<?> evaluation(StructType scored) {
    Evaluator evaluator = params.getEvaluator();
    ClassTable.Entry entry = ClassTable.forOwnInstance(evaluator);
    Replacement<?, ?> replacement =
        entry.replace(
            entry.asStock(evaluator),
            dataset.sparkSession().createDataFrame(List.<Row>of(), scored));
    boolean suits =
        replacement instanceof TalliedEvaluation
            && ((TalliedEvaluation<?>) replacement).takesColumns();
    return suits ? (TalliedEvaluation<?>) replacement : null;
  }
}
