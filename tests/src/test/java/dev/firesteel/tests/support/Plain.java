package dev.firesteel.tests.support;

import java.util.Random;
import java.util.function.DoubleBinaryOperator;

/** A matrix in a Java array, with views and naive loops: what resident matrices must match. */
public final class Plain {
  public final int rows;
  public final int columns;
  private final double[] values;
  private final int offset;
  private final int down;
  private final int across;

  public interface Element {
    double at(int row, int column);
  }

  private Plain(int rows, int columns, double[] values, int offset, int down, int across) {
    this.rows = rows;
    this.columns = columns;
    this.values = values;
    this.offset = offset;
    this.down = down;
    this.across = across;
  }

  public static Plain of(int rows, int columns, Element element) {
    double[] values = new double[rows * columns];
    for (int i = 0; i < values.length; i++) {
      values[i] = element.at(i / columns, i % columns);
    }
    return new Plain(rows, columns, values, 0, columns, 1);
  }

  /** Small whole numbers, whose sums and products are exact in either precision. */
  public static Plain whole(Random random, int rows, int columns) {
    return of(rows, columns, (row, column) -> random.nextInt(9) - 4);
  }

  /** A side of 1 is broadcast. */
  public double get(int row, int column) {
    return values[offset + (rows == 1 ? 0 : row * down) + (columns == 1 ? 0 : column * across)];
  }

  public void set(int row, int column, double value) {
    values[offset + row * down + column * across] = value;
  }

  public void assign(Plain other) {
    Plain copy = of(rows, columns, other::get);
    for (int i = 0; i < rows * columns; i++) {
      set(i / columns, i % columns, copy.values[i]);
    }
  }

  public double[] toArray() {
    return of(rows, columns, this::get).values;
  }

  public Plain transpose() {
    return new Plain(columns, rows, values, offset, across, down);
  }

  public Plain rowRange(int from, int to) {
    return new Plain(to - from, columns, values, offset + from * down, down, across);
  }

  public Plain columnRange(int from, int to) {
    return transpose().rowRange(from, to).transpose();
  }

  public Plain with(Plain other, DoubleBinaryOperator function) {
    return of(
        rows == 1 ? other.rows : rows,
        columns == 1 ? other.columns : columns,
        (row, column) -> function.applyAsDouble(get(row, column), other.get(row, column)));
  }

  public Plain multiply(Plain other) {
    return of(
        rows,
        other.columns,
        (row, column) -> {
          double sum = 0;
          for (int term = 0; term < columns; term++) {
            sum += get(row, term) * other.get(term, column);
          }
          return sum;
        });
  }

  /** What alpha A B + beta C is for this C. */
  public Plain gemm(double alpha, Plain a, Plain b, double beta) {
    return a.multiply(b).with(this, (sum, old) -> alpha * sum + (beta == 0 ? 0 : beta * old));
  }
}
