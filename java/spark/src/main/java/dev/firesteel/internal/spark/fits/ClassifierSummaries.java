package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.metrics.SummaryMetrics;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.BinaryLogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.BinaryRandomForestClassificationTrainingSummaryImpl;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.classification.ClassificationSummary;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LinearSVCTrainingSummaryImpl;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummary;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationTrainingSummary;
import org.apache.spark.ml.classification.RandomForestClassificationTrainingSummaryImpl;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.mllib.evaluation.BinaryClassificationMetrics;
import org.apache.spark.mllib.evaluation.MulticlassMetrics;
import org.apache.spark.sql.Dataset;
import scala.Option;
import scala.Tuple3;

/**
 * Stock's summaries of classifiers, with {@link SummaryMetrics} in place of two of their values.
 * The long names are Scala's for those. Each is serialized as stock's, so a model needs no
 * Firesteel.
 *
 * <p>Stock's constructors plan a query for each of the two, which runs any shuffle of the input
 * again. So none is called: the fields are set by name, on a Spark whose summaries have no others.
 */
public final class ClassifierSummaries {
  private static final String BINARY =
      "org$apache$spark$ml$classification$BinaryClassificationSummary$$";

  private static final String KNOWN_FIELDS =
      "predictions|(probability|score|prediction|label|features|weight)Col|objectiveHistory"
          + "|.*\\$(sparkSession|binaryMetrics|multiclassMetrics)|metrics"
          // These are lazy.
          + "|roc|pr|areaUnderROC|\\w+ByThreshold|bitmap\\$.*";

  static final boolean ARE_KNOWN =
      Stream.of(
              Binomial.class,
              Multinomial.class,
              Hinge.class,
              TwoClassForest.class,
              ManyClassForest.class)
          .flatMap(type -> Internals.fields(type).stream())
          .allMatch(field -> field.getName().matches(KNOWN_FIELDS));

  private ClassifierSummaries() {}

  static void attach(
      LogisticRegressionModel model, Dataset<?> dataset, long rows, double[] history) {
    LogisticRegressionTrainingSummary summary =
        model.numClasses() <= 2
            ? Internals.blank(Binomial.class)
            : Internals.blank(Multinomial.class);
    fill(summary, model, dataset, rows, history);
    model.setSummary(Option.apply(summary));
  }

  static void attach(LinearSVCModel model, Dataset<?> dataset, long rows, double[] history) {
    Hinge summary = Internals.blank(Hinge.class);
    fill(summary, model, dataset, rows, history);
    model.setSummary(Option.apply(summary));
  }

  static void attach(RandomForestClassificationModel model, Dataset<?> dataset, long rows) {
    RandomForestClassificationTrainingSummary summary =
        model.numClasses() <= 2
            ? Internals.blank(TwoClassForest.class)
            : Internals.blank(ManyClassForest.class);
    fill(summary, model, dataset, rows, new double[1]);
    model.setSummary(Option.apply(summary));
  }

  private static void fill(
      ClassificationSummary summary,
      ClassificationModel<Vector, ?> model,
      Dataset<?> dataset,
      long rows,
      double[] history) {
    Tuple3<? extends Transformer, String, String> scorer = model.findSummaryModel();
    Map<String, Object> fields = new HashMap<>();
    fields.put("predictions", scorer._1().transform(dataset));
    fields.put("probabilityCol", scorer._2());
    fields.put("scoreCol", scorer._2());
    fields.put("predictionCol", scorer._3());
    fields.put("labelCol", model.getLabelCol());
    fields.put("featuresCol", model.getFeaturesCol());
    HasWeightCol weighted = (HasWeightCol) model;
    fields.put(
        "weightCol", model.isDefined(weighted.weightCol()) ? weighted.getWeightCol() : "weightCol");
    fields.put("objectiveHistory", history);
    fields.put(BINARY + "sparkSession", dataset.sparkSession());
    fields.put("metrics", new SummaryMetrics(summary, rows));
    fields.forEach((name, value) -> Internals.set(summary, name, value));
  }

  /** A copy of stock's class, with all that stock's own would keep when it is serialized. */
  private static Object asStocks(ClassificationSummary summary) {
    Object copy = Internals.blank(summary.getClass().getSuperclass());
    for (Field field : Internals.fields(copy.getClass())) {
      if (!Modifier.isTransient(field.getModifiers())) {
        Internals.set(copy, field.getName(), Internals.get(field, summary));
      }
    }
    return copy;
  }

  /** It is public because Spark Connect calls its methods by reflection. */
  public static final class Binomial extends BinaryLogisticRegressionTrainingSummaryImpl {
    private static final long serialVersionUID = 1;

    private transient SummaryMetrics metrics;

    private Binomial() {
      super(null, null, null, null, null, null, null);
    }

    private BinaryLogisticRegressionTrainingSummaryImpl stocks() {
      return new BinaryLogisticRegressionTrainingSummaryImpl(
          predictions(),
          probabilityCol(),
          predictionCol(),
          labelCol(),
          featuresCol(),
          weightCol(),
          objectiveHistory());
    }

    @Override
    public MulticlassMetrics
        org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics() {
      return metrics.ofClasses(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics());
    }

    @Override
    public BinaryClassificationMetrics
        org$apache$spark$ml$classification$BinaryClassificationSummary$$binaryMetrics() {
      return metrics.ofScores(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$BinaryClassificationSummary$$binaryMetrics());
    }

    @Override
    public double areaUnderROC() {
      return metrics.areaUnderRoc(super::areaUnderROC);
    }

    private Object writeReplace() {
      return asStocks(this);
    }
  }

  /** It is public because Spark Connect calls its methods by reflection. */
  public static final class Multinomial extends LogisticRegressionTrainingSummaryImpl {
    private static final long serialVersionUID = 1;

    private transient SummaryMetrics metrics;

    private Multinomial() {
      super(null, null, null, null, null, null, null);
    }

    private LogisticRegressionTrainingSummaryImpl stocks() {
      return new LogisticRegressionTrainingSummaryImpl(
          predictions(),
          probabilityCol(),
          predictionCol(),
          labelCol(),
          featuresCol(),
          weightCol(),
          objectiveHistory());
    }

    @Override
    public MulticlassMetrics
        org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics() {
      return metrics.ofClasses(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics());
    }

    private Object writeReplace() {
      return asStocks(this);
    }
  }

  /** It is public because Spark Connect calls its methods by reflection. */
  public static final class Hinge extends LinearSVCTrainingSummaryImpl {
    private static final long serialVersionUID = 1;

    private transient SummaryMetrics metrics;

    private Hinge() {
      super(null, null, null, null, null, null);
    }

    private LinearSVCTrainingSummaryImpl stocks() {
      return new LinearSVCTrainingSummaryImpl(
          predictions(), scoreCol(), predictionCol(), labelCol(), weightCol(), objectiveHistory());
    }

    @Override
    public MulticlassMetrics
        org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics() {
      return metrics.ofClasses(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics());
    }

    @Override
    public BinaryClassificationMetrics
        org$apache$spark$ml$classification$BinaryClassificationSummary$$binaryMetrics() {
      return metrics.ofScores(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$BinaryClassificationSummary$$binaryMetrics());
    }

    @Override
    public double areaUnderROC() {
      return metrics.areaUnderRoc(super::areaUnderROC);
    }

    private Object writeReplace() {
      return asStocks(this);
    }
  }

  /** It is public because Spark Connect calls its methods by reflection. */
  public static final class TwoClassForest
      extends BinaryRandomForestClassificationTrainingSummaryImpl {
    private static final long serialVersionUID = 1;

    private transient SummaryMetrics metrics;

    private TwoClassForest() {
      super(null, null, null, null, null, null);
    }

    private BinaryRandomForestClassificationTrainingSummaryImpl stocks() {
      return new BinaryRandomForestClassificationTrainingSummaryImpl(
          predictions(), scoreCol(), predictionCol(), labelCol(), weightCol(), objectiveHistory());
    }

    @Override
    public MulticlassMetrics
        org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics() {
      return metrics.ofClasses(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics());
    }

    @Override
    public BinaryClassificationMetrics
        org$apache$spark$ml$classification$BinaryClassificationSummary$$binaryMetrics() {
      return metrics.ofScores(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$BinaryClassificationSummary$$binaryMetrics());
    }

    @Override
    public double areaUnderROC() {
      return metrics.areaUnderRoc(super::areaUnderROC);
    }

    private Object writeReplace() {
      return asStocks(this);
    }
  }

  /** It is public because Spark Connect calls its methods by reflection. */
  public static final class ManyClassForest extends RandomForestClassificationTrainingSummaryImpl {
    private static final long serialVersionUID = 1;

    private transient SummaryMetrics metrics;

    private ManyClassForest() {
      super(null, null, null, null, null);
    }

    private RandomForestClassificationTrainingSummaryImpl stocks() {
      return new RandomForestClassificationTrainingSummaryImpl(
          predictions(), predictionCol(), labelCol(), weightCol(), objectiveHistory());
    }

    @Override
    public MulticlassMetrics
        org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics() {
      return metrics.ofClasses(
          () ->
              stocks()
                  .org$apache$spark$ml$classification$ClassificationSummary$$multiclassMetrics());
    }

    private Object writeReplace() {
      return asStocks(this);
    }
  }
}
