package dev.firesteel.internal.spark.scopes;

import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.Failures;
import dev.firesteel.internal.spark.dataset.RowKind;
import dev.firesteel.internal.spark.plans.Trees;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.unsafe.Platform;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the rows of one data set for the fits and metrics that come from it.
 *
 * <p>The first of those loads a column of vectors, and carries some columns of doubles beside it. A
 * later fit to the same columns uses that load as it is. Any other reads it back, through whatever
 * transforms lie between, and never runs the data set's own query. Plans are matched by identity,
 * so a query that only looks the same is run again.
 */
public final class Scope implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger("dev.firesteel.spark.KeptRows");
  private static final Expression NO_LABEL = new Literal(0.0, DataTypes.DoubleType);

  /** Who has opened a scope, which decides how far it reaches. */
  enum Purpose {
    /** The program. The scope keeps only the columns of the data set that it was given. */
    PROGRAM,

    /** A pipeline or {@code OneVsRest}. Within one call, the result of any stage may be kept. */
    STAGES,

    /** A tuner, whose folds are filters. */
    FOLDS
  }

  private final LogicalPlan root;

  final Purpose purpose;

  /** The columns that later fits are likely to need, beside their vectors. */
  private final List<String> hints;

  /** Whether Spark has the data set's rows in its own memory. */
  private final boolean isCached;

  private final Runnable onClose;

  /** Fits take turns, since a solver may renumber the rows, and each uses every core anyway. */
  private final ReentrantLock lock = new ReentrantLock(true);

  private final List<Load> loads = new ArrayList<>();

  /** The latest load that was computed from one of the others. */
  private Load derived;

  /** The columns whose rows could not be kept, so that no later fit tries those again. */
  private final List<List<Expression>> refused = new ArrayList<>();

  private boolean isClosed;

  Scope(LogicalPlan root, boolean isCached, Purpose purpose, List<String> hints, Runnable onClose) {
    this.root = root;
    this.isCached = isCached;
    this.purpose = purpose;
    this.hints = hints;
    this.onClose = onClose;
  }

  /**
   * Returns null unless a data set is this scope's, or comes from it in a way that it can follow.
   */
  private Query queryOf(Dataset<?> dataset) {
    Query query = Query.of(dataset, root, purpose == Purpose.FOLDS);
    boolean isOurs =
        query != null
            && (query.source == root
                || purpose == Purpose.STAGES && Trees.has(query.source, it -> it == root));
    return isOurs ? query : null;
  }

  /** Returns null if the fit must read its own rows. */
  Loan lend(Request request) {
    Query query = queryOf(request.selected);
    if (query == null) {
      return null;
    }
    AgainstRest label = request.isBinary ? AgainstRest.in(query.columns.get(1)) : null;
    lock();
    Loan loan = null;
    try {
      loan =
          label == null
              ? null
              : orNull(request, () -> lend(label.ofAllClasses(query), label, request));
      // Labels that name no classes are computed after all, though not once for each class.
      if (loan == null && (label == null || purpose == Purpose.PROGRAM)) {
        loan = orNull(request, () -> lend(query, null, request));
      }
      return loan;
    } finally {
      if (loan == null) {
        lock.unlock();
      }
    }
  }

  private Loan lend(Query query, AgainstRest label, Request request) {
    RowKind kind = label == null ? request.kind : RowKind.CLASSES;
    List<Expression> inputs = inputsOf(query);
    if (inputs == null) {
      return null;
    }
    Load load =
        Stream.concat(loads.stream(), Stream.ofNullable(isRepeatable(query) ? derived : null))
            .filter(it -> it.serves(query, kind, request.settings))
            .findFirst()
            .orElseGet(() -> load(query, inputs, kind, request));
    if (load == null) {
      return null;
    }
    load.rows.retitle(request.title);
    RowSummary summary = label == null ? load.summary : label.summaryOf(load.summary);
    return new Loan(load.rows, summary, lock::unlock);
  }

  private Load load(Query query, List<Expression> inputs, RowKind kind, Request request) {
    boolean isPlain =
        query.columns.stream()
            .allMatch(it -> it instanceof Literal || Query.indexIn(inputs, it) >= 0);
    if (isPlain && query.conditions.isEmpty() && supplier(query, inputs, request) == null) {
      // Stages have said what they need, and a call of OneVsRest needs nothing more.
      return read(query, purpose == Purpose.STAGES ? inputs.subList(0, 1) : inputs, kind, request);
    }
    RDD<InternalRow> rows = readBack(query, inputs, request, true);
    if (rows == null) {
      return null;
    }
    closeDerived();
    derived = new Load(query, List.of(), rows, kind, request.settings, request.title);
    return derived;
  }

  /** Returns null if the scan must run its own query. */
  RDD<InternalRow> scan(Request request, boolean mayLoad) {
    Query query = queryOf(request.selected);
    List<Expression> inputs = query == null ? null : inputsOf(query);
    if (inputs == null) {
      return null;
    }
    lock();
    try {
      return orNull(request, () -> readBack(query, inputs, request, mayLoad));
    } finally {
      lock.unlock();
    }
  }

  private RDD<InternalRow> readBack(
      Query query, List<Expression> inputs, Request request, boolean mayLoad) {
    Load supplier = supplier(query, inputs, request);
    // Spark's cache gives a column sooner than a load could give it back.
    boolean isAtHand =
        purpose == Purpose.STAGES
            && isCached
            && query.source == root
            && inputs.get(0) instanceof Attribute;
    // A scaler needs the very digits that floats lose.
    if (supplier == null && mayLoad && !isAtHand && !request.settings.storesFloats()) {
      Query features = query.with(List.of(inputs.get(0), NO_LABEL));
      supplier = read(features, inputs, RowKind.FEATURES, request);
    }
    return supplier == null ? null : supplier.readBack(query, request.title);
  }

  private Load supplier(Query query, List<Expression> inputs, Request request) {
    return loads.stream()
        .filter(it -> it.supplies(query, inputs, request.settings))
        .findFirst()
        .orElse(null);
  }

  /**
   * Runs the data set's own query, and keeps its rows. It returns null if that has failed before.
   */
  private Load read(Query query, List<Expression> inputs, RowKind kind, Request request) {
    List<Expression> carried = new ArrayList<>(inputs.subList(1, inputs.size()));
    for (Expression hint : hintsIn(request.whole, query)) {
      if (isInput(hint) && Query.indexIn(carried, hint) < 0) {
        carried.add(hint);
      }
    }
    List<Expression> all = new ArrayList<>(query.columns);
    all.addAll(carried);
    if (refused.contains(all)) {
      return null;
    }
    request.settings.check();
    request.hasRunQuery = true;
    try {
      RDD<InternalRow> rows = query.with(all).rowsToKeep(request.settings, request.title);
      loads.add(new Load(query, carried, rows, kind, request.settings, request.title));
      return loads.get(loads.size() - 1);
    } catch (Exception e) {
      if (whyNotKept(e) != null) {
        refused.add(all);
      }
      throw e;
    }
  }

  private List<Expression> hintsIn(Dataset<?> whole, Query beside) {
    List<String> names = List.of(whole.columns());
    Column[] numbers =
        hints.stream()
            .filter(name -> Collections.frequency(names, name) == 1)
            .filter(name -> whole.schema().apply(name).dataType() instanceof NumericType)
            .map(name -> functions.col("`" + name.replace("`", "``") + "`").cast("double"))
            .toArray(Column[]::new);
    Query found = queryOf(whole.select(numbers));
    return found == null || found.source != beside.source ? List.of() : found.columns;
  }

  /** What must be kept for a query: one column of vectors, and then doubles. It may be null. */
  private List<Expression> inputsOf(Query query) {
    List<Expression> inputs = query.inputs(this::isInput);
    if (inputs == null || inputs.stream().filter(Trees::isVector).count() != 1) {
      return null;
    }
    inputs.sort(Comparator.comparing(input -> !Trees.isVector(input)));
    return inputs;
  }

  private boolean isInput(Expression part) {
    Expression uncast = part instanceof Cast ? ((Cast) part).child() : part;
    return (Trees.isVector(part) || DataTypes.DoubleType.equals(part.dataType()))
        && (purpose == Purpose.STAGES
            ? !Trees.has(part, Trees::isTransform)
            : uncast instanceof Attribute);
  }

  /** A program's own function, a threshold or the time of day may differ in the next fit. */
  private boolean isRepeatable(Query query) {
    Predicate<Expression> isSteady =
        it ->
            it instanceof Attribute
                || it instanceof Cast
                || it instanceof Literal
                || Query.isFixedTransform(it);
    return purpose != Purpose.PROGRAM
        || query.columns.stream().noneMatch(it -> Trees.has(it, isSteady.negate()));
  }

  /**
   * The rows may be such that they cannot be kept, though a fit of its own could take them, or else
   * says what is wrong with them. What the scope has already stays.
   */
  private <T> T orNull(Request request, Supplier<T> work) {
    try {
      return isClosed ? null : work.get();
    } catch (Exception e) {
      Throwable cause = whyNotKept(e);
      if (cause == null) {
        throw e;
      }
      LOG.warn(
          "{} cannot keep its rows for later fits, because {}", request.title, cause.getMessage());
      return null;
    }
  }

  private static Throwable whyNotKept(Exception failure) {
    return Optional.ofNullable(Failures.obstacleIn(failure)).orElse(Failures.refusalIn(failure));
  }

  private void lock() {
    try {
      lock.lockInterruptibly();
    } catch (InterruptedException e) {
      Platform.throwException(e);
    }
  }

  private void closeDerived() {
    if (derived != null) {
      derived.close();
      derived = null;
    }
  }

  /** Frees the rows, once any fit that has them has ended. */
  @Override
  public void close() {
    onClose.run();
    lock.lock();
    try {
      isClosed = true;
      closeDerived();
      loads.forEach(Load::close);
      loads.clear();
    } finally {
      lock.unlock();
    }
  }
}
