package dev.firesteel.internal.spark.metrics;

import java.util.Arrays;
import java.util.OptionalDouble;

/** Gathers a binary classifier's scores, and sorts them into a {@link Run}. */
final class Scores implements Tally {
  private static final long serialVersionUID = 1;

  private final Curve curve;

  /** Entries as in a run, but in any order, and perhaps with equal scores. */
  private double[] entries = new double[0];

  private int length;

  Scores(Curve curve) {
    this.curve = curve;
  }

  @Override
  public void add(double score, double label, double weight) {
    makeRoom(Run.ENTRY);
    // Adding 0 makes one score of 0 and minus 0.
    entries[length + Run.SCORE] = score + 0.0;
    entries[length + (label > 0.5 ? Run.POSITIVE : Run.NEGATIVE)] = weight;
    length += Run.ENTRY;
  }

  @Override
  public void merge(Tally other) {
    addAll(((Scores) other).entries, ((Scores) other).length);
  }

  /** Takes in the entries among the first numbers of an array. */
  void addAll(double[] others, int count) {
    makeRoom(count);
    System.arraycopy(others, 0, entries, length, count);
    length += count;
  }

  private void makeRoom(int more) {
    if (more > entries.length - length) {
      entries = Arrays.copyOf(entries, Math.addExact(length, Math.max(more, length / 2)));
    }
  }

  @Override
  public OptionalDouble metric() {
    return curve.area(toRun());
  }

  double[] toRun() {
    double[] run = new double[length];
    int end = 0;
    for (int entry : RadixSort.descending(entries, Run.ENTRY, length / Run.ENTRY)) {
      int from = Run.ENTRY * entry;
      double score = entries[from + Run.SCORE];
      if (end == 0 || Double.compare(score, run[end - Run.ENTRY + Run.SCORE]) != 0) {
        run[end + Run.SCORE] = score;
        end += Run.ENTRY;
      }
      run[end - Run.ENTRY + Run.POSITIVE] += entries[from + Run.POSITIVE];
      run[end - Run.ENTRY + Run.NEGATIVE] += entries[from + Run.NEGATIVE];
    }
    return end == length ? run : Arrays.copyOf(run, end);
  }
}
