//! Runs [`Operation`]s on the CPU.

mod arrays;
mod buffer;
mod factor;
mod map;
mod product;
mod random;
mod reduce;
mod sparse;
mod tiles;

use firesteel_core::operation::{Operation, Outcome};
use firesteel_core::{Precision, Result};

pub use self::arrays::{copy_in, copy_out, with_pinned};
pub use self::buffer::Buffer;
pub use self::product::Multiplier;
use crate::Crew;

/// Calls a generic function with the element type of a precision.
macro_rules! typed {
    ($precision:expr, $($function:ident)::+($($argument:expr),*)) => {
        match $precision {
            Precision::Single => $($function)::+::<f32>($($argument),*),
            Precision::Double => $($function)::+::<f64>($($argument),*),
        }
    };
}
use typed;

/// Runs an operation to its end.
pub fn run(
    crew: &Crew,
    multiplier: &impl Multiplier,
    operation: &Operation,
    buffers: &[Buffer<'_>],
    scratch: &mut [u8],
) -> Result<Outcome> {
    match *operation {
        Operation::Map(map) => map::map(crew, map, buffers),
        Operation::Reduce(reduce) => reduce::reduce(crew, reduce, buffers),
        Operation::Softmax { x, out } => map::softmax(crew, x, out, buffers),
        Operation::Random { seed, distribution, out } => {
            random::fill(crew, seed, distribution, out, buffers);
        }
        Operation::Multiply(product) => product::multiply(multiplier, product, buffers)?,
        Operation::MultiplyEach(ref products) => {
            products.iter().try_for_each(|&one| product::multiply(multiplier, one, buffers))?;
        }
        Operation::Syrk(product, triangle) => {
            product::syrk(crew, multiplier, product, triangle, buffers)?;
        }
        Operation::SolveTriangular { a, triangle, b } => {
            typed!(a.precision, factor::solve_triangular(crew, a, triangle, b, buffers));
        }
        Operation::Cholesky { a, status } => {
            return Ok(typed!(a.precision, factor::cholesky(a, status, buffers, scratch)));
        }
        Operation::Eigen { a, values, status } => {
            return Ok(typed!(a.precision, factor::eigen(a, values, status, buffers, scratch)));
        }
        Operation::SparseMultiply { alpha, a, is_transposed, b, beta, c } => {
            typed!(
                c.precision,
                sparse::multiply(crew, alpha, a, is_transposed, b, beta, c, buffers)
            );
        }
        Operation::Expand(block, out) => {
            typed!(out.precision, sparse::expand(crew, block, out, buffers));
        }
        Operation::Compress(x, block) => {
            typed!(x.precision, sparse::compress(crew, x, block, buffers));
        }
    }
    Ok(Outcome::Taken)
}
