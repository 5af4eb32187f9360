package dev.firesteel.internal.spark.plans;

import dev.firesteel.internal.spark.transforms.TreeFunction;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.ScalaUDF;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.TreePattern$;

/** Puts a {@link TreeFunction} in place of each function of stock's that it can stand for. */
final class TreeFunctions {
  /**
   * A function may be called twice in a plan, and Spark shares the calls only if they stay equal.
   */
  private final Map<Object, Optional<TreeFunction>> known = new IdentityHashMap<>();

  static boolean isOne(Expression expression) {
    return expression instanceof ScalaUDF
        && ((ScalaUDF) expression).function() instanceof TreeFunction;
  }

  LogicalPlan swapInto(LogicalPlan plan) {
    return plan.containsPattern(TreePattern$.MODULE$.SCALA_UDF())
        ? plan.mapChildren(this::swapInto).mapExpressions(this::swapInto)
        : plan;
  }

  private Expression swapInto(Expression whole) {
    Expression below = whole.mapChildren(this::swapInto);
    if (!Trees.isTransform(below)) {
      return below;
    }
    Optional<TreeFunction> ours =
        known.computeIfAbsent(
            ((ScalaUDF) below).function(), it -> Optional.ofNullable(TreeFunction.of(it)));
    if (ours.isEmpty()) {
      return below;
    }
    Expression input = Trees.children(below).get(0);
    TreeFunction fused =
        isOne(input) ? ((TreeFunction) ((ScalaUDF) input).function()).fusedWith(ours.get()) : null;
    // The optimizer nests two calls only where nothing else wants the inner one's result.
    return fused == null
        ? calling(ours.get(), below)
        : calling(fused, below.mapChildren(any -> Trees.children(input).get(0)));
  }

  private static Expression calling(TreeFunction function, Expression call) {
    Object[] arguments = new Object[call.productArity()];
    Arrays.setAll(arguments, at -> at == 0 ? function : call.productElement(at));
    return call.makeCopy(arguments);
  }
}
