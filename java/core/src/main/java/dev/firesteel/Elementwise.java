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

  final Handle handle() {
    return source().handle;
  }

  private boolean isInPlace() {
    return source() != this;
  }

  /** What to return, given the id of the new matrix, if there is one. */
  abstract R result(long id);

  private R map(MapFunction function, Handle x, double xScalar, Handle y, double yScalar) {
    Handle out = isInPlace() ? handle() : null;
    return result(NativeOperations.map(function.ordinal(), x, xScalar, y, yScalar, null, 0, out));
  }

  /** A function of the source and two more inputs. */
  private R of(MapFunction function, Handle y, double yScalar, Handle z, double zScalar) {
    Handle out = isInPlace() ? handle() : null;
    return result(
        NativeOperations.map(function.ordinal(), handle(), 0, y, yScalar, z, zScalar, out));
  }

  private R with(MapFunction function, ResidentMatrix other) {
    return map(function, handle(), 0, ResidentMatrix.handle(other, "other"), 0);
  }

  private R with(MapFunction function, double scalar) {
    return map(function, handle(), 0, null, scalar);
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
    return map(MapFunction.SUBTRACT, null, scalar, handle(), 0);
  }

  /**
   * Divides a number by each element.
   *
   * @param scalar the number
   * @return scalar / x
   */
  public R divideInto(double scalar) {
    return map(MapFunction.DIVIDE, null, scalar, handle(), 0);
  }

  /**
   * Raises to the power of another matrix, with the special cases of NumPy and C.
   *
   * @param other of the same precision
   * @return x to the other
   */
  public R pow(ResidentMatrix other) {
    return with(MapFunction.POWER, other);
  }

  /**
   * Raises to the power of a number, with the special cases of NumPy and C.
   *
   * @param scalar the number
   * @return x to the scalar
   */
  public R pow(double scalar) {
    return with(MapFunction.POWER, scalar);
  }

  /**
   * Takes the lesser of each element and another matrix.
   *
   * @param other of the same precision
   * @return the lesser of x and other, or NaN if either is
   */
  public R minimum(ResidentMatrix other) {
    return with(MapFunction.MINIMUM, other);
  }

  /**
   * Takes the lesser of each element and a number.
   *
   * @param scalar the number
   * @return the lesser of x and scalar, or NaN if either is
   */
  public R minimum(double scalar) {
    return with(MapFunction.MINIMUM, scalar);
  }

  /**
   * Takes the greater of each element and another matrix.
   *
   * @param other of the same precision
   * @return the greater of x and other, or NaN if either is
   */
  public R maximum(ResidentMatrix other) {
    return with(MapFunction.MAXIMUM, other);
  }

  /**
   * Takes the greater of each element and a number.
   *
   * @param scalar the number
   * @return the greater of x and scalar, or NaN if either is
   */
  public R maximum(double scalar) {
    return with(MapFunction.MAXIMUM, scalar);
  }

  /**
   * Compares each element with another matrix.
   *
   * @param other of the same precision
   * @return 1 where x &lt; other, and 0 elsewhere
   */
  public R lessThan(ResidentMatrix other) {
    return with(MapFunction.LESS, other);
  }

  /**
   * Compares each element with a number.
   *
   * @param scalar the number
   * @return 1 where x &lt; scalar, and 0 elsewhere
   */
  public R lessThan(double scalar) {
    return with(MapFunction.LESS, scalar);
  }

  /**
   * Compares each element with another matrix.
   *
   * @param other of the same precision
   * @return 1 where x &lt;= other, and 0 elsewhere
   */
  public R lessOrEqual(ResidentMatrix other) {
    return with(MapFunction.LESS_OR_EQUAL, other);
  }

  /**
   * Compares each element with a number.
   *
   * @param scalar the number
   * @return 1 where x &lt;= scalar, and 0 elsewhere
   */
  public R lessOrEqual(double scalar) {
    return with(MapFunction.LESS_OR_EQUAL, scalar);
  }

  /**
   * Compares each element with another matrix.
   *
   * @param other of the same precision
   * @return 1 where x &gt; other, and 0 elsewhere
   */
  public R greaterThan(ResidentMatrix other) {
    return map(MapFunction.LESS, ResidentMatrix.handle(other, "other"), 0, handle(), 0);
  }

  /**
   * Compares each element with a number.
   *
   * @param scalar the number
   * @return 1 where x &gt; scalar, and 0 elsewhere
   */
  public R greaterThan(double scalar) {
    return map(MapFunction.LESS, null, scalar, handle(), 0);
  }

  /**
   * Compares each element with another matrix.
   *
   * @param other of the same precision
   * @return 1 where x &gt;= other, and 0 elsewhere
   */
  public R greaterOrEqual(ResidentMatrix other) {
    return map(MapFunction.LESS_OR_EQUAL, ResidentMatrix.handle(other, "other"), 0, handle(), 0);
  }

  /**
   * Compares each element with a number.
   *
   * @param scalar the number
   * @return 1 where x &gt;= scalar, and 0 elsewhere
   */
  public R greaterOrEqual(double scalar) {
    return map(MapFunction.LESS_OR_EQUAL, null, scalar, handle(), 0);
  }

  /**
   * Compares each element with another matrix.
   *
   * @param other of the same precision
   * @return 1 where x == other, and 0 elsewhere
   */
  public R equalTo(ResidentMatrix other) {
    return with(MapFunction.EQUAL, other);
  }

  /**
   * Compares each element with a number.
   *
   * @param scalar the number
   * @return 1 where x == scalar, and 0 elsewhere
   */
  public R equalTo(double scalar) {
    return with(MapFunction.EQUAL, scalar);
  }

  /**
   * Compares each element with another matrix.
   *
   * @param other of the same precision
   * @return 1 where x != other, and 0 elsewhere
   */
  public R notEqualTo(ResidentMatrix other) {
    return with(MapFunction.NOT_EQUAL, other);
  }

  /**
   * Compares each element with a number.
   *
   * @param scalar the number
   * @return 1 where x != scalar, and 0 elsewhere
   */
  public R notEqualTo(double scalar) {
    return with(MapFunction.NOT_EQUAL, scalar);
  }

  /**
   * Chooses by this matrix, which is usually a comparison's result. The value that is not chosen
   * may be anything, even NaN.
   *
   * @param ifTrue the result where x is not 0
   * @param ifFalse the result where x is 0
   * @return the chosen values
   */
  public R where(ResidentMatrix ifTrue, ResidentMatrix ifFalse) {
    return of(
        MapFunction.WHERE,
        ResidentMatrix.handle(ifTrue, "ifTrue"),
        0,
        ResidentMatrix.handle(ifFalse, "ifFalse"),
        0);
  }

  /**
   * Chooses by this matrix, which is usually a comparison's result. The value that is not chosen
   * may be anything, even NaN.
   *
   * @param ifTrue the result where x is not 0
   * @param ifFalse the result where x is 0
   * @return the chosen values
   */
  public R where(ResidentMatrix ifTrue, double ifFalse) {
    return of(MapFunction.WHERE, ResidentMatrix.handle(ifTrue, "ifTrue"), 0, null, ifFalse);
  }

  /**
   * Chooses by this matrix, which is usually a comparison's result. The value that is not chosen
   * may be anything, even NaN.
   *
   * @param ifTrue the result where x is not 0
   * @param ifFalse the result where x is 0
   * @return the chosen values
   */
  public R where(double ifTrue, ResidentMatrix ifFalse) {
    return of(MapFunction.WHERE, null, ifTrue, ResidentMatrix.handle(ifFalse, "ifFalse"), 0);
  }

  /**
   * Chooses by this matrix, which is usually a comparison's result. The value that is not chosen
   * may be anything, even NaN.
   *
   * @param ifTrue the result where x is not 0
   * @param ifFalse the result where x is 0
   * @return the chosen values
   */
  public R where(double ifTrue, double ifFalse) {
    return of(MapFunction.WHERE, null, ifTrue, null, ifFalse);
  }

  /**
   * Brings each element within bounds. A NaN stays.
   *
   * @param low the least result
   * @param high the greatest result, which is no less
   * @return min(max(x, low), high)
   */
  public R clip(double low, double high) {
    return of(MapFunction.CLIP, null, low, null, high);
  }

  /**
   * Drops the sign.
   *
   * @return |x|
   */
  public R abs() {
    return with(MapFunction.ABS, 0);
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
    return result(NativeOperations.softmax(handle(), false, isInPlace()));
  }

  /**
   * Takes the logarithm of the {@link #softmax}, which stays finite where that would round to 0.
   *
   * @return x less the logarithm of the sum of the exponentials in its row
   */
  public R logSoftmax() {
    return result(NativeOperations.softmax(handle(), true, isInPlace()));
  }
}
