package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.ml.Problem;
import dev.firesteel.internal.ml.Problem.Solved;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.Failures;
import dev.firesteel.internal.spark.FitFacts;
import dev.firesteel.internal.spark.Rehearsal;
import dev.firesteel.internal.spark.Replacement;
import dev.firesteel.internal.spark.Reports;
import dev.firesteel.internal.spark.dataset.DistributedRows;
import dev.firesteel.internal.spark.dataset.RowKind;
import dev.firesteel.internal.spark.scopes.Loan;
import dev.firesteel.internal.spark.scopes.Request;
import java.io.Serializable;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.param.shared.HasMaxIter;
import org.apache.spark.ml.param.shared.HasThresholds;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import scala.Option;

/**
 * One fit to a Spark data set, from an estimator's parameters to a stock model.
 *
 * @param <P> the estimator
 * @param <S> what the solver returns
 * @param <M> the model
 */
public abstract class SparkFit<P extends Params, S extends Serializable, M>
    extends Replacement<P, M> {
  private Problem<S> posed;

  SparkFit(String name, P params, Dataset<?> dataset) {
    super(name, params, dataset);
  }

  /** Checks the schema, and returns the features and the label. */
  abstract Column[] columns();

  public abstract RowKind kind();

  /** Whether the solver can take one label for class 1, and all the others for class 0. */
  boolean isBinary() {
    return false;
  }

  /** How the solution of the posed problem predicts, if the model is linear. */
  public Scoring<S> scoring() {
    throw new UnsupportedOperationException("the model is not linear");
  }

  abstract Problem<S> pose(RowSummary summary, DistributedRows rows);

  /** Throws what stock Spark throws for this input, or returns if it takes it. */
  void provokeStock() {
    Rehearsal.fit((Estimator<?>) stockCopy(), dataset);
  }

  abstract int iterations(S solution);

  abstract boolean hasConverged(S solution);

  public abstract M model(RowSummary summary, Solved<S> solved);

  /** The solution with a number for each of the user's columns. Call it once. */
  final S widened(Solved<S> solved) {
    return posed.widen(solved);
  }

  @Override
  protected final Optional<M> attempt() {
    settings.check();
    return Optional.of(fitOrRefuse());
  }

  @Override
  protected final boolean isBoundToGpu() {
    return true;
  }

  /**
   * Programs catch stock's exceptions and match their messages, which differ with the version and
   * even with the query's plan. So input that we refuse is put to stock, and its refusal is thrown.
   */
  private M fitOrRefuse() {
    try {
      return fit();
    } catch (Exception ours) {
      Throwable refusal = Failures.refusalIn(ours);
      if (refusal != null) {
        log.info("Firesteel {} refuses its input: {}", params.uid(), refusal.getMessage());
        try {
          provokeStock();
        } catch (Throwable stocks) {
          stocks.addSuppressed(refusal);
          throw stocks;
        }
      }
      throw ours;
    }
  }

  private M fit() {
    long start = System.nanoTime();
    Request request = new Request(dataset, selection(), settings, title);
    try (Loan loan = borrow(request)) {
      DistributedRows rows = loan.rows;
      RowSummary summary = loan.summary;
      FitFacts facts = new FitFacts(params.uid());
      facts.usedKeptRows = request.wereKept();
      facts.readingNanos = System.nanoTime() - start;
      Solved<S> solved = rows.solve(prepare(summary, rows).over(rows.allFolds()), facts);
      facts.solvingNanos = System.nanoTime() - start - facts.readingNanos;
      return finish(summary, solved, facts);
    }
  }

  /** Makes the rows resident. The loan's summary is of those that train. */
  Loan borrow(Request request) {
    return request.toFit(kind(), isBinary());
  }

  /** The number of classes in a label column's metadata, or 0 if it states none. */
  final int statedClasses(String labelCol) {
    Option<Object> stated = MetadataUtils.getNumClasses(dataset.schema().apply(labelCol));
    return stated.isDefined() ? (Integer) stated.get() : 0;
  }

  /** Refuses thresholds unless there is one for each class. */
  final void checkThresholds(int classes) {
    HasThresholds own = params instanceof HasThresholds ? (HasThresholds) params : null;
    int length =
        own != null && own.isDefined(own.thresholds())
            ? own.getOrDefault(own.thresholds()).length
            : classes;
    if (length != classes) {
      throw new IllegalArgumentException(
          "thresholds has length " + length + ", but there are " + classes + " classes");
    }
  }

  /** Poses the problem for some of the rows, which have this summary. */
  public final PosedFit<S> prepare(RowSummary summary, DistributedRows rows) {
    posed = pose(summary, rows);
    return new PosedFit<>(posed, summary, settings, log.getName());
  }

  /** Builds the model, and logs and reports the fit. */
  public final M finish(RowSummary summary, Solved<S> solved, FitFacts facts) {
    long start = System.nanoTime();
    facts.rows = summary.rows();
    facts.features = summary.width();
    facts.iterations = iterations(solved.solution);
    facts.hasConverged = hasConverged(solved.solution);
    log.info(facts.toString());
    if (!facts.hasConverged) {
      log.warn("{} did not converge: {}", title, whyUnconverged(facts.iterations));
    }
    M model = model(summary, solved);
    facts.modelNanos = System.nanoTime() - start;
    Reports.add(facts);
    return model;
  }

  private String whyUnconverged(int iterations) {
    return params instanceof HasMaxIter && iterations >= ((HasMaxIter) params).getMaxIter()
        ? "it stopped at maxIter, after " + iterations + " iterations"
        : "it stopped in a flat valley: features are nearly dependent, or classes can be separated";
  }

  /** The features, the label, and perhaps the weight and then the offset. */
  public final Column[] selection() {
    Column[] columns = columns();
    String weight = weightCol();
    Column weights = weight.isEmpty() ? functions.lit(1.0) : functions.col(weight).cast("double");
    if (!offsetCol().isEmpty()) {
      Column offsets = functions.col(offsetCol()).cast("double");
      return new Column[] {columns[0], columns[1], weights, offsets};
    }
    return weight.isEmpty() ? columns : new Column[] {columns[0], columns[1], weights};
  }

  /** Names the column of offsets, or is empty if the rows have none. */
  String offsetCol() {
    return "";
  }
}
