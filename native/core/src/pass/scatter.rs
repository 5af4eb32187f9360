//! The products of all pairs of features, from which come a covariance and the normal equations.

use super::fixed_scale;

/// The elements in the first rows of a packed lower triangle.
pub fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

/// Sums over z, a row less the origin, and t, its label less the label's origin.
#[derive(Clone, Copy)]
pub struct Scatter<'a> {
    /// A sparse row costs as if it stored every feature whose origin is not 0.
    pub origin: &'a [f64],
    /// That of the labels.
    pub label_origin: f64,
    /// The root of the weighted sum of squares, over all rows, of each part of z, of 1 and of t.
    pub norms: &'a [f64],
}

impl Scatter<'_> {
    /// The length of the weighted sums: the lower triangle of z zᵀ, row by row, then z, then z t.
    pub fn sums(width: usize) -> usize {
        triangle(width) + 2 * width
    }

    /// The label's origin, then a scale for each norm. Two of those make a product's.
    pub(super) fn model(&self) -> Vec<f64> {
        let scales = self.norms.iter().map(|norm| fixed_scale(norm * (1u64 << 31) as f64));
        [self.label_origin].into_iter().chain(scales).collect()
    }
}
