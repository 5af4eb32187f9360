package dev.firesteel.internal.spark.transforms;

import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.dataset.Dots;
import dev.firesteel.internal.spark.dataset.RowProducts;
import dev.firesteel.internal.spark.dataset.SparkVector;
import dev.firesteel.internal.spark.dataset.VectorWriter;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionModel;

/** A linear model's margins, and what the model's own thresholds or link make of them. */
final class LinearPrediction extends Transform {
  private static final long serialVersionUID = 1;

  /**
   * A sparse model is made dense if that takes no more numbers than this, or a few times its own.
   */
  private static final int ALWAYS_DENSE = 1 << 22;

  private final PredictionModel<Vector, ?> model;
  private final Output output;

  /** What is wanted of the model, by the name of its method for that. */
  private enum Output {
    PREDICTION("predict"),
    RAW("predictRaw"),
    PROBABILITY("predictProbability"),
    LINK("predictLink");

    final String method;

    Output(String method) {
      this.method = method;
    }
  }

  private LinearPrediction(PredictionModel<Vector, ?> model, Output output) {
    this.model = model;
    this.output = output;
  }

  /** Returns null unless the closure predicts from features, by a model that suits. */
  static LinearPrediction of(Closure closure) {
    PredictionModel<Vector, ?> model =
        Stream.<PredictionModel<Vector, ?>>of(
                closure.captured(0, LogisticRegressionModel.class),
                closure.captured(0, LinearSVCModel.class),
                closure.captured(0, LinearRegressionModel.class),
                closure.captured(0, GeneralizedLinearRegressionModel.class))
            .filter(Objects::nonNull)
            .findFirst()
            .orElse(null);
    Output output =
        Stream.of(Output.values()).filter(it -> closure.calls(it.method)).findFirst().orElse(null);
    if (model == null || output == null) {
      return null;
    }
    LinearPrediction prediction = new LinearPrediction(model, output);
    return prediction.suits() ? prediction : null;
  }

  private boolean suits() {
    // A model of one class may have one margin or two.
    if (model instanceof ClassificationModel && classifier().numClasses() < 2) {
      return false;
    }
    long stored =
        sets() > 1 ? logistic().coefficientMatrix().numActives() : coefficients().numActives();
    long numbers = (long) sets() * model.numFeatures();
    // Stock's one product is quick already.
    long fewest = sets() > 1 ? FEWEST_TERMS : 4 * FEWEST_TERMS;
    return numbers >= fewest && numbers <= Math.min(Math.max(ALWAYS_DENSE, 4 * stored), MOST_TERMS);
  }

  private int sets() {
    return model instanceof LogisticRegressionModel ? logistic().coefficientMatrix().numRows() : 1;
  }

  private LogisticRegressionModel logistic() {
    return (LogisticRegressionModel) model;
  }

  private ClassificationModel<Vector, ?> classifier() {
    return (ClassificationModel<Vector, ?>) model;
  }

  /** Each of the four classes has this method for its one set, and one for the intercept. */
  private Vector coefficients() {
    return Internals.invoke(model, "coefficients");
  }

  @Override
  Batch open() {
    return sets() > 1 ? ofSeveralSets() : ofOneSet();
  }

  private Batch ofSeveralSets() {
    VectorWriter writer = new VectorWriter();
    double[] intercepts = logistic().interceptVector().toArray();
    double[] margins = new double[sets()];
    double[] matrix = RowProducts.byFeature(logistic().coefficientMatrix());
    return new ProductBatch(matrix, margins.length, null, settings) {
      @Override
      public Object result(int place) {
        for (int set = 0; set < columns; set++) {
          margins[set] = rows.products[place * columns + set] + intercepts[set];
        }
        return isFinite(place) ? classify(margins, writer) : null;
      }
    };
  }

  /** One product reads each value once, so rows gain nothing by waiting for each other. */
  private Batch ofOneSet() {
    VectorWriter writer = new VectorWriter();
    double[] coefficients = coefficients().toArray();
    double intercept = Internals.<Double>invoke(model, "intercept");
    PredictionModel<Vector, ?> link = output == Output.PREDICTION ? inverseLink() : null;
    return new Batch() {
      private double[] values = {};
      private double margin;

      @Override
      public boolean add(SparkVector features, double offset) {
        boolean suits = features.size == coefficients.length;
        margin = suits ? product(features) + intercept + offset : Double.NaN;
        return Double.isFinite(margin);
      }

      private double product(SparkVector features) {
        int count = features.values.numElements();
        values = values.length < count ? new double[count] : values;
        features.copyValues(values, 0);
        if (features.indices == null) {
          return Dots.of(values, coefficients, 0, count);
        }
        double sum = 0;
        for (int at = 0; at < count; at++) {
          sum += values[at] * coefficients[features.indices.getInt(at)];
        }
        return sum;
      }

      @Override
      public Object result(int place) {
        if (model instanceof ClassificationModel) {
          return classify(new double[] {-margin, margin}, writer);
        }
        return link == null ? margin : link.predict(new DenseVector(new double[] {margin}));
      }
    };
  }

  /** A model whose one feature is the margin, or null if the model has no link. */
  private PredictionModel<Vector, ?> inverseLink() {
    return model instanceof GeneralizedLinearRegressionModel
        ? model.copyValues(
            new GeneralizedLinearRegressionModel(model.uid(), Vectors.dense(1), 0),
            ParamMap.empty())
        : null;
  }

  private Object classify(double[] margins, VectorWriter writer) {
    Vector raw = new DenseVector(margins);
    if (output == Output.PREDICTION) {
      return classifier().raw2prediction(raw);
    }
    double[] values = output == Output.RAW ? margins : logistic().raw2probability(raw).toArray();
    return writer.dense(values, 0, values.length);
  }
}
