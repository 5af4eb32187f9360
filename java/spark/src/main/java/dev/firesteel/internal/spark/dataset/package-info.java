/**
 * A data set whose partitions stay on their executors. Not public: anything here may change in any
 * release.
 */
package dev.firesteel.internal.spark.dataset;
