package dev.firesteel.internal.spark.plans;

import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.transforms.StockFunctions;
import dev.firesteel.internal.spark.transforms.Transform;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.BinaryComparison;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Coalesce;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.expressions.ScalaUDF;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.LocalLimit;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.trees.TreePattern$;
import scala.Option;

/**
 * Moves each known function of a projection or a filter into a {@link FiresteelBatch} below it.
 *
 * <p>Stock's function stays behind, for the rows that the batch declines. So a null, a wrong width
 * or a tie gets stock's own answer or exception, and only if the query reaches that row.
 */
final class Batching {
  private static final String RESULT = "firesteel_result";

  /** So few rows are transformed sooner than an operator is planned. */
  private static final long MOST_ROWS_ONE_BY_ONE = 256;

  private static final Set<String> HARMLESS =
      Set.of(
          ("AttributeReference Literal KnownNotNull GetStructField IsNull IsNotNull IsNaN And Or"
                  + " Not In InSet StartsWith EndsWith Contains DynamicPruningSubquery")
              .split(" "));

  private final SparkSession session;

  Batching(SparkSession session) {
    this.session = session;
  }

  LogicalPlan of(LogicalPlan plan) {
    LogicalPlan batched = rewrite(plan);
    return batched == plan || Trees.has(plan, Batching::namesInputFile) ? plan : batched;
  }

  /** Such a function reports the file of the latest row that was read, and a batch reads ahead. */
  private static boolean namesInputFile(LogicalPlan plan) {
    return Trees.expressions(plan).stream()
        .anyMatch(it -> Trees.has(it, part -> part.nodeName().startsWith("InputFile")));
  }

  private LogicalPlan rewrite(LogicalPlan plan) {
    if (plan instanceof LocalLimit) {
      return passOver(plan);
    }
    if (plan instanceof Join && prunesDynamically(plan)) {
      // The side that prunes the other must stay the same as its copy in the pruning condition.
      return plan.mapChildren(side -> prunesDynamically(side) ? rewrite(side) : side);
    }
    LogicalPlan batched = null;
    if (plan instanceof Project) {
      batched = ofProjection((Project) plan);
    } else if (plan instanceof Filter) {
      batched = ofFilter((Filter) plan, plan.outputSet());
    }
    return batched == null ? plan.mapChildren(this::rewrite) : rewrite(batched);
  }

  static boolean prunesDynamically(LogicalPlan plan) {
    return plan.containsPattern(TreePattern$.MODULE$.DYNAMIC_PRUNING_SUBQUERY());
  }

  /** A limit takes few rows, and Spark has quicker plans for one that meets a sort. */
  private LogicalPlan passOver(LogicalPlan plan) {
    return plan.mapChildren(
        it -> it instanceof Project || it instanceof Filter ? passOver(it) : rewrite(it));
  }

  private LogicalPlan ofProjection(Project project) {
    if (project.child() instanceof Filter) {
      // Only here is it known which of the filter's columns are wanted.
      LogicalPlan filter = ofFilter((Filter) project.child(), project.references());
      if (filter != null) {
        return project.mapChildren(any -> filter);
      }
    }
    List<Expression> columns = Trees.expressions(project);
    Extraction found = find(columns, project.child());
    if (found == null) {
      return null;
    }
    columns.replaceAll(found::inPlaceOfFunction);
    return Trees.project(columns, found.over(project.child(), columns));
  }

  private LogicalPlan ofFilter(Filter filter, AttributeSet wanted) {
    List<Expression> later = new ArrayList<>();
    addConjuncts(filter.condition(), later);
    List<Expression> earlier = new ArrayList<>(later);
    // The other conditions must stay next to the source, which may skip whole files by them.
    earlier.removeIf(it -> Trees.has(it, part -> isOurs(part) || transformOf(part) != null));
    // But a prediction may be what keeps a later condition from failing.
    if (later.stream()
        .dropWhile(earlier::contains)
        .filter(earlier::contains)
        .anyMatch(it -> !cannotFail(it))) {
      return null;
    }
    later.removeAll(earlier);
    Expression condition = later.stream().reduce(And::new).orElse(null);
    Extraction found =
        condition == null || !filter.condition().deterministic()
            ? null
            : find(List.of(condition), filter.child());
    if (found == null) {
      return null;
    }
    condition = found.inPlaceOfFunction(condition);
    List<Attribute> output = Trees.output(filter);
    output.removeIf(column -> !wanted.contains(column));
    List<Expression> needed = new ArrayList<>(output);
    needed.add(condition);
    LogicalPlan child =
        earlier.stream()
            .reduce(And::new)
            .<LogicalPlan>map(others -> new Filter(others, filter.child()))
            .orElse(filter.child());
    return Trees.project(output, new Filter(condition, found.over(child, needed)));
  }

  private static void addConjuncts(Expression condition, List<Expression> conjuncts) {
    if (condition instanceof And) {
      Trees.children(condition).forEach(part -> addConjuncts(part, conjuncts));
    } else {
      conjuncts.add(condition);
    }
  }

  private Extraction find(List<Expression> expressions, LogicalPlan child) {
    Option<Object> most = child.maxRows();
    return most.isDefined() && (Long) most.get() <= MOST_ROWS_ONE_BY_ONE
        ? null
        : expressions.stream()
            .map(it -> find(it, true))
            .filter(Objects::nonNull)
            .findFirst()
            .orElse(null);
  }

  /**
   * A batch computes its inputs for every row, which a condition may have been meant to prevent.
   */
  private Extraction find(Expression expression, boolean isAlwaysEvaluated) {
    if (isOurs(expression)) {
      return null;
    }
    List<Expression> children = Trees.children(expression);
    Transform transform = transformOf(expression);
    if (transform != null
        && expression.deterministic()
        && (isAlwaysEvaluated || children.stream().allMatch(Batching::cannotFail))) {
      return new Extraction(expression, transform);
    }
    for (int at = 0; at < children.size(); at++) {
      Extraction found = find(children.get(at), isAlwaysEvaluated && at == 0);
      if (found != null) {
        return found;
      }
    }
    return null;
  }

  private static boolean cannotFail(Expression whole) {
    return !Trees.has(whole, part -> !isHarmless(part));
  }

  private static boolean isHarmless(Expression part) {
    if (part instanceof Cast) {
      return Cast.canUpCast(((Cast) part).child().dataType(), part.dataType());
    }
    return part instanceof BinaryComparison || HARMLESS.contains(part.nodeName());
  }

  private Transform transformOf(Expression expression) {
    return Trees.isTransform(expression) || TreeFunctions.isOne(expression)
        ? StockFunctions.transformOf(((ScalaUDF) expression).function(), session)
        : null;
  }

  private static boolean isOurs(Expression expression) {
    Expression first = expression instanceof Coalesce ? Trees.children(expression).get(0) : null;
    return first instanceof Attribute && ((Attribute) first).name().equals(RESULT);
  }

  /** One call of a function, on its way into a batch. */
  private static final class Extraction {
    private final Expression function;
    private final Transform transform;
    private final List<NamedExpression> inputs = new ArrayList<>();
    private final Attribute result;

    Extraction(Expression function, Transform transform) {
      this.function = function;
      this.transform = transform;
      for (Expression input : Trees.children(function)) {
        inputs.add(
            input instanceof Attribute ? (Attribute) input : Trees.alias(input, "firesteel_input"));
      }
      result = Trees.alias(new Literal(null, function.dataType()), RESULT).toAttribute();
    }

    Expression inPlaceOfFunction(Expression whole) {
      Iterator<NamedExpression> each = inputs.iterator();
      Expression stocks = function.mapChildren(any -> each.next().toAttribute());
      Expression either = Internals.make(Coalesce.class, Internals.seq(List.of(result, stocks)));
      return Trees.replace(
          whole, part -> part.semanticEquals(function) ? either : isOurs(part) ? part : null);
    }

    /** The batch operator, over only those of the child's columns that are still needed. */
    LogicalPlan over(LogicalPlan child, List<Expression> users) {
      List<Expression> columns = new ArrayList<>();
      for (Attribute column : Trees.output(child)) {
        if (users.stream().anyMatch(user -> user.references().contains(column))) {
          columns.add(column);
        }
      }
      inputs.stream().filter(Alias.class::isInstance).forEach(it -> columns.add((Alias) it));
      Option<Attribute> offset =
          Option.apply(inputs.size() > 1 ? inputs.get(1).toAttribute() : null);
      return new FiresteelBatch(
          transform, inputs.get(0).toAttribute(), offset, result, Trees.project(columns, child));
    }
  }
}
