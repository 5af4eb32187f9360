/**
 * Machine learning on Java arrays, without Spark: put rows in a {@link
 * dev.firesteel.ml.TrainingSet} once, and fit any number of models to them.
 */
package dev.firesteel.ml;
