/**
 * Estimators that replace MLlib's own when the import is changed. They need Spark 3.5 or 4 on the
 * class path, and return Spark's own model classes.
 */
package dev.firesteel.spark;
