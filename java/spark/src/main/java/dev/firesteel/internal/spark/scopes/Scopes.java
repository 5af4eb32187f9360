package dev.firesteel.internal.spark.scopes;

import dev.firesteel.internal.spark.Versions;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.ml.param.Params;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;

/** The scopes that are open in this JVM. */
public final class Scopes {
  /**
   * It names the calls that a thread is in. Spark hands it on to the threads that a call starts.
   */
  private static final String CALLS = "firesteel.calls";

  /** A program's scope carries every numeric column, if there are no more than this. */
  private static final int MOST_HINTS = 4;

  /** They are in the order in which they were opened. */
  private static final Map<String, Scope> OPEN = Collections.synchronizedMap(new LinkedHashMap<>());

  private Scopes() {}

  /** Opens a scope that the program has asked for, which every thread sees. */
  public static Scope onPurpose(Dataset<?> dataset) {
    List<String> numbers =
        Stream.of(dataset.schema().fields())
            .filter(field -> field.dataType() instanceof NumericType)
            .map(StructField::name)
            .collect(Collectors.toList());
    List<String> hints = numbers.size() <= MOST_HINTS ? numbers : List.of("label", "weight");
    return open(UUID.randomUUID().toString(), dataset, Scope.Purpose.PROGRAM, hints, () -> {});
  }

  /** Opens a scope for some stages of Firesteel's, which a pipeline fits one after another. */
  static Scope forStages(Dataset<?> dataset, List<? extends Params> stages) {
    return forCall(dataset, Scope.Purpose.STAGES, hintsOf(stages));
  }

  /** Opens a scope for some stages and an evaluator, which a tuner runs on filters of the rows. */
  public static Scope forFolds(Dataset<?> dataset, List<? extends Params> stages) {
    return forCall(dataset, Scope.Purpose.FOLDS, hintsOf(stages));
  }

  private static List<String> hintsOf(List<? extends Params> stages) {
    List<String> hints = new ArrayList<>();
    for (Params stage : stages) {
      Stream.of("labelCol", "weightCol", "offsetCol")
          .filter(name -> stage.hasParam(name) && stage.isDefined(stage.getParam(name)))
          .forEach(name -> hints.add("" + stage.getOrDefault(stage.getParam(name))));
    }
    return hints;
  }

  /** Only this thread and its children see the scope, and this thread must close it. */
  private static Scope forCall(Dataset<?> dataset, Scope.Purpose purpose, List<String> hints) {
    SparkContext spark = dataset.sparkSession().sparkContext();
    String name = UUID.randomUUID().toString();
    String outer = spark.getLocalProperty(CALLS);
    spark.setLocalProperty(CALLS, outer == null ? name : outer + " " + name);
    return open(name, dataset, purpose, hints, () -> spark.setLocalProperty(CALLS, outer));
  }

  private static Scope open(
      String name,
      Dataset<?> dataset,
      Scope.Purpose purpose,
      List<String> hints,
      Runnable onClose) {
    Runnable withdraw =
        () -> {
          if (OPEN.remove(name) != null) {
            onClose.run();
          }
        };
    boolean isCached = dataset.storageLevel().useMemory();
    Scope scope =
        new Scope(dataset.queryExecution().analyzed(), isCached, purpose, hints, withdraw);
    OPEN.put(name, scope);
    return scope;
  }

  public static boolean areOpenIn(SparkSession session) {
    return !visibleIn(session, null).isEmpty();
  }

  /** The outermost comes first, since its rows stay the longest. The last may be null. */
  static List<Scope> visibleIn(SparkSession session, Scope last) {
    String calls = Objects.toString(session.sparkContext().getLocalProperty(CALLS), "");
    List<Scope> visible = new ArrayList<>();
    OPEN.forEach(
        (name, scope) -> {
          if (scope.purpose == Scope.Purpose.PROGRAM || calls.contains(name)) {
            visible.add(scope);
          }
        });
    Stream.ofNullable(last).forEach(visible::add);
    // Plans are taken apart only on a Spark that is known.
    return Versions.IS_KNOWN ? visible : List.of();
  }
}
