package dev.firesteel.internal.spark.dataset;

import java.io.Serializable;

/** What one reading of a partition from Spark found. */
final class Reading implements Serializable {
  private static final long serialVersionUID = 1;

  /** Tells whether two readings gave the same rows, in any order. */
  final long fingerprint;

  /** How many of the rows have weight. */
  final long keptRows;

  Reading(long fingerprint, long keptRows) {
    this.fingerprint = fingerprint;
    this.keptRows = keptRows;
  }
}
