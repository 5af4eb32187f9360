//! One pass over rows: what a solver asks, and what a back end answers.
//!
//! Both are flat arrays of `f64`, because Spark carries them between JVMs.

mod clusters;
mod draw;
mod gradient;
mod leading;
mod message;
mod question;
mod scatter;

pub use clusters::{Centres, Clustering, Doubt, ModelParts, Nearest};
pub use draw::{Draw, Generator};
pub use gradient::{Loss, Point, Shape};
pub use leading::Leading;
pub use question::{List, Question, RowId, Sums, centred_features};
pub use scatter::{Scatter, triangle};

/// Adds sums to a total of the same length.
pub fn add(sums: &[f64], total: &mut [f64]) {
    total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
}

/// Adds a multiple of some terms to a total of the same length.
#[inline(always)]
pub fn add_scaled(factor: f64, terms: &[f64], total: &mut [f64]) {
    total.iter_mut().zip(terms).for_each(|(total, term)| *total += factor * term);
}

/// In eight independent sums, which the compiler keeps in vector registers.
#[inline(always)]
pub(crate) fn sum_pairs(x: &[f64], y: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<8>(), y.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (x, y) in x.iter().zip(y) {
        sums = std::array::from_fn(|lane| sums[lane] + term(x[lane], y[lane]));
    }
    sums.into_iter().chain(x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y))).sum()
}

/// The dot product.
#[inline(always)]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    sum_pairs(x, y, |x, y| x * y)
}

/// From the differences, so with no cancellation.
#[inline(always)]
pub fn squared_distance(x: &[f64], y: &[f64]) -> f64 {
    sum_pairs(x, y, |x, y| (x - y) * (x - y))
}

/// What the terms of a sum with this bound may be multiplied by and still be summed in 64-bit
/// integers, where their order does not matter. It leaves room for rounding, and is a power of 2,
/// so that whole numbers stay exact.
fn fixed_scale(bound: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    let scale = ((1u64 << 61) as f64 / bound).min(f64::MAX);
    if bound > 0.0 { f64::from_bits(scale.to_bits() & EXPONENT) } else { 0.0 }
}
