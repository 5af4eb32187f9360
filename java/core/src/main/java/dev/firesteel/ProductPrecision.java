package dev.firesteel;

/**
 * To how many digits a product of F32 matrices may round its factors. The matrices and the sums
 * stay F32. The CPU, and a GPU older than compute capability 8.0, always keep every digit.
 *
 * <p>An element's added error is at most a share of the sum of its terms' magnitudes. Where their
 * signs are mixed, it is typically a quarter of that share of the element's own size.
 */
public enum ProductPrecision {
  /** All 24 bits are kept. */
  FULL,
  /** The tensor cores keep 11 bits, and the share is 2<sup>-9</sup>, or 0.002. */
  TF32,
  /** The tensor cores keep 8 bits, and the share is 2<sup>-7</sup>, or 0.008. */
  BF16
}
