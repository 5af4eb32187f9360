package dev.firesteel.internal.spark.dataset;

import java.io.Serializable;
import java.util.BitSet;
import java.util.function.ToIntFunction;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Divides rows into folds as they are read. Each fold of each partition is kept as rows of its own,
 * so a pass over some folds reads no other row.
 *
 * <p>A row has the fields of a fit, then those that are carried, such as the label and the weight
 * by which a tuner validates it, and then any others.
 */
public abstract class Folds implements Serializable {
  private static final long serialVersionUID = 1;

  public final int count;

  protected Folds(int count) {
    this.count = count;
  }

  /** Folds whose numbers are in the first of a row's other fields. */
  public static Folds numbered(int count) {
    return new Numbered(count);
  }

  /** The set of one fold. */
  public static BitSet only(int fold) {
    BitSet one = new BitSet();
    one.set(fold);
    return one;
  }

  /** A copy of some folds, without one of them. */
  public static BitSet without(BitSet all, int fold) {
    BitSet others = (BitSet) all.clone();
    others.clear(fold);
    return others;
  }

  /**
   * Returns the fold of each of a partition's rows in turn, whose other fields start at an index.
   */
  public abstract ToIntFunction<InternalRow> ofPartition(int partition, int firstOther);

  private static final class Numbered extends Folds {
    private static final long serialVersionUID = 1;

    Numbered(int count) {
      super(count);
    }

    @Override
    public ToIntFunction<InternalRow> ofPartition(int partition, int field) {
      return row -> {
        if (row.isNullAt(field) || row.getInt(field) < 0 || row.getInt(field) >= count) {
          throw new IllegalArgumentException("a fold's number is not from 0 to " + (count - 1));
        }
        return row.getInt(field);
      };
    }
  }
}
