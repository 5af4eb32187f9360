package dev.firesteel.internal;

import java.io.Serializable;

/** The settings that logistic and linear regression share, with MLlib's meanings. */
public final class Regression implements Serializable {
  private static final long serialVersionUID = 1;

  final boolean fitIntercept;
  final double[] encoded;

  public Regression(
      double regParam,
      double elasticNetParam,
      int maxIter,
      double tol,
      boolean fitIntercept,
      boolean standardization) {
    this.fitIntercept = fitIntercept;
    encoded =
        new double[] {
          regParam, elasticNetParam, maxIter, tol, fitIntercept ? 1 : 0, standardization ? 1 : 0
        };
  }
}
