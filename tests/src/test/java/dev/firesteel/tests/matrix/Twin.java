package dev.firesteel.tests.matrix;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.fail;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.support.Plain;
import java.util.Random;

/** A resident view that lies somewhere in a larger matrix, beside plain copies of both. */
public final class Twin {
  public final Plain plain;
  public final ResidentMatrix matrix;
  private final Plain plainParent;
  private final ResidentMatrix parent;

  /** Layouts are packed or padded, aligned or not, and by rows or by columns. */
  public Twin(ComputeContext context, Precision precision, Random random, Plain values) {
    boolean isTransposed = random.nextInt(3) == 0;
    Plain stored = isTransposed ? values.transpose() : values;
    int unit = new int[] {0, 0, 1, 4}[random.nextInt(4)];
    int top = unit * random.nextInt(2);
    int left = unit * random.nextInt(2);
    plainParent = Plain.whole(random, top + stored.rows + unit, left + stored.columns + unit);
    Plain part =
        plainParent.rowRange(top, top + stored.rows).columnRange(left, left + stored.columns);
    part.assign(stored);
    parent = resident(context, precision, plainParent);
    ResidentMatrix view =
        parent.rowRange(top, top + stored.rows).columnRange(left, left + stored.columns);
    plain = isTransposed ? part.transpose() : part;
    matrix = isTransposed ? view.transpose() : view;
  }

  public static ResidentMatrix resident(ComputeContext context, Precision precision, Plain values) {
    return context.matrix(values.rows, values.columns, values.toArray(), precision);
  }

  /** The view now holds these values, and the rest of its parent is untouched. */
  public void assertBecame(Plain expected, double tolerance) {
    plain.assign(expected);
    assertHolds(plainParent, parent, tolerance);
  }

  /** The tolerance is relative, for values above 1. */
  public static void assertHolds(Plain expected, ResidentMatrix actual, double tolerance) {
    assertEquals(
        expected.rows + " x " + expected.columns, actual.rows() + " x " + actual.columns());
    double[] wanted = expected.toArray();
    double[] found = actual.toDoubleArray();
    for (int i = 0; i < wanted.length; i++) {
      boolean isClose =
          Math.abs(wanted[i] - found[i]) <= tolerance * Math.max(1, Math.abs(wanted[i]))
              && Double.isFinite(wanted[i]);
      if (!isClose && Double.compare(wanted[i], found[i]) != 0) {
        fail("element " + i + " of " + actual + " is " + found[i] + ", not " + wanted[i]);
      }
    }
  }
}
