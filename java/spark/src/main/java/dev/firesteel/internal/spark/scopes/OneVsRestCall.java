package dev.firesteel.internal.spark.scopes;

import dev.firesteel.internal.spark.Versions;
import dev.firesteel.internal.spark.plans.Trees;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.types.StructField;
import scala.Option;

/**
 * The fits of one call of {@code OneVsRest}, which share their rows.
 *
 * <p>Spark's class is final, and PySpark's has a loop of its own, so neither is replaced. Both give
 * each class's fit a label of one known name, over a plan that is made for that call alone.
 */
final class OneVsRestCall {
  private static final String LABEL_PREFIX = "mc2b$";

  /** A call that has stopped before its last class has its rows freed after this long. */
  private static final long IDLE_SECONDS = 10;

  private static final Map<LogicalPlan, OneVsRestCall> RUNNING =
      Collections.synchronizedMap(new IdentityHashMap<>());

  private final Scope scope;

  /** It is 0 until the metadata or the rows have shown it. */
  private int classes;

  private int started;
  private int ended;

  private OneVsRestCall(LogicalPlan root) {
    scope =
        new Scope(root, false, Scope.Purpose.STAGES, List.of(), () -> RUNNING.remove(root, this));
    Attribute label = Trees.output(root).get(0);
    Option<Object> stated =
        MetadataUtils.getNumClasses(
            new StructField("label", label.dataType(), true, label.metadata()));
    classes = stated.isDefined() ? (Integer) stated.get() : 0;
  }

  /** Returns null unless the request is one of such a call. */
  static OneVsRestCall of(Request request) {
    if (!Versions.IS_KNOWN || !request.selected.columns()[1].startsWith(LABEL_PREFIX)) {
      return null;
    }
    LogicalPlan plan = request.whole.queryExecution().analyzed();
    while (plan instanceof Project && hasLabel(plan)) {
      plan = ((Project) plan).child();
    }
    return hasLabel(plan) ? null : RUNNING.computeIfAbsent(plan, OneVsRestCall::new);
  }

  private static boolean hasLabel(LogicalPlan plan) {
    return Trees.output(plan).stream().anyMatch(it -> it.name().startsWith(LABEL_PREFIX));
  }

  /** The lender may find the rows in an outer scope, or else in this call's. */
  Loan lend(Function<Scope, Loan> lender) {
    synchronized (this) {
      started++;
    }
    Loan loan = null;
    try {
      loan = lender.apply(scope);
      int seen = loan.rows.summaryOf(loan.rows.allFolds()).seenClasses();
      return loan.andThen(() -> end(seen));
    } finally {
      if (loan == null) {
        scope.close();
      }
    }
  }

  private void end(int seenClasses) {
    int count;
    synchronized (this) {
      count = ++ended;
      classes = classes > 0 ? classes : seenClasses;
    }
    if (count >= classes) {
      scope.close();
    } else {
      CompletableFuture.delayedExecutor(IDLE_SECONDS, TimeUnit.SECONDS)
          .execute(() -> closeIfStartedIs(count));
    }
  }

  private void closeIfStartedIs(int count) {
    synchronized (this) {
      if (started > count) {
        return;
      }
    }
    scope.close();
  }
}
