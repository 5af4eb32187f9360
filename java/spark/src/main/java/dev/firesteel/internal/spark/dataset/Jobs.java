package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.spark.Internals;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.FutureAction;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.DAGScheduler;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.CommandExecutionMode;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import scala.Function0;
import scala.Function1;
import scala.Function2;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/** Runs the jobs of one fit, in ways that link against both Scala 2.12 and 2.13. */
public final class Jobs {
  static final ClassTag<Object> OBJECTS = ClassTag$.MODULE$.apply(Object.class);

  private static final String DESCRIPTION = "spark.job.description";
  private static final long POLL_MILLIS = 20;

  final SparkContext spark;
  String title;

  /**
   * The resources that the rows are read with. Only such executors take tasks that ask for them.
   */
  private final ResourceProfile profile;

  /** What a task makes of its index. */
  interface Task<R extends Serializable> extends Function<Object, R>, Serializable {}

  Jobs(RDD<?> rows, String title) {
    spark = rows.sparkContext();
    this.title = title;
    DAGScheduler scheduler = spark.dagScheduler();
    profile =
        scheduler.mergeResourceProfilesForStage(
            scheduler.getShuffleDependenciesAndResourceProfiles(rows)._2());
  }

  /**
   * Runs a task with no lineage for each preferred location, any of which may be null. A task's
   * exception comes back as its result, since Spark's retry would run away from the rows, succeed
   * there, and so hide it.
   */
  @SuppressWarnings("unchecked")
  <R extends Serializable> void runAt(
      String step,
      List<String> locations,
      Task<R> task,
      BiConsumer<Integer, R> take,
      BooleanSupplier isFutile) {
    List<Object> elements = new ArrayList<>();
    for (String location : locations) {
      List<String> preferred = location == null ? List.of() : List.of(location);
      elements.add(new Tuple2<>(elements.size(), Internals.seq(preferred)));
    }
    RDD<Object> rdd = Internals.invoke(spark, "makeRDD", Internals.seq(elements), OBJECTS);
    if (profile.id() != ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID()) {
      rdd.withResources(profile);
    }
    int[] all = IntStream.range(0, elements.size()).toArray();
    BiConsumer<Integer, Object> takeOrThrow =
        (index, result) -> {
          if (result instanceof RuntimeException) {
            String message = title + " failed in " + step + ": " + result;
            Platform.throwException(new SparkException(message, (Throwable) result));
          }
          take.accept(index, (R) result);
        };
    run(step, rdd, all, new TaskRunner(task), takeOrThrow, isFutile);
  }

  /**
   * Runs a job on some partitions. This thread takes each result, with its partition, as it
   * arrives. The job is cancelled, and the rest never arrive, once it has become futile.
   */
  <T, R> void run(
      String step,
      RDD<T> rdd,
      int[] partitions,
      Function1<Iterator<T>, byte[]> task,
      BiConsumer<Integer, R> take,
      BooleanSupplier isFutile) {
    // The scheduler's own thread delivers the results, and must not be kept waiting.
    BlockingQueue<Map.Entry<Integer, byte[]>> arrivals = new LinkedBlockingQueue<>();
    Function2<Integer, byte[], BoxedUnit> deliver =
        (index, result) -> {
          arrivals.add(Map.entry(partitions[index], result));
          return BoxedUnit.UNIT;
        };
    Function0<BoxedUnit> nothing = () -> BoxedUnit.UNIT;
    Object which = Internals.seq(Arrays.stream(partitions).boxed().collect(Collectors.toList()));
    Supplier<Object> submit =
        () -> Internals.invoke(spark, "submitJob", rdd, task, which, deliver, nothing);
    FutureAction<?> job = (FutureAction<?>) described(spark, title + ": " + step, submit);
    int left = partitions.length;
    try {
      while (left > 0) {
        Map.Entry<Integer, byte[]> arrival = arrivals.poll(POLL_MILLIS, TimeUnit.MILLISECONDS);
        if (arrival != null) {
          left--;
          take.accept(arrival.getKey(), decode(arrival.getValue()));
        } else if (job.isCompleted() && job.value().get().isFailure()) {
          throwHere(job.value().get().failed().get());
        } else if (isFutile.getAsBoolean()) {
          return;
        }
      }
    } catch (InterruptedException e) {
      Platform.throwException(e);
    } finally {
      if (left > 0 && !job.isCompleted()) {
        cleanUp(spark, job::cancel);
      }
    }
  }

  /** Throws a job's failure with the caller's frames too, as Spark's own actions do. */
  private static void throwHere(Throwable failure) {
    Stream<StackTraceElement> here = Stream.of(new Throwable().getStackTrace());
    failure.setStackTrace(
        Stream.concat(Stream.of(failure.getStackTrace()), here).toArray(StackTraceElement[]::new));
    Platform.throwException(failure);
  }

  /** A data set's rows as Spark holds them. Planning may run the jobs of a shuffle. */
  public static RDD<InternalRow> planned(Dataset<?> dataset, String title) {
    return planned(dataset.sparkSession(), dataset.queryExecution(), title);
  }

  /** The same for a plan that is analysed already. */
  public static RDD<InternalRow> planned(SparkSession session, LogicalPlan plan, String title) {
    return planned(session, execution(session, plan), title);
  }

  /** Plans rows that are about to be made resident. */
  public static RDD<InternalRow> plannedToKeep(
      Dataset<?> dataset, FitSettings settings, String title) {
    return plannedToKeep(dataset.sparkSession(), dataset.queryExecution(), settings, title);
  }

  /** The same for a plan that is analysed already. */
  public static RDD<InternalRow> plannedToKeep(
      SparkSession session, LogicalPlan plan, FitSettings settings, String title) {
    return plannedToKeep(session, execution(session, plan), settings, title);
  }

  private static RDD<InternalRow> plannedToKeep(
      SparkSession session, QueryExecution query, FitSettings settings, String title) {
    HeadStart.startGpu(session, query.optimizedPlan(), settings);
    RDD<InternalRow> rows = planned(session, query, title);
    HeadStart.startReflection();
    return rows;
  }

  private static QueryExecution execution(SparkSession session, LogicalPlan plan) {
    Object state = Internals.invoke(session, "sessionState");
    return Internals.invoke(state, "executePlan", plan, CommandExecutionMode.ALL());
  }

  private static RDD<InternalRow> planned(
      SparkSession session, QueryExecution query, String title) {
    return described(session.sparkContext(), title + ": planning", query::toRdd);
  }

  /** A data frame of rows that are already as Spark holds them. */
  public static Dataset<Row> frame(
      SparkSession session, RDD<? extends InternalRow> rows, StructType schema) {
    return Internals.invoke(session, "internalCreateDataFrame", rows, schema, false);
  }

  /** Shows a description in the Spark UI for the jobs that {@code body} starts. */
  public static <T> T described(SparkContext spark, String description, Supplier<T> body) {
    String earlier = spark.getLocalProperty(DESCRIPTION);
    spark.setLocalProperty(
        DESCRIPTION, earlier == null ? description : earlier + ": " + description);
    try {
      return body.get();
    } finally {
      spark.setLocalProperty(DESCRIPTION, earlier);
    }
  }

  /** Spark's calls refuse an interrupted thread, and a fit may have been stopped just so. */
  public static void cleanUp(SparkContext spark, Runnable call) {
    boolean wasInterrupted = Thread.interrupted();
    try {
      if (!spark.isStopped()) {
        call.run();
      }
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Spark is handed bytes, so its serializer need know nothing of our classes. */
  public static byte[] encode(Serializable value) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(value);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  @SuppressWarnings("unchecked")
  public static <T> T decode(byte[] bytes) {
    try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes))) {
      return (T) in.readObject();
    } catch (IOException | ClassNotFoundException e) {
      throw new IllegalStateException("a task's result cannot be read", e);
    }
  }

  /** A named class: Spark would parse a lambda's class file on every job, to clean it. */
  private static final class TaskRunner extends AbstractFunction1<Iterator<Object>, byte[]>
      implements Serializable {
    private static final long serialVersionUID = 1;

    private final Task<?> task;

    TaskRunner(Task<?> task) {
      this.task = task;
    }

    @Override
    public byte[] apply(Iterator<Object> elements) {
      try {
        return encode(task.apply(elements.next()));
      } catch (RuntimeException e) {
        TaskContext.get().killTaskIfInterrupted();
        return encode(e);
      }
    }
  }
}
