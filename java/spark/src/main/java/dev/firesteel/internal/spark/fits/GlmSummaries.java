package dev.firesteel.internal.spark.fits;

import dev.firesteel.internal.ml.Glm;
import dev.firesteel.internal.ml.GlmProblem.Solution;
import dev.firesteel.internal.ml.RowSummary;
import dev.firesteel.internal.spark.Internals;
import java.lang.reflect.Field;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionSummary;
import org.apache.spark.sql.RowFactory;

/**
 * Gives Spark's own summary the measures that were taken on the resident rows.
 *
 * <p>The summary is lazy, and would read all the rows again for each of three measures. It still
 * does on a Spark whose summary has other fields, and for any measure that is not filled in here.
 */
final class GlmSummaries {
  /** Scala keeps a bit for each lazy value that has been computed, in this order. */
  private static final List<String> LAZY_FIELDS =
      List.of(
          ("familyLink family link glrSummary numInstances featureNames rank degreesOfFreedom"
                  + " residualDegreeOfFreedom residualDegreeOfFreedomNull devianceResiduals"
                  + " pearsonResiduals workingResiduals responseResiduals nullDeviance deviance"
                  + " dispersion aic")
              .split(" "));

  private static final boolean ARE_KNOWN =
      Internals.fields(GeneralizedLinearRegressionSummary.class).stream()
          .map(Field::getName)
          .limit(LAZY_FIELDS.size())
          .collect(Collectors.toList())
          .equals(LAZY_FIELDS);

  private GlmSummaries() {}

  static void fill(
      GeneralizedLinearRegressionSummary summary,
      boolean hasIntercept,
      Glm glm,
      RowSummary rows,
      Solution fit) {
    if (!ARE_KNOWN || Double.isNaN(fit.nullDeviance)) {
      return;
    }
    Map<String, Object> values = new HashMap<>();
    values.put(
        "glrSummary",
        RowFactory.create(rows.rows(), fit.weight, fit.deviance, fit.pearson, fit.labelMean));
    // With no intercept the null model's mean may be out of range, which stock does not correct.
    if (hasIntercept) {
      values.put("nullDeviance", fit.nullDeviance);
    }
    // Stock has no AIC for a Tweedie family, and its Gaussian one counts rows of weight 0.
    if (Double.isFinite(fit.logLikelihood)
        && (!glm.isGaussian() || rows.keptRows() == rows.rows())) {
      values.put("aic", glm.aic(fit.logLikelihood, fit.rank));
    }
    values.forEach((name, value) -> set(summary, name, value));
    int bits = values.keySet().stream().mapToInt(name -> 1 << LAZY_FIELDS.indexOf(name)).sum();
    set(summary, "bitmap$0", bits);
  }

  /** The subclass for training has a field of bits too, which must stay as it is. */
  private static void set(GeneralizedLinearRegressionSummary summary, String name, Object value) {
    Internals.set(GeneralizedLinearRegressionSummary.class, summary, name, value);
  }
}
