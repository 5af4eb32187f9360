package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.spark.Internals;
import java.io.Serializable;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.PartitionPruningRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.immutable.$colon$colon;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractFunction1;
import scala.runtime.AbstractFunction2;

/** Runs Spark jobs in ways that link against both Scala 2.12 and 2.13. */
final class Jobs {
  static final ClassTag<Object> OBJECTS = ClassTag$.MODULE$.apply(Object.class);

  private static final String DESCRIPTION = "spark.job.description";

  /** Its parameter is a different class in each Scala. */
  private static final Method MAKE_RDD =
      Arrays.stream(SparkContext.class.getMethods())
          .filter(method -> method.getName().equals("makeRDD") && method.getParameterCount() == 2)
          .findFirst()
          .orElseThrow();

  private Jobs() {}

  /** What a task makes of its one element. */
  interface Task extends Function<Object, Serializable>, Serializable {}

  /** An RDD with no lineage, whose element {@code i} is {@code i} and prefers that location. */
  @SuppressWarnings("unchecked")
  static RDD<Object> onExecutors(SparkContext spark, List<String> locations) {
    Object[] elements = new Object[locations.size()];
    Arrays.setAll(elements, index -> new Tuple2<>(index, scalaList(locations.get(index))));
    return (RDD<Object>) Internals.call(MAKE_RDD, spark, scalaList(elements), OBJECTS);
  }

  static RDD<Object> only(RDD<Object> rdd, BitSet partitions) {
    return PartitionPruningRDD.create(rdd, new IsAmong(partitions));
  }

  /**
   * Runs a task on each partition, and returns the results {@link PartialResult#encode encoded}.
   */
  static byte[][] run(RDD<Object> rdd, Task task) {
    ClassTag<byte[]> bytes = ClassTag$.MODULE$.apply(byte[].class);
    return (byte[][]) rdd.sparkContext().runJob(rdd, new TaskRunner(task), bytes);
  }

  /** Shows a description in the Spark UI for the jobs that {@code body} runs. */
  static <T> T described(SparkContext spark, String description, Supplier<T> body) {
    String earlier = spark.getLocalProperty(DESCRIPTION);
    spark.setLocalProperty(
        DESCRIPTION, earlier == null ? description : earlier + ": " + description);
    try {
      return body.get();
    } finally {
      spark.setLocalProperty(DESCRIPTION, earlier);
    }
  }

  @SuppressWarnings("unchecked")
  private static Object scalaList(Object... elements) {
    Object list = scala.collection.immutable.Nil$.MODULE$;
    for (int index = elements.length - 1; index >= 0; index--) {
      list = new $colon$colon<>(elements[index], (scala.collection.immutable.List<Object>) list);
    }
    return list;
  }

  private static final class IsAmong extends AbstractFunction1<Object, Object>
      implements Serializable {
    private static final long serialVersionUID = 1;

    private final BitSet partitions;

    IsAmong(BitSet partitions) {
      this.partitions = partitions;
    }

    @Override
    public Object apply(Object partition) {
      return partitions.get((Integer) partition);
    }
  }

  /** A named class: Spark would parse a lambda's class file on every job, to clean it. */
  private static final class TaskRunner
      extends AbstractFunction2<TaskContext, Iterator<Object>, byte[]> implements Serializable {
    private static final long serialVersionUID = 1;

    private final Task task;

    TaskRunner(Task task) {
      this.task = task;
    }

    @Override
    public byte[] apply(TaskContext context, Iterator<Object> elements) {
      return PartialResult.encode(task.apply(elements.next()));
    }
  }
}
