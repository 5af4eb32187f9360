package dev.firesteel.tests.blas;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static java.lang.Integer.MAX_VALUE;
import static java.lang.Integer.MIN_VALUE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Precision;
import dev.firesteel.Transpose;
import dev.firesteel.tests.support.Gemm;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class ArgumentsTest {
  private final Blas blas = ComputeContext.shared().blas();

  @AfterEach
  void theNextCallWorks() {
    Gemm.packed(2, 3, 4).verify(blas, Precision.F64);
  }

  private static Arguments bad(String message, Consumer<Gemm> mistake) {
    return arguments(message, mistake);
  }

  /** Mistakes in a (2 x 4)(4 x 3) product, each with the start of its message. */
  static Stream<Arguments> badGemms() {
    return Stream.of(
        bad("layout is null", g -> g.layout = null),
        bad("transposeA is null", g -> g.transposeA = null),
        bad("transposeB is null", g -> g.transposeB = null),
        bad("a is null", g -> g.a.array = null),
        bad("b is null", g -> g.b.array = null),
        bad("c is null", g -> g.c.array = null),
        bad("m is -1", g -> g.m = -1),
        bad("n is -2147483648", g -> g.n = MIN_VALUE),
        bad("k is -1", g -> g.k = -1),
        bad("batchCount is -1", g -> g.batch = -1),
        bad("lda is 3, but must be at least 4", g -> g.a.ld = 3),
        bad(
            "ldb is 3, but must be at least 4 for a 3 x 4 matrix stored by rows",
            g -> g.transposeB = Transpose.YES),
        bad("ldc is -3, but must be at least 3", g -> g.c.ld = -3),
        bad("aOffset is -1", g -> g.a.offset = -1),
        bad(
            "b has length 12, but a 4 x 3 matrix with leading dimension 3 from offset 1 needs"
                + " length 13",
            g -> g.b.offset = 1),
        bad("c has length 6", g -> g.c.offset = MAX_VALUE),
        bad("c has length 6", g -> g.c.ld = MAX_VALUE),
        bad("a has length 8", g -> g.m = MAX_VALUE),
        bad("a has length 8", g -> g.batch = MAX_VALUE),
        bad("a has length 8", g -> g.m = g.n = g.b.ld = g.c.ld = 65_536),
        bad(
            "a has length 8",
            g -> {
              g.alpha = 0;
              g.m = 3;
            }),
        bad(
            "aStride is -1",
            g -> {
              g.batch = 2;
              g.a.stride = -1;
            }),
        bad(
            "the output matrices overlap at c[0]; cStride is 0",
            g -> {
              g.batch = 2;
              g.a.stride = g.b.stride = g.c.stride = 0;
            }),
        bad(
            "the output c and the input a are one array and overlap at index 0",
            g -> g.c.array = g.a.array),
        bad(
            "the output c and the input b are one array and overlap at index 6",
            g -> {
              g.c.array = g.b.array;
              g.c.offset = 6;
            }));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("badGemms")
  void aBadGemmThrowsAndWritesNothing(String message, Consumer<Gemm> mistake) {
    for (Precision precision : Precision.values()) {
      Gemm gemm = Gemm.packed(2, 3, 4);
      mistake.accept(gemm);
      double[] before = gemm.c.array == null ? null : gemm.c.array.clone();
      assertRefused(message, () -> gemm.run(blas, precision));
      assertArrayEquals(before, gemm.c.array);
    }
  }

  @Test
  void badMultiplies() {
    double[] six = new double[6];
    assertRefused("a is null", () -> blas.multiply(2, 2, 3, null, six));
    assertRefused("b is null", () -> blas.multiply(2, 2, 3, new float[6], null));
    assertRefused("k is -3", () -> blas.multiply(2, 2, -3, six, six));
    assertRefused("a has length 6, but m x k = 2 x 2", () -> blas.multiply(2, 3, 2, six, six));
    assertRefused("b has length 6, but k x n = 3 x 3", () -> blas.multiply(2, 3, 3, six, six));
    // 65,536 squared wraps round to 0, the length of these arrays.
    double[] none = {};
    assertRefused("a has length 0", () -> blas.multiply(65_536, 65_536, 65_536, none, none));
    assertRefused(
        "the result, m x n = 65536 x 65536", () -> blas.multiply(65_536, 65_536, 0, none, none));
  }

  @Test
  void badDots() {
    double[] three = new double[3];
    double[] four = new double[4];
    assertRefused(
        "x has length 3, but a vector of 4 with increment 1",
        () -> blas.dot(4, three, 0, 1, four, 0, 1));
    assertRefused("y has length 4", () -> blas.dot(3, three, 0, 1, four, 0, -2));
    assertRefused("y has length 4", () -> blas.dot(3, three, 0, 1, four, 0, MIN_VALUE));
    assertRefused("x has length 3", () -> blas.dot(0, three, 4, 1, four, 0, 1));
    assertRefused("incx is 0", () -> blas.dot(3, three, 0, 0, four, 0, 1));
    assertRefused("yOffset is -1", () -> blas.dot(3, three, 0, 1, four, -1, 1));
    assertRefused("n is -1", () -> blas.dot(-1, three, 0, 1, four, 0, 1));
    assertRefused("y is null", () -> blas.dot(3, new float[3], 0, 1, null, 0, 1));
  }

  @Test
  void badGemvs() {
    double[] x = {1, 2, 3};
    double[] y = {4, 5};
    assertRefused("transpose is null", () -> gemv(null, x, y, 1));
    assertRefused("x is null", () -> gemv(Transpose.NO, null, y, 1));
    assertRefused("y has length 2", () -> gemv(Transpose.YES, x, y, 1));
    assertRefused("incy is 0", () -> gemv(Transpose.NO, x, y, 0));
    assertRefused("the output y and the input x", () -> gemv(Transpose.NO, x, x, 2));
    assertArrayEquals(new double[] {1, 2, 3}, x);
    assertArrayEquals(new double[] {4, 5}, y);
  }

  private void gemv(Transpose transpose, double[] x, double[] y, int incy) {
    blas.gemv(Layout.ROW_MAJOR, transpose, 2, 3, 1, new double[6], 0, 3, x, 0, 1, 0, y, 0, incy);
  }

  @Test
  void extremeIntegersAreRefusedOrHarmless() {
    int[] values = {MIN_VALUE, -1, 0, 1, 2, 5, 46_341, 65_536, MAX_VALUE - 1, MAX_VALUE};
    Random random = new Random(7);
    int refused = 0;
    int trials = 20_000;
    for (int trial = 0; trial < trials; trial++) {
      Gemm g = Gemm.random(random, 2, 3, 4, 2);
      IntUnaryOperator spoil =
          v -> random.nextInt(5) == 0 ? values[random.nextInt(values.length)] : v;
      g.m = spoil.applyAsInt(g.m);
      g.n = spoil.applyAsInt(g.n);
      g.k = spoil.applyAsInt(g.k);
      g.batch = spoil.applyAsInt(g.batch);
      for (Gemm.Matrix matrix : new Gemm.Matrix[] {g.a, g.b, g.c}) {
        matrix.offset = spoil.applyAsInt(matrix.offset);
        matrix.ld = spoil.applyAsInt(matrix.ld);
        matrix.stride = spoil.applyAsInt(matrix.stride);
      }
      double[] before = g.c.array.clone();
      try {
        g.run(blas, Precision.F64);
      } catch (IllegalArgumentException e) {
        assertArrayEquals(before, g.c.array);
        refused++;
      }
    }
    assertTrue(refused > trials / 2 && refused < trials, refused + " refused");
  }
}
