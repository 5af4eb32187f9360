package dev.firesteel.tests.matrix;

import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ProductPrecision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Svd;
import dev.firesteel.Transpose;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.Plain;
import java.util.Map;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Products in TF32 and bf16: within their stated errors, and never by default. */
class ProductPrecisionTest extends MatrixFixture {
  private static final Map<ProductPrecision, Double> SHARES =
      Map.of(
          ProductPrecision.FULL,
          0x1p-18,
          ProductPrecision.TF32,
          0x1p-9,
          ProductPrecision.BF16,
          0x1p-7);

  /** The greatest error, as a share of the sum of its terms' magnitudes. */
  private static double error(Plain a, Plain b, ResidentMatrix product) {
    Plain sizes = a.with(a, (x, same) -> Math.abs(x)).multiply(b.with(b, (x, same) -> Math.abs(x)));
    Plain errors = a.multiply(b).with(plain(product), (x, y) -> Math.abs(x - y));
    return DoubleStream.of(errors.with(sizes, (x, y) -> x / y).toArray()).max().orElseThrow();
  }

  @ParameterizedTest
  @EnumSource
  void everyLayoutIsWithinTheStatedError(ProductPrecision precision) {
    for (int trial = 0; trial < 40; trial++) {
      Twin a = twin(Precision.F32, gaussian(side(), side()));
      Twin b = twin(Precision.F32, gaussian(a.plain.columns, side()));
      assertEquals(
          0,
          error(a.plain, b.plain, a.matrix.multiply(b.matrix, precision)),
          SHARES.get(precision));

      // Small whole numbers are exact in every precision.
      a = twin(Precision.F32, side(), side());
      b = twin(Precision.F32, a.plain.columns, side());
      Twin c = twin(Precision.F32, a.plain.rows, b.plain.columns);
      c.matrix.gemm(2, a.matrix, b.matrix, 3, precision);
      assertArrayEquals(
          c.plain.gemm(2, a.plain, b.plain, 3).toArray(), c.matrix.toDoubleArray(), 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aContextsChoiceHoldsForFloatProductsAlone(ProductPrecision precision) {
    try (ComputeContext own = ComputeContext.builder().productPrecision(precision).build()) {
      Plain a = gaussian(256, 256);
      ResidentMatrix floats = Twin.resident(own, Precision.F32, a);
      double error = error(a, a, floats.multiply(floats));
      assertEquals(0, error, SHARES.get(precision));
      boolean rounds =
          floats.isOnDevice()
              && dev.firesteel.cuda.Gpu.of(own).device().computeCapabilityMajor() >= 8;
      assertEquals(
          rounds && precision != ProductPrecision.FULL,
          error > SHARES.get(precision) / 100 && error > 0x1p-18);
      assertEquals(0, error(a, a, floats.multiply(floats, ProductPrecision.FULL)), 0x1p-18);
      ResidentMatrix doubles = floats.copy(Precision.F64);
      assertEquals(0, error(a, a, doubles.multiply(doubles)), 1e-14);
      Svd svd = floats.svd(4);
      assertEquals(0, svd.u().gram().subtract(own.identity(4, Precision.F32)).normMax(), 1e-5);

      Twin stack = new Twin(own, Precision.F32, random, Plain.whole(random, 3 * 33, 9));
      Twin shared = new Twin(own, Precision.F32, random, Plain.whole(random, 9, 12));
      ResidentMatrix out = own.zeros(3 * 33, 12, Precision.F32);
      out.gemmStridedBatched(3, Transpose.NO, Transpose.NO, 1, stack.matrix, shared.matrix, 0);
      assertArrayEquals(stack.plain.multiply(shared.plain).toArray(), out.toDoubleArray(), 0);
    }
  }

  @Test
  void doublesAreRefusedAndTheSettingIsReadInAnyCase() {
    assertRefused("the matrices are f64", () -> row(1).multiply(row(1), ProductPrecision.TF32));
    Checks.withProperty("firesteel.productPrecision", " Bf16 ", ComputeContext.builder()::build)
        .close();
    assertRefused(
        "firesteel.productPrecision is \"half\", but must be full, tf32 or bf16",
        () ->
            Checks.withProperty(
                "firesteel.productPrecision", "half", ComputeContext.builder()::build));
  }
}
