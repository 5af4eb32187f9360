package app;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ml.LogisticModel;
import dev.firesteel.ml.LogisticTrainer;
import dev.firesteel.ml.TrainingSet;
import java.util.Arrays;
import java.util.Locale;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** A user's program, which knows Firesteel only as an installed jar. */
public final class MainJob {
  private MainJob() {}

  public static void main(String[] args) {
    try (ComputeContext context = ComputeContext.builder().jmx(true).build()) {
      double[] a = {1, 2, 3, 4};
      double[] b = {5, 6, 7, 8};
      System.out.println("gemm " + Arrays.toString(context.blas().multiply(2, 2, 2, a, b)));

      try (ResidentMatrix x = context.matrix(2, 2, a);
          ResidentMatrix gram = x.gram()) {
        System.out.println("gram " + Arrays.toString(gram.toDoubleArray()));
      }

      // A quarter of the labels are 1 at 0, and three quarters at 1.
      double[] rows = {0, 0, 0, 0, 1, 1, 1, 1};
      double[] labels = {0, 0, 0, 1, 0, 1, 1, 1};
      try (TrainingSet set = TrainingSet.builder(context, 1).add(rows, labels).build()) {
        LogisticModel model = new LogisticTrainer().fit(set);
        double probability =
            new LogisticRegressionNative()
                .predictPoint(new double[] {1}, model.coefficients(), model.intercepts()[0]);
        System.out.printf(Locale.ROOT, "probability %.3f%n", probability);
      }
    }
  }
}
