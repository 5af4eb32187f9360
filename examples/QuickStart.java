import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import java.util.Arrays;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** The README's example: {@code java -cp build/firesteel.jar examples/QuickStart.java} */
public final class QuickStart {
  private QuickStart() {}

  public static void main(String[] args) {
    Blas blas = ComputeContext.shared().blas();
    double[] a = {1, 2, 3, 4};
    double[] b = {5, 6, 7, 8};
    double[] c = blas.multiply(2, 2, 2, a, b); // row-major (m x k)(k x n)
    System.out.println(Arrays.toString(c)); // [19.0, 22.0, 43.0, 50.0]

    LogisticRegressionNative scorer = new LogisticRegressionNative();
    double[] point = {4, 3};
    double[] weights = {0.5, -1};
    System.out.println(scorer.predictPoint(point, weights, 1)); // 0.5
  }
}
