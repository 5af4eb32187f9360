package dev.firesteel.internal.ml;

import java.io.Serializable;

/** The settings that linear models share, with MLlib's meanings. */
public final class Regression implements Serializable {
  private static final long serialVersionUID = 1;

  final double regParam;
  final double elasticNetParam;
  final int maxIter;
  final double tol;
  final boolean fitIntercept;
  final boolean standardization;
  final boolean fitsConstants;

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
    this.regParam = regParam;
    this.elasticNetParam = elasticNetParam;
    this.maxIter = maxIter;
    this.tol = tol;
    this.fitIntercept = fitIntercept;
    this.standardization = standardization;
    this.fitsConstants = fitsConstants;
  }

  /** Refuses an L1 share of the penalty, for a kind of fit that can have none. */
  Regression withoutL1(String kind) {
    if (elasticNetParam != 0) {
      throw new IllegalArgumentException(
          "elasticNetParam is " + elasticNetParam + ", but " + kind + " takes only an L2 penalty");
    }
    return this;
  }
}
