package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.Messages;
import dev.firesteel.internal.jni.NativePasses;
import java.io.Serializable;

/** What loading found out about some rows. Solvers read all of it, and Java only a few facts. */
public final class RowSummary implements Serializable {
  private static final long serialVersionUID = 1;

  private final byte[] message;
  private final Facts facts;

  public RowSummary(byte[] message) {
    this.message = message;
    facts = Messages.decodeFirst(message, Facts.class);
  }

  /** The form that native code reads. */
  public byte[] message() {
    return message;
  }

  public int width() {
    return facts.width;
  }

  public long rows() {
    return facts.rows;
  }

  /** Counts the rows that have weight. */
  public long keptRows() {
    return facts.keptRows;
  }

  /** Tells whether any row has an offset that is not 0. */
  public boolean hasOffsets() {
    return facts.hasOffsets;
  }

  /** Returns the largest label plus 1, or throws if the rows cannot train a classifier. */
  public int classes() {
    if (facts.classesRefusal != null) {
      throw new IllegalArgumentException(facts.classesRefusal);
    }
    return facts.classes;
  }

  /** Returns the largest label that names a class, plus 1, whatever other labels there are. */
  public int seenClasses() {
    return facts.classes;
  }

  /** Returns the largest label, even of a row that has no weight. */
  public double largestLabel() {
    return facts.largestLabel;
  }

  /** Returns the weight of all the rows. */
  public double weight() {
    return facts.weight;
  }

  /** The summary for a classifier that takes one label for class 1, and any other for class 0. */
  public RowSummary againstRest(int label) {
    return new RowSummary(NativePasses.againstRest(message, label));
  }

  private static final class Facts implements Serializable {
    private static final long serialVersionUID = 1;

    private int width;
    private long rows;
    private long keptRows;
    private boolean hasOffsets;
    private int classes;
    private double largestLabel;
    private double weight;
    private String classesRefusal;
  }
}
