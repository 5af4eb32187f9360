/**
 * Each estimator's fit, from its parameters to a stock model. Not public: anything here may change
 * in any release.
 */
package dev.firesteel.internal.spark.fits;
