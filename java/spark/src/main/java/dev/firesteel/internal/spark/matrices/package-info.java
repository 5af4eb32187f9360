/**
 * What the agent runs in place of the methods of Spark's {@code RowMatrix} and {@code BlockMatrix}.
 */
package dev.firesteel.internal.spark.matrices;
