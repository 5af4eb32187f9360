package dev.firesteel;

import static dev.firesteel.internal.Arguments.arrayLength;
import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.NativeEnums.Norm;
import dev.firesteel.internal.jni.NativeEnums.Reduction;
import dev.firesteel.internal.jni.NativeOperations;
import java.util.Arrays;

/** The sums, extremes and norms of a {@link ResidentMatrix}. */
abstract class Reductions extends Elementwise<ResidentMatrix> {
  Reductions() {}

  final ResidentMatrix[] results(long[] ids) {
    return Arrays.stream(ids).mapToObj(this::result).toArray(ResidentMatrix[]::new);
  }

  /**
   * Multiplies by another matrix element by element, and adds that up in double precision.
   *
   * @param other of the same shape, or a vector of the same length
   * @return the sum
   */
  public double dot(ResidentMatrix other) {
    return NativeOperations.dot(handle(), ResidentMatrix.handle(other, "other"));
  }

  /**
   * Takes the 1-norm of all the elements, as one vector.
   *
   * @return the sum of their magnitudes
   */
  public double normL1() {
    return NativeOperations.norm(handle(), Norm.ONE.ordinal());
  }

  /**
   * Takes the Euclidean, or Frobenius, norm. Squares that would overflow or vanish do no harm.
   *
   * @return the root of the sum of the squares of the elements
   */
  public double normL2() {
    return NativeOperations.norm(handle(), Norm.TWO.ordinal());
  }

  /**
   * Takes the maximum norm of all the elements, as one vector.
   *
   * @return their greatest magnitude; 0 if there are none
   */
  public double normMax() {
    return NativeOperations.norm(handle(), Norm.MAX.ordinal());
  }

  /**
   * Adds all the elements in double precision.
   *
   * @return the sum
   */
  public double sum() {
    return total(Reduction.SUM);
  }

  /**
   * Queues {@link #sum()} along an axis.
   *
   * @param axis what to give a result for
   * @return a new matrix of the same precision
   */
  public ResidentMatrix sum(Axis axis) {
    return reduce(Reduction.SUM, axis);
  }

  /**
   * Averages all the elements in double precision.
   *
   * @return the mean; NaN if there are none
   */
  public double mean() {
    return sum() / (source().rows() * source().columns());
  }

  /**
   * Queues {@link #mean()} along an axis.
   *
   * @param axis what to give a result for
   * @return a new matrix of the same precision
   */
  public ResidentMatrix mean(Axis axis) {
    return result(NativeOperations.mean(handle(), Axis.number(axis)));
  }

  /**
   * Finds the least of all the elements.
   *
   * @return that, or NaN if any is
   * @throws IllegalArgumentException if a result would be that of no elements
   */
  public double min() {
    return total(Reduction.MIN);
  }

  /**
   * Queues {@link #min()} along an axis.
   *
   * @param axis what to give a result for
   * @return a new matrix of the same precision
   * @throws IllegalArgumentException if a result would be that of no elements
   */
  public ResidentMatrix min(Axis axis) {
    return reduce(Reduction.MIN, axis);
  }

  /**
   * Finds the greatest of all the elements.
   *
   * @return that, or NaN if any is
   * @throws IllegalArgumentException if a result would be that of no elements
   */
  public double max() {
    return total(Reduction.MAX);
  }

  /**
   * Queues {@link #max()} along an axis.
   *
   * @param axis what to give a result for
   * @return a new matrix of the same precision
   * @throws IllegalArgumentException if a result would be that of no elements
   */
  public ResidentMatrix max(Axis axis) {
    return reduce(Reduction.MAX, axis);
  }

  /**
   * Finds the first NaN, or else the first greatest element.
   *
   * @return its row times the columns, plus its column
   * @throws IllegalArgumentException if a result would be that of no elements
   */
  public long argmax() {
    return (long) total(Reduction.ARG_MAX);
  }

  /**
   * Does {@link #argmax()} along an axis, and waits for that.
   *
   * @param axis what to give a result for
   * @return a column for each row, or a row for each column
   * @throws IllegalArgumentException if a result would be that of no elements, or there would be
   *     more than an array holds
   */
  public long[] argmax(Axis axis) {
    return indices(Reduction.ARG_MAX, axis);
  }

  /**
   * Finds the first NaN, or else the first least element.
   *
   * @return its row times the columns, plus its column
   * @throws IllegalArgumentException if a result would be that of no elements
   */
  public long argmin() {
    return (long) total(Reduction.ARG_MIN);
  }

  /**
   * Does {@link #argmin()} along an axis, and waits for that.
   *
   * @param axis what to give a result for
   * @return a column for each row, or a row for each column
   * @throws IllegalArgumentException if a result would be that of no elements, or there would be
   *     more than an array holds
   */
  public long[] argmin(Axis axis) {
    return indices(Reduction.ARG_MIN, axis);
  }

  private long[] indices(Reduction reduction, Axis axis) {
    if (notNull(axis, "axis") != Axis.ALL) {
      arrayLength(
          axis == Axis.EACH_ROW ? source().rows() : source().columns(), "take them by ranges");
    }
    try (ResidentMatrix indices = reduce(reduction, axis)) {
      return indices.toIndices();
    }
  }

  /**
   * Queues a search for the greatest elements. A NaN is the greatest of all, and of equal elements
   * the first comes first. For the least, search the negated matrix.
   *
   * @param k how many to find for each result
   * @param axis what to give a result for
   * @return k columns for {@code EACH_ROW}, k rows for {@code EACH_COLUMN}, or one row of k
   * @throws IllegalArgumentException if there are fewer than k to choose from, or 2^31 or more
   */
  public TopK topK(long k, Axis axis) {
    ResidentMatrix[] parts = results(NativeOperations.topK(handle(), k, Axis.number(axis)));
    return new TopK(parts[0], parts[1]);
  }

  /**
   * Averages the squared distances of all the elements from their mean, as NumPy's {@code var}
   * does.
   *
   * @return the variance; NaN if there are no elements
   */
  public double variance() {
    try (ResidentMatrix whole =
        result(NativeOperations.variance(handle(), Axis.ALL.ordinal(), 0))) {
      return whole.get(0, 0);
    }
  }

  /**
   * Queues {@link #variance()} along an axis.
   *
   * @param axis what to give a result for
   * @return a new matrix of the same precision
   */
  public ResidentMatrix variance(Axis axis) {
    return variance(axis, 0);
  }

  /**
   * Queues {@link #variance()} along an axis, with a smaller divisor.
   *
   * @param axis what to give a result for
   * @param correction what to take from the count of elements; 1 gives a sample's unbiased variance
   * @return a new matrix of the same precision, which holds NaN if no divisor is left
   */
  public ResidentMatrix variance(Axis axis, int correction) {
    long id = NativeOperations.variance(handle(), Axis.number(axis), correction);
    try (ResidentMatrix doubles = result(id)) {
      return doubles.copy(source().precision());
    }
  }

  /**
   * Queues the logarithm of the sum of the exponentials, in a form that cannot overflow.
   *
   * @param axis what to give a result for
   * @return a new matrix of the same precision; negative infinity for no elements
   */
  public ResidentMatrix logSumExp(Axis axis) {
    return result(NativeOperations.logSumExp(handle(), Axis.number(axis)));
  }

  /**
   * Queues running sums, which are taken in double precision.
   *
   * @param axis whether they run along each row, down each column, or through all rows in turn
   * @return a new matrix of the same shape and precision
   */
  public ResidentMatrix cumulativeSum(Axis axis) {
    return result(NativeOperations.cumulativeSum(handle(), Axis.number(axis)));
  }

  /**
   * Counts the elements that are not zero, NaNs among them.
   *
   * @return their number
   */
  public long countNonZeros() {
    return (long) total(Reduction.NON_ZEROS);
  }

  private double total(Reduction reduction) {
    return NativeOperations.total(handle(), reduction.ordinal());
  }

  private ResidentMatrix reduce(Reduction reduction, Axis axis) {
    return result(NativeOperations.reduce(handle(), reduction.ordinal(), Axis.number(axis)));
  }
}
