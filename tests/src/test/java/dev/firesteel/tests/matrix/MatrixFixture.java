package dev.firesteel.tests.matrix;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.support.Plain;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;

/** A context for each test, whose closing frees the test's matrices. */
public abstract class MatrixFixture {
  public final ComputeContext context = ComputeContext.builder().build();
  public final Random random = new Random(1);

  @AfterEach
  void closeTheContext() {
    context.close();
  }

  /** Some roundings of one operation. */
  public static double rounding(Precision precision) {
    return precision == Precision.F32 ? 1e-6 : 2e-15;
  }

  public static Plain plain(ResidentMatrix x) {
    double[] values = x.toDoubleArray();
    int width = (int) x.columns();
    return Plain.of((int) x.rows(), width, (row, column) -> values[row * width + column]);
  }

  /** Normal values that either precision holds exactly. */
  public Plain gaussian(int rows, int columns) {
    return Plain.of(rows, columns, (row, column) -> (float) random.nextGaussian());
  }

  /** Often 1, often a multiple of 4, and sometimes past a tile's edge. */
  public int side() {
    int[] sides = {1, 1, 2, 3, 4, 8, 9, 31, 32, 65, 132};
    return sides[random.nextInt(sides.length)];
  }

  public Twin twin(Precision precision, Plain values) {
    return new Twin(context, precision, random, values);
  }

  public Twin twin(Precision precision, int rows, int columns) {
    return twin(precision, Plain.whole(random, rows, columns));
  }

  public ResidentMatrix row(double... values) {
    return context.matrix(1, values.length, values);
  }

  public ResidentMatrix zeros(long rows, long columns) {
    return context.zeros(rows, columns, Precision.F64);
  }
}
