package dev.firesteel;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeEnums.MapFunction;
import dev.firesteel.internal.jni.NativeOperations;

/**
 * Functions of each element, shared by {@link ResidentMatrix} and {@link InPlace}. They are not
 * final, so that those classes get public bridges, which reflection needs.
 */
abstract class Elementwise<R> {
  Elementwise() {}

  /** The matrix that is the first input. */
  abstract ResidentMatrix source();

  private boolean isInPlace() {
    return source() != this;
  }

  /** What to return, given the id of the new matrix, if there is one. */
  abstract R result(long id);

  private R map(MapFunction function, Handle x, double xScalar, Handle y, double yScalar) {
    Handle out = isInPlace() ? source().handle : null;
    return result(NativeOperations.map(function.ordinal(), x, xScalar, y, yScalar, 1, out));
  }

  private R with(MapFunction function, ResidentMatrix other) {
    return map(function, source().handle, 0, ResidentMatrix.handle(other, "other"), 0);
  }

  private R with(MapFunction function, double scalar) {
    return map(function, source().handle, 0, null, scalar);
  }

  /**
   * Adds another matrix.
   *
   * @param other of the same precision
   * @return x + other
   */
  public R add(ResidentMatrix other) {
    return with(MapFunction.ADD, other);
  }

  /**
   * Adds a number.
   *
   * @param scalar the number
   * @return x + scalar
   */
  public R add(double scalar) {
    return with(MapFunction.ADD, scalar);
  }

  /**
   * Subtracts another matrix.
   *
   * @param other of the same precision
   * @return x - other
   */
  public R subtract(ResidentMatrix other) {
    return with(MapFunction.SUBTRACT, other);
  }

  /**
   * Subtracts a number.
   *
   * @param scalar the number
   * @return x - scalar
   */
  public R subtract(double scalar) {
    return with(MapFunction.SUBTRACT, scalar);
  }

  /**
   * Multiplies by another matrix, element by element.
   *
   * @param other of the same precision
   * @return x * other
   */
  public R multiplyElements(ResidentMatrix other) {
    return with(MapFunction.MULTIPLY, other);
  }

  /**
   * Multiplies by a number.
   *
   * @param scalar the number
   * @return x * scalar
   */
  public R multiply(double scalar) {
    return with(MapFunction.MULTIPLY, scalar);
  }

  /**
   * Divides by another matrix, element by element.
   *
   * @param other of the same precision
   * @return x / other
   */
  public R divide(ResidentMatrix other) {
    return with(MapFunction.DIVIDE, other);
  }

  /**
   * Divides by a number.
   *
   * @param scalar the number
   * @return x / scalar
   */
  public R divide(double scalar) {
    return with(MapFunction.DIVIDE, scalar);
  }

  /**
   * Subtracts each element from a number.
   *
   * @param scalar the number
   * @return scalar - x
   */
  public R subtractFrom(double scalar) {
    return map(MapFunction.SUBTRACT, null, scalar, source().handle, 0);
  }

  /**
   * Divides a number by each element.
   *
   * @param scalar the number
   * @return scalar / x
   */
  public R divideInto(double scalar) {
    return map(MapFunction.DIVIDE, null, scalar, source().handle, 0);
  }

  /**
   * Takes the exponential.
   *
   * @return e to the x
   */
  public R exp() {
    return with(MapFunction.EXP, 0);
  }

  /**
   * Takes the natural logarithm.
   *
   * @return log(x)
   */
  public R log() {
    return with(MapFunction.LOG, 0);
  }

  /**
   * Takes the square root.
   *
   * @return sqrt(x)
   */
  public R sqrt() {
    return with(MapFunction.SQRT, 0);
  }

  /**
   * Takes the logistic function, in a form that cannot overflow.
   *
   * @return 1 / (1 + exp(-x))
   */
  public R sigmoid() {
    return with(MapFunction.SIGMOID, 0);
  }

  /**
   * Takes the hyperbolic tangent.
   *
   * @return tanh(x)
   */
  public R tanh() {
    return with(MapFunction.TANH, 0);
  }

  /**
   * Replaces negative values with 0. A NaN stays.
   *
   * @return max(x, 0)
   */
  public R relu() {
    return with(MapFunction.RELU, 0);
  }

  /**
   * Takes the softmax of each row, in a form that cannot overflow. Negative infinity gives 0,
   * unless it fills its row. That, a NaN or positive infinity makes the whole row NaN.
   *
   * @return exp(x) over the sum of those in its row
   */
  public R softmax() {
    return result(NativeOperations.softmax(source().handle, isInPlace()));
  }
}
