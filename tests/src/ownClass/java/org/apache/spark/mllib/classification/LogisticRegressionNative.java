package org.apache.spark.mllib.classification;

/** A program that has Firesteel's native library and none of its classes. */
public final class LogisticRegressionNative {
  static {
    System.loadLibrary("LogisticRegressionNative");
  }

  public native double predictPoint(double[] data, double[] weights, double intercept);

  public static void main(String[] args) {
    LogisticRegressionNative scorer = new LogisticRegressionNative();
    double[] weights = {0.5, -1};
    for (double[] point : new double[][] {null, {1}, {4, 3}}) {
      try {
        System.out.println(scorer.predictPoint(point, weights, 1));
      } catch (RuntimeException e) {
        System.out.println(e);
      }
    }
  }
}
