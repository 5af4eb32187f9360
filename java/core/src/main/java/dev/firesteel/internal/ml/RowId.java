package dev.firesteel.internal.ml;

import java.io.Serializable;

/** Names a row by its partition, and by its number among that partition's rows that have weight. */
public final class RowId implements Serializable {
  private static final long serialVersionUID = 1;

  final long partition;
  final long row;

  public RowId(long partition, long row) {
    this.partition = partition;
    this.row = row;
  }
}
