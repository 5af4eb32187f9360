//! Symmetric matrices, and Cholesky's factorization of a small one on the calling thread.
//!
//! `Algebra` may load cuSOLVER, which takes longer than a whole iterative fit.

use firesteel_core::arithmetic::{add_scaled, dot};

/// A lower triangle, row-major.
pub(crate) struct Cholesky {
    pub(crate) order: usize,
    factor: Vec<f64>,
}

impl Cholesky {
    /// Reads the lower triangle. `pivot` may change the variance of each feature that those before
    /// it leave unexplained. `None` if that is not positive.
    pub(crate) fn of(
        mut factor: Vec<f64>,
        order: usize,
        mut pivot: impl FnMut(f64) -> Option<f64>,
    ) -> Option<Self> {
        for index in 0..order {
            let (above, row) = factor.split_at_mut(index * order);
            for (column, earlier) in above.chunks_exact(order).enumerate() {
                row[column] =
                    (row[column] - dot(&row[..column], &earlier[..column])) / earlier[column];
            }
            row[index] = pivot(row[index] - dot(&row[..index], &row[..index]))?.sqrt();
            if !row[index].is_normal() {
                return None;
            }
        }
        Some(Self { order, factor })
    }

    /// Multiplies by the matrix's inverse.
    pub(crate) fn solve(&self, x: &mut [f64]) {
        let rows = || self.factor.chunks_exact(self.order).enumerate();
        for (index, row) in rows() {
            x[index] = (x[index] - dot(&row[..index], &x[..index])) / row[index];
        }
        for (index, row) in rows().rev() {
            x[index] /= row[index];
            add_scaled(-x[index], &row[..index], &mut x[..index]);
        }
    }

    /// The inverse of the factor.
    pub(crate) fn inverse(&self) -> Vec<f64> {
        let mut inverse = vec![0.0; self.factor.len()];
        for (index, factor) in self.factor.chunks_exact(self.order).enumerate() {
            let (above, row) = inverse.split_at_mut(index * self.order);
            row[index] = factor[index].recip();
            for (column, earlier) in above.chunks_exact(self.order).enumerate() {
                add_scaled(-factor[column] / factor[index], &earlier[..=column], row);
            }
        }
        inverse
    }
}

/// The inverse of a symmetric matrix, held as the inverse of its Cholesky factor.
pub(crate) struct InverseFactor {
    values: Vec<f64>,
    order: usize,
}

impl InverseFactor {
    /// The values are a row-major lower triangle.
    pub(crate) fn new(values: Vec<f64>, order: usize) -> Self {
        Self { values, order }
    }

    /// Each row of the factor's inverse, up to the diagonal.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &[f64]> {
        lower_rows(&self.values, self.order)
    }

    /// Multiplies a vector by the matrix's inverse.
    pub(crate) fn apply(&self, x: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; x.len()];
        for row in self.rows() {
            add_scaled(dot(row, &x[..row.len()]), row, &mut product);
        }
        product
    }

    /// The diagonal of the matrix's inverse.
    pub(crate) fn diagonal(&self) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.order];
        for row in self.rows() {
            diagonal.iter_mut().zip(row).for_each(|(sum, element)| *sum += element * element);
        }
        diagonal
    }
}

/// Each row of a square matrix, up to the diagonal.
pub(crate) fn lower_rows(matrix: &[f64], order: usize) -> impl Iterator<Item = &[f64]> {
    matrix.chunks_exact(order).enumerate().map(|(index, row)| &row[..=index])
}

/// Multiplies a vector by the symmetric matrix that has this lower triangle.
pub(crate) fn symmetric_product(lower: &[f64], x: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; x.len()];
    for (index, row) in lower_rows(lower, x.len()).enumerate() {
        product[index] = dot(row, &x[..=index]);
        add_scaled(x[index], &row[..index], &mut product);
    }
    product
}
