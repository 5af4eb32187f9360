package dev.firesteel;

import dev.firesteel.internal.Handle;
import dev.firesteel.internal.NativeOperations;

/**
 * Functions of each element of a matrix. On a {@link ResidentMatrix} each returns a new matrix. On
 * {@link ResidentMatrix#inPlace()} each changes that matrix, and returns it.
 *
 * <p>Another matrix is broadcast: a side of 1 is repeated to match, so a row, a column or a 1 x 1
 * matrix will do. For a new result, either matrix may be the one that is repeated. In place, the
 * other may share elements with this one, and counts as it was before the call.
 *
 * <p>Scalars are rounded to the matrix's precision. The arithmetic is IEEE 754's: a division by
 * zero or the logarithm of a negative number gives an infinity or NaN, not an exception.
 */
public abstract class Elementwise {
  Elementwise() {}

  /** The matrix that is the first input. */
  abstract ResidentMatrix source();

  private boolean isInPlace() {
    return source() != this;
  }

  private ResidentMatrix result(long id) {
    return isInPlace() ? source() : source().context.adopt(id);
  }

  private ResidentMatrix map(int function, Handle x, double xScalar, Handle y, double yScalar) {
    Handle out = isInPlace() ? source().handle : null;
    return result(NativeOperations.map(function, x, xScalar, y, yScalar, 1, out));
  }

  private ResidentMatrix with(int function, ResidentMatrix other) {
    return map(function, source().handle, 0, ResidentMatrix.handle(other, "other"), 0);
  }

  private ResidentMatrix with(int function, double scalar) {
    return map(function, source().handle, 0, null, scalar);
  }

  /**
   * Adds another matrix.
   *
   * @param other of the same precision
   * @return x + other
   */
  public final ResidentMatrix add(ResidentMatrix other) {
    return with(NativeOperations.ADD, other);
  }

  /**
   * Adds a number.
   *
   * @param scalar the number
   * @return x + scalar
   */
  public final ResidentMatrix add(double scalar) {
    return with(NativeOperations.ADD, scalar);
  }

  /**
   * Subtracts another matrix.
   *
   * @param other of the same precision
   * @return x - other
   */
  public final ResidentMatrix subtract(ResidentMatrix other) {
    return with(NativeOperations.SUBTRACT, other);
  }

  /**
   * Subtracts a number.
   *
   * @param scalar the number
   * @return x - scalar
   */
  public final ResidentMatrix subtract(double scalar) {
    return with(NativeOperations.SUBTRACT, scalar);
  }

  /**
   * Multiplies by another matrix, element by element.
   *
   * @param other of the same precision
   * @return x * other
   */
  public final ResidentMatrix multiplyElements(ResidentMatrix other) {
    return with(NativeOperations.MULTIPLY, other);
  }

  /**
   * Multiplies by a number.
   *
   * @param scalar the number
   * @return x * scalar
   */
  public final ResidentMatrix multiply(double scalar) {
    return with(NativeOperations.MULTIPLY, scalar);
  }

  /**
   * Divides by another matrix, element by element.
   *
   * @param other of the same precision
   * @return x / other
   */
  public final ResidentMatrix divide(ResidentMatrix other) {
    return with(NativeOperations.DIVIDE, other);
  }

  /**
   * Divides by a number.
   *
   * @param scalar the number
   * @return x / scalar
   */
  public final ResidentMatrix divide(double scalar) {
    return with(NativeOperations.DIVIDE, scalar);
  }

  /**
   * Subtracts each element from a number.
   *
   * @param scalar the number
   * @return scalar - x
   */
  public final ResidentMatrix subtractFrom(double scalar) {
    return map(NativeOperations.SUBTRACT, null, scalar, source().handle, 0);
  }

  /**
   * Divides a number by each element.
   *
   * @param scalar the number
   * @return scalar / x
   */
  public final ResidentMatrix divideInto(double scalar) {
    return map(NativeOperations.DIVIDE, null, scalar, source().handle, 0);
  }

  /**
   * Takes the exponential.
   *
   * @return e to the x
   */
  public final ResidentMatrix exp() {
    return with(NativeOperations.EXP, 0);
  }

  /**
   * Takes the natural logarithm.
   *
   * @return log(x)
   */
  public final ResidentMatrix log() {
    return with(NativeOperations.LOG, 0);
  }

  /**
   * Takes the square root.
   *
   * @return sqrt(x)
   */
  public final ResidentMatrix sqrt() {
    return with(NativeOperations.SQRT, 0);
  }

  /**
   * Takes the logistic function, in a form that cannot overflow.
   *
   * @return 1 / (1 + exp(-x))
   */
  public final ResidentMatrix sigmoid() {
    return with(NativeOperations.SIGMOID, 0);
  }

  /**
   * Takes the hyperbolic tangent.
   *
   * @return tanh(x)
   */
  public final ResidentMatrix tanh() {
    return with(NativeOperations.TANH, 0);
  }

  /**
   * Replaces negative values with 0. A NaN stays.
   *
   * @return max(x, 0)
   */
  public final ResidentMatrix relu() {
    return with(NativeOperations.RELU, 0);
  }

  /**
   * Takes the softmax of each row, in a form that cannot overflow. Negative infinity gives 0,
   * unless it fills its row. That, a NaN or positive infinity makes the whole row NaN.
   *
   * @return exp(x) over the sum of those in its row
   */
  public final ResidentMatrix softmax() {
    return result(NativeOperations.softmax(source().handle, isInPlace()));
  }
}
