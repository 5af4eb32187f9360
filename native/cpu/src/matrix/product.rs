//! Dense products of resident matrices, through the same code as those of arrays.

use std::ops::Range;

use firesteel_core::operation::{Map, Multiply, Triangle, View};
use firesteel_core::{Element, Finish, Operand, Precision, Product, Result, Strided};

use super::buffer::Buffer;
use super::{map, typed};
use crate::WorkerPool;

/// A square on the diagonal is computed whole from this side down, and half of it thrown away.
const DIAGONAL_SIDE: usize = 256;

/// Computes products, in whatever scratch memory it has.
pub trait Multiplier {
    /// Computes a product that has at least one term.
    fn multiply<T: Element>(&self, product: &Product<'_, T>) -> Result<()>;
}

pub(super) fn multiply(
    multiplier: &impl Multiplier,
    product: Multiply,
    buffers: &[Buffer<'_>],
) -> Result<()> {
    fn multiply_as<T: Element>(
        run: &dyn Fn(&Product<'_, T>) -> Result<()>,
        Multiply { alpha, a, b, beta, c }: Multiply,
        buffers: &[Buffer<'_>],
    ) -> Result<()> {
        let arrays = [a, b, c].map(|view| buffers[view.buffer].array::<T>());
        let (a, b) = (Operand::new("a", &arrays[0], a.at)?, Operand::new("b", &arrays[1], b.at)?);
        let (finish, c) =
            (Finish::from_beta(T::from_f64(beta)), Operand::new("c", &arrays[2], c.at)?);
        run(&Product::new(T::from_f64(alpha), a, b, finish, c)?)
    }
    typed!(product.c.precision, multiply_as(&|one| multiplier.multiply(one), product, buffers))
}

/// Halves the triangle into two smaller ones and a rectangle, which is a plain product.
pub(super) fn syrk(
    workers: &WorkerPool,
    multiplier: &impl Multiplier,
    product: Multiply,
    triangle: Triangle,
    buffers: &[Buffer<'_>],
) -> Result<()> {
    let Multiply { a, b, beta, c, .. } = product;
    let (side, terms) = (c.at.rows, 0..a.at.cols);
    if side > DIAGONAL_SIDE {
        let slice = |view: View, rows: &Range<usize>, cols: &Range<usize>| View {
            at: view.at.slice(&(0..1), rows, cols),
            ..view
        };
        let part = |rows, cols| Multiply {
            a: slice(a, rows, &terms),
            b: slice(b, &terms, cols),
            c: slice(c, rows, cols),
            ..product
        };
        let (first, second) = (&(0..side / 2), &(side / 2..side));
        syrk(workers, multiplier, part(first, first), triangle, buffers)?;
        syrk(workers, multiplier, part(second, second), triangle, buffers)?;
        let (rows, cols) =
            if triangle == Triangle::Lower { (second, first) } else { (first, second) };
        return multiply(multiplier, part(rows, cols), buffers);
    }

    let mut sums = vec![0.0f64; side * side];
    let square = View { buffer: buffers.len(), at: Strided::row_major(0, side, side, side), ..c };
    let buffers = [buffers, &[Buffer::writing(&mut sums)]].concat();
    multiply(multiplier, Multiply { beta: 0.0, c: square, ..product }, &buffers)?;
    map::map(workers, Map::blend(square, beta, c, Some(triangle)), &buffers);
    Ok(())
}
