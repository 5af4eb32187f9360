package dev.firesteel.internal.ml;

import java.io.Serializable;

/** The settings that logistic and linear regression share, with MLlib's meanings. */
public final class Regression implements Serializable {
  private static final long serialVersionUID = 1;

  final boolean fitIntercept;
  final double[] encoded;

  /**
   * Keeps the settings.
   *
   * @param fitsConstants whether a constant feature may have a coefficient in a model with no
   *     intercept, which in MLlib it may not
   */
  public Regression(
      double regParam,
      double elasticNetParam,
      int maxIter,
      double tol,
      boolean fitIntercept,
      boolean standardization,
      boolean fitsConstants) {
    this.fitIntercept = fitIntercept;
    encoded =
        new double[] {
          regParam,
          elasticNetParam,
          maxIter,
          tol,
          fitIntercept ? 1 : 0,
          standardization ? 1 : 0,
          fitsConstants ? 1 : 0
        };
  }
}
