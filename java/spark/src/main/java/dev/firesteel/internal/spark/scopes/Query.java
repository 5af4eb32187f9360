package dev.firesteel.internal.spark.scopes;

import dev.firesteel.internal.spark.dataset.FitSettings;
import dev.firesteel.internal.spark.dataset.Jobs;
import dev.firesteel.internal.spark.plans.Trees;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.PlanExpression;
import org.apache.spark.sql.catalyst.expressions.ScalaUDF;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.types.StructType;

/** Some columns of some rows, as expressions of the columns of a plan that has those rows. */
final class Query {
  /** Inlining can double an expression's size at each step, so it stops here. */
  private static final int MOST_PARTS = 20_000;

  final SparkSession session;
  final LogicalPlan source;
  final List<Expression> columns;

  /** What the source's rows must satisfy. */
  final List<Expression> conditions;

  private Query(
      SparkSession session,
      LogicalPlan source,
      List<Expression> columns,
      List<Expression> conditions) {
    this.session = session;
    this.source = source;
    this.columns = columns;
    this.conditions = conditions;
  }

  /**
   * Looks through a data set's projections, and perhaps its filters, as far as {@code floor}. It
   * returns null if a column grows too large.
   */
  static Query of(Dataset<?> dataset, LogicalPlan floor, boolean passesFilters) {
    LogicalPlan plan = dataset.queryExecution().analyzed();
    List<Expression> columns = new ArrayList<>(Trees.output(plan));
    int count = columns.size();
    while (plan != floor && isTransparent(plan, passesFilters)) {
      // Conditions follow the columns, until the end.
      if (plan instanceof Filter) {
        columns.add(((Filter) plan).condition());
      }
      Map<ExprId, Expression> definitions = new HashMap<>();
      for (Expression column : Trees.expressions(plan)) {
        if (column instanceof Alias) {
          definitions.put(((Alias) column).exprId(), ((Alias) column).child());
        }
      }
      columns.replaceAll(
          whole ->
              Trees.replace(
                  whole,
                  it ->
                      it instanceof Attribute ? definitions.get(((Attribute) it).exprId()) : null));
      int[] parts = {0};
      if (columns.stream().anyMatch(whole -> Trees.has(whole, any -> ++parts[0] > MOST_PARTS))) {
        return null;
      }
      plan = Trees.children(plan).get(0);
    }
    columns.replaceAll(Query::withoutIdleCasts);
    return split(dataset.sparkSession(), plan, columns, count);
  }

  private static Query split(
      SparkSession session, LogicalPlan source, List<Expression> both, int columns) {
    return new Query(
        session,
        source,
        new ArrayList<>(both.subList(0, columns)),
        List.copyOf(both.subList(columns, both.size())));
  }

  /** The columns, and then the conditions. */
  List<Expression> expressions() {
    List<Expression> both = new ArrayList<>(columns);
    both.addAll(conditions);
    return both;
  }

  /**
   * A column that Spark will not compute twice ends the search. That includes those of {@code
   * VectorAssembler} and {@code StringIndexer}. So does a subquery, which has its own plan.
   */
  private static boolean isTransparent(LogicalPlan plan, boolean passesFilters) {
    return plan instanceof SubqueryAlias
        || (plan instanceof Project || passesFilters && plan instanceof Filter)
            && Trees.expressions(plan).stream()
                .allMatch(
                    it -> it.deterministic() && !Trees.has(it, PlanExpression.class::isInstance));
  }

  private static Expression withoutIdleCasts(Expression whole) {
    Expression own = whole.mapChildren(Query::withoutIdleCasts);
    boolean isIdle = own instanceof Cast && ((Cast) own).child().dataType().equals(own.dataType());
    return isIdle ? ((Cast) own).child() : own;
  }

  Query copy() {
    return split(session, source, expressions(), columns.size());
  }

  /** Other columns, of all the source's rows. */
  Query with(List<Expression> others) {
    return new Query(session, source, others, List.of());
  }

  /** Whether an expression is a transform that has copied all that it needs out of its model. */
  static boolean isFixedTransform(Expression expression) {
    return Trees.isTransform(expression)
        && ((ScalaUDF) expression)
            .function()
            .getClass()
            .getName()
            .matches(".*(Scaler|PCA)Model\\$.*");
  }

  static int indexIn(List<Expression> all, Expression wanted) {
    return IntStream.range(0, all.size())
        .filter(at -> all.get(at).semanticEquals(wanted))
        .findFirst()
        .orElse(-1);
  }

  /** The largest parts that pass a test, each once; or null if some column is in none of them. */
  List<Expression> inputs(Predicate<Expression> isInput) {
    List<Expression> inputs = new ArrayList<>();
    return expressions().stream().allMatch(it -> addInputs(it, isInput, inputs)) ? inputs : null;
  }

  private static boolean addInputs(
      Expression part, Predicate<Expression> isInput, List<Expression> inputs) {
    if (part.references().isEmpty()) {
      return true;
    } else if (!isInput.test(part)) {
      return !(part instanceof Attribute)
          && Trees.children(part).stream().allMatch(child -> addInputs(child, isInput, inputs));
    }
    return indexIn(inputs, part) >= 0 || inputs.add(part);
  }

  /** The same columns, computed from rows that have the values of some of their parts. */
  Query over(RDD<InternalRow> rows, List<Expression> parts) {
    StructType schema = new StructType();
    for (Expression part : parts) {
      schema = schema.add("kept_" + schema.size(), part.dataType());
    }
    Dataset<?> kept = Jobs.frame(session, rows, schema);
    LogicalPlan plan = kept.queryExecution().analyzed();
    List<Attribute> values = Trees.output(plan);
    List<Expression> rebuilt = expressions();
    UnaryOperator<Expression> valueOf =
        part -> {
          int index = indexIn(parts, part);
          return index < 0 ? null : values.get(index);
        };
    rebuilt.replaceAll(whole -> Trees.replace(whole, valueOf));
    return split(session, plan, rebuilt, columns.size());
  }

  RDD<InternalRow> rows(String title) {
    return Jobs.planned(session, plan(), title);
  }

  RDD<InternalRow> rowsToKeep(FitSettings settings, String title) {
    return Jobs.plannedToKeep(session, plan(), settings, title);
  }

  private LogicalPlan plan() {
    List<Expression> named = new ArrayList<>();
    columns.forEach(column -> named.add(Trees.alias(column, "column_" + named.size())));
    LogicalPlan chosen = source;
    for (Expression condition : conditions) {
      chosen = new Filter(condition, chosen);
    }
    return Trees.project(named, chosen);
  }
}
