/**
 * The layers of neural networks, forward and backward, on {@link dev.firesteel.ResidentMatrix}.
 *
 * <p>A batch has one example in each row. An image's row goes channel by channel, and within a
 * channel row by row: NCHW. A layer is only a shape, so it is immutable, holds no weights, and
 * serves any context, batch size and precision. Each call returns a new matrix, which the caller
 * should close.
 */
package dev.firesteel.nn;
