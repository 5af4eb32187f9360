/**
 * Takes the large BLAS and LAPACK calls that programs make through {@code dev.ludovic.netlib}.
 * Nothing here needs Spark. The build generates {@code ProvidedBLAS} and {@code ProvidedLAPACK},
 * which pass every other call straight on.
 */
package dev.firesteel.internal.netlib;
