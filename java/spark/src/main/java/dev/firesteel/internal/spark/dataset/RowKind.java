package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativeRows;

/** What a fit takes its rows for. */
public enum RowKind {
  CLASSES(NativeRows.CLASSES),
  VALUES(NativeRows.VALUES),
  POINTS(NativeRows.NUMBERS),

  /** Points under the cosine distance, so none may be zero. */
  DIRECTIONS(NativeRows.NUMBERS);

  /** One of the kinds of labels in {@link NativeRows}. */
  final int labels;

  RowKind(int labels) {
    this.labels = labels;
  }
}
