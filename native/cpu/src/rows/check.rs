//! Finds values and columns that no row may have.

use firesteel_core::Element;

use crate::simd::vectorized;

/// The position of the first value that is NaN, or larger in magnitude than `largest`.
pub fn first_beyond<T: Element>(values: &[T], largest: f64) -> Option<usize> {
    first_without(values, |value| value.to_f64().abs() <= largest)
}

/// The position of the first column that a row of this width lacks.
pub fn first_outside(columns: &[u32], width: usize) -> Option<usize> {
    let width = u32::try_from(width).unwrap_or(u32::MAX);
    first_without(columns, |&column| column < width)
}

#[inline(always)]
fn first_without<T>(all: &[T], is_good: impl Fn(&T) -> bool + Copy) -> Option<usize> {
    // A loop that cannot stop early is vectorized.
    let all_are = vectorized!(all.iter().fold(true, |so_far, one| so_far & is_good(one)));
    if all_are { None } else { all.iter().position(|one| !is_good(one)) }
}
