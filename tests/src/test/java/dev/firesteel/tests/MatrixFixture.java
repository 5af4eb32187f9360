package dev.firesteel.tests;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;

/** A context for each test, whose closing frees the test's matrices. */
abstract class MatrixFixture {
  final ComputeContext context = ComputeContext.builder().build();
  final Random random = new Random(1);

  @AfterEach
  void closeTheContext() {
    context.close();
  }

  /** Some roundings of one operation. */
  static double rounding(Precision precision) {
    return precision == Precision.F32 ? 1e-6 : 2e-15;
  }

  /** Often 1, often a multiple of 4, and sometimes past a tile's edge. */
  int side() {
    int[] sides = {1, 1, 2, 3, 4, 8, 9, 31, 32, 65, 132};
    return sides[random.nextInt(sides.length)];
  }

  Twin twin(Precision precision, Plain values) {
    return new Twin(context, precision, random, values);
  }

  Twin twin(Precision precision, int rows, int columns) {
    return twin(precision, Plain.whole(random, rows, columns));
  }

  ResidentMatrix row(double... values) {
    return context.matrix(1, values.length, values);
  }

  ResidentMatrix zeros(long rows, long columns) {
    return context.zeros(rows, columns, Precision.F64);
  }
}
