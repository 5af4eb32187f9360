package dev.firesteel.internal.spark.tuning;

import dev.firesteel.internal.ml.Problem.Solved;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.ml.Survey;
import dev.firesteel.internal.spark.FitFacts;
import dev.firesteel.internal.spark.ObstacleException;
import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.dataset.Folds;
import dev.firesteel.internal.spark.dataset.Jobs;
import dev.firesteel.internal.spark.dataset.Layout;
import dev.firesteel.internal.spark.fits.PosedFit;
import dev.firesteel.internal.spark.fits.Scoring;
import dev.firesteel.internal.spark.fits.SparkFit;
import dev.firesteel.internal.spark.metrics.TalliedEvaluation;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import org.slf4j.Logger;

/**
 * Tries each candidate on each fold of rows that are read once, and fits the best to them all.
 *
 * @param <S> what the candidates' solver returns
 */
final class Search<S extends Serializable> {
  /** Sorting a fold's scores takes up to this much of the driver's heap for each row. */
  private static final int SCORE_BYTES = 256;

  private final List<Candidate<S>> candidates;
  private final TalliedEvaluation<?> evaluation;
  private final Split split;
  private final FitSettings settings;
  private final Logger log;

  /** The rows of the split, with labels that are doubles. */
  private final Dataset<?> labelled;

  Search(
      List<Candidate<S>> candidates,
      TalliedEvaluation<?> evaluation,
      Split split,
      FitSettings settings,
      Logger log) {
    this.candidates = candidates;
    this.evaluation = evaluation;
    this.split = split;
    this.settings = settings;
    this.log = log;
    labelled = candidates.get(0).withDoubleLabels(split.rows);
  }

  /** The best model's summary is of {@code whole}. The facts are the search's own. */
  Findings run(Dataset<?> whole, boolean isLargerBetter, boolean keepsModels, FitFacts facts) {
    long start = System.nanoTime();
    try (DistributedRows rows = open("Firesteel " + facts.uid)) {
      RowSummary summary = rows.load();
      facts.readingNanos = System.nanoTime() - start;
      checkFolds(rows);
      PosedFit<Boolean> survey = new PosedFit<>(new Survey(), summary, settings, log.getName());
      List<List<Trial<S>>> trials = new ArrayList<>();
      IntStream.range(0, split.validated).forEach(fold -> trials.add(trials(rows, fold)));
      List<Trial.Outcome<S>> outcomes =
          rows.solve(Trial.ofAll(survey, rows.allFolds(), trials, keepsModels), facts);
      if (outcomes.stream().anyMatch(outcome -> Double.isNaN(outcome.metric))) {
        throw new ObstacleException(
            "a fold's labels, weights or predictions are unusual for its metric");
      }
      facts.rows = summary.rows();
      facts.features = summary.width();
      facts.trials = outcomes.size();
      facts.hasConverged = outcomes.stream().allMatch(outcome -> outcome.hasConverged);
      facts.solvingNanos = System.nanoTime() - start - facts.readingNanos;

      Findings findings = new Findings(split.validated, candidates.size(), keepsModels);
      for (int fold = 0; fold < split.validated; fold++) {
        List<Trial.Outcome<S>> own =
            outcomes.subList(fold * candidates.size(), (fold + 1) * candidates.size());
        findings.metrics[fold] = own.stream().mapToDouble(outcome -> outcome.metric).toArray();
        if (keepsModels) {
          findings.subModels[fold] = subModels(rows, fold, own);
        }
      }
      findings.bestModel =
          fitAll(candidates.get(findings.best(isLargerBetter)), rows, summary, whole);
      facts.modelNanos = System.nanoTime() - start - facts.readingNanos - facts.solvingNanos;
      return findings;
    }
  }

  private DistributedRows open(String title) {
    SparkFit<?, S, ?> fit = candidates.get(0).fit(labelled);
    List<Column> columns = new ArrayList<>(List.of(fit.selection()));
    int fields = columns.size();
    columns.addAll(List.of(evaluation.labels(), evaluation.weights(), split.numbers));
    // The features are dropped by their name below, so their copy needs another.
    columns.set(0, columns.get(0).as("firesteel_" + UUID.randomUUID()));
    if (split.needsAllColumns()) {
      columns.add(functions.col("*"));
    }
    Dataset<?> selected =
        labelled
            .select(columns.toArray(Column[]::new))
            .drop(candidates.get(0).estimator.getFeaturesCol());
    Layout layout = new Layout(fit.kind(), fields, 2, split.folds);
    return new DistributedRows(
        Jobs.plannedToKeep(selected, settings, title), layout, settings, title);
  }

  /** Refuses an empty fold, or one whose scores could not be gathered from several executors. */
  private void checkFolds(DistributedRows rows) {
    boolean gathersScores =
        evaluation.prediction() == TalliedEvaluation.Prediction.SCORE && rows.executors() > 1;
    for (int fold = 0; fold < split.validated; fold++) {
      long count = rows.summaryOf(Folds.only(fold)).rows();
      if (gathersScores && count > Runtime.getRuntime().maxMemory() / SCORE_BYTES) {
        throw new ObstacleException(
            "the driver's heap is too small for the scores of " + count + " rows");
      }
    }
  }

  private static RowSummary trainingSummary(DistributedRows rows, int fold) {
    return rows.summaryOf(Folds.without(rows.allFolds(), fold));
  }

  private List<Trial<S>> trials(DistributedRows rows, int fold) {
    RowSummary summary = trainingSummary(rows, fold);
    List<Trial<S>> trials = new ArrayList<>();
    for (Candidate<S> candidate : candidates) {
      SparkFit<?, S, ?> fit = candidate.fit(labelled);
      PosedFit<S> posed = fit.prepare(summary, rows);
      Scoring<S> scoring = fit.scoring();
      Validation validation =
          new Validation(
              scoring.ofMargins,
              candidate.outputIn(evaluation.predictionCol()),
              evaluation.prediction(),
              evaluation.tallies(),
              summary);
      trials.add(new Trial<>(posed, scoring, validation));
    }
    return trials;
  }

  private Model<?>[] subModels(DistributedRows rows, int fold, List<Trial.Outcome<S>> outcomes) {
    Dataset<?> training = candidates.get(0).withDoubleLabels(split.training.apply(fold));
    RowSummary summary = trainingSummary(rows, fold);
    Model<?>[] models = new Model<?>[candidates.size()];
    for (int at = 0; at < models.length; at++) {
      Candidate<S> candidate = candidates.get(at);
      SparkFit<?, S, Model<?>> fit = candidate.fit(training);
      fit.prepare(summary, rows);
      models[at] = candidate.model(fit, summary, outcomes.get(at).solved, null);
    }
    return models;
  }

  private Model<?> fitAll(
      Candidate<S> best, DistributedRows rows, RowSummary summary, Dataset<?> whole) {
    long start = System.nanoTime();
    SparkFit<?, S, Model<?>> fit = best.fit(best.withDoubleLabels(whole));
    FitFacts facts = new FitFacts(best.estimator.uid());
    Solved<S> solved = rows.solve(fit.prepare(summary, rows).over(rows.allFolds()), facts);
    facts.solvingNanos = System.nanoTime() - start;
    return best.model(fit, summary, solved, facts);
  }
}
