//! The squared loss as a quadratic, which needs no further pass.

use firesteel_core::Result;
use firesteel_core::pass::{add, add_scaled, dot};

use super::Space;
use crate::Algebra;
use crate::covariance::Covariance;
use crate::vector::difference;

/// A feature with no more than this share of its variance to itself is a sum of earlier ones.
const LEAST_OWN_SHARE: f64 = 1e-13;

/// The mean loss at v is vᵀ A v / 2 - b·v + c.
pub(super) struct Equations {
    /// Only the lower triangle is filled.
    a: Vec<f64>,
    b: Vec<f64>,
    c: f64,
}

impl Equations {
    pub(super) fn new(space: &Space<'_>, covariance: Covariance) -> Self {
        let Space { summary, features, label_scale, settings } = space;
        let Covariance { matrix: mut a, with_label: mut b } = covariance;
        let label_off_centre =
            if settings.fit_intercept { 0.0 } else { summary.labels.means[0] / label_scale };
        for (index, (row, feature)) in a.chunks_exact_mut(b.len()).zip(features).enumerate() {
            for (element, other) in row[..=index].iter_mut().zip(features) {
                *element *= feature.scale;
                *element = *element * other.scale + feature.off_centre * other.off_centre;
            }
            b[index] =
                b[index] * feature.scale / label_scale + feature.off_centre * label_off_centre;
        }
        let variance =
            summary.labels.squares[0] / summary.moments.weight / label_scale / label_scale;
        Self { a, b, c: (variance + label_off_centre * label_off_centre) / 2.0 }
    }

    /// The value and the gradient.
    pub(super) fn loss(&self, position: &[f64]) -> (f64, Vec<f64>) {
        let product = symmetric_product(&self.a, position);
        let value = dot(&product, position) / 2.0 - dot(&self.b, position) + self.c;
        (value.max(0.0), difference(&product, &self.b))
    }

    /// The optimum under an L2 penalty, and the [inverse diagonal](super::Fit::inverse_diagonal).
    /// `None` if the equations are singular.
    pub(super) fn solve(
        &mut self,
        space: &Space<'_>,
        algebra: &dyn Algebra,
    ) -> Result<Option<[Vec<f64>; 2]>> {
        let (width, features) = (self.b.len(), &space.features);
        let plain: Vec<_> = self.a.iter().step_by(width + 1).copied().collect();
        for (element, feature) in self.a.iter_mut().step_by(width + 1).zip(features) {
            // A constant feature's row is all zeros, and so is its solution.
            *element += if feature.scale == 0.0 { 1.0 } else { feature.l2 };
        }
        let inverse = algebra.inverse_factor(width, &mut self.a)?;
        let is_regular = |inverse: &Vec<f64>| {
            let mut diagonals = inverse.iter().zip(&self.a).step_by(width + 1);
            diagonals.all(|(inverse, element)| inverse * inverse * element * LEAST_OWN_SHARE < 1.0)
        };
        let solved = inverse.filter(is_regular).map(|inverse| {
            let mut position = apply(&inverse, &self.b);
            // An explicit inverse loses more digits than a solve. One refinement wins them back.
            let shortfall = difference(&self.b, &symmetric_product(&self.a, &position));
            add(&apply(&inverse, &shortfall), &mut position);
            [position, inverse_diagonal(space, &inverse)]
        });
        self.a.iter_mut().step_by(width + 1).zip(plain).for_each(|(element, it)| *element = it);
        Ok(solved)
    }
}

/// Each row of a lower triangle, up to the diagonal.
fn rows(matrix: &[f64], width: usize) -> impl Iterator<Item = &[f64]> {
    matrix.chunks_exact(width).enumerate().map(|(index, row)| &row[..=index])
}

fn symmetric_product(lower: &[f64], x: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; x.len()];
    for (index, row) in rows(lower, x.len()).enumerate() {
        product[index] = dot(row, &x[..=index]);
        add_scaled(x[index], &row[..index], &mut product);
    }
    product
}

/// Multiplies by A⁻¹, which is the inverse factor's transpose times itself.
fn apply(inverse: &[f64], x: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; x.len()];
    for row in rows(inverse, x.len()) {
        add_scaled(dot(row, &x[..row.len()]), row, &mut product);
    }
    product
}

/// In the features' own units. The rows say nothing of a constant feature's coefficient.
fn inverse_diagonal(space: &Space<'_>, inverse: &[f64]) -> Vec<f64> {
    let (features, moments) = (&space.features, &space.summary.moments);
    let mut diagonal = vec![0.0; features.len()];
    for row in rows(inverse, features.len()) {
        diagonal.iter_mut().zip(row).for_each(|(sum, element)| *sum += element * element);
    }
    for (element, feature) in diagonal.iter_mut().zip(features) {
        let scale = if feature.scale == 0.0 { f64::INFINITY } else { feature.scale };
        *element *= scale * scale / moments.weight;
    }
    if space.settings.fit_intercept {
        let means: Vec<_> =
            moments.means.iter().zip(features).map(|(x, it)| x * it.scale).collect();
        diagonal.push((1.0 + dot(&means, &apply(inverse, &means))) / moments.weight);
    }
    diagonal
}
