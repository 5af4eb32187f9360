//! The squared loss as a quadratic, which needs no further pass.

use firesteel_core::Result;
use firesteel_core::pass::{add, add_scaled, dot};

use super::Space;
use crate::Algebra;
use crate::covariance::Covariance;
use crate::penalty::Feature;
use crate::vector::difference;

/// A feature with no more than this share of its variance to itself may be a sum of earlier ones.
const LEAST_OWN_SHARE: f64 = 1e-13;
/// Rounding alone does not let such a feature lower the loss by this share.
const LEAST_GAIN: f64 = 1e-9;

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
        let label_off_centre =
            if settings.fit_intercept { 0.0 } else { summary.labels.means[0] / label_scale };
        let with_label = |(product, feature): (&f64, &Feature)| {
            product * feature.scale / label_scale + feature.off_centre * label_off_centre
        };
        let b = covariance.with_label.iter().zip(features).map(with_label).collect();
        let a = covariance.scaled(features);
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

    /// The optimum under an L2 penalty, unless the equations are singular; and the
    /// [inverse diagonal](super::Fit::inverse_diagonal).
    pub(super) fn solve(
        &mut self,
        space: &Space<'_>,
        algebra: &dyn Algebra,
    ) -> Result<(Option<Vec<f64>>, Vec<f64>)> {
        let width = self.b.len();
        let plain: Vec<_> = self.a.iter().step_by(width + 1).copied().collect();
        // A constant feature's row is all zeros, and so is its solution.
        let penalty =
            |j: usize| if space.features[j].scale == 0.0 { 1.0 } else { space.features[j].l2 };
        self.set_diagonal(|j| plain[j] + penalty(j));
        let mut inverse =
            algebra.inverse_factor(width, &mut self.a)?.filter(|it| self.is_regular(it));
        let position = inverse.as_ref().map(|inverse| {
            let mut position = apply(inverse, &self.b);
            // An explicit inverse loses more digits than a solve. One refinement wins them back.
            let shortfall = difference(&self.b, &symmetric_product(&self.a, &position));
            add(&apply(inverse, &shortfall), &mut position);
            position
        });
        if inverse.is_none() {
            // The dependent features then get huge errors, and the others their own.
            self.set_diagonal(|j| plain[j] * (1.0 + 10.0 * LEAST_OWN_SHARE) + penalty(j));
            inverse = algebra.inverse_factor(width, &mut self.a)?;
        }
        self.set_diagonal(|j| plain[j]);
        Ok((position, inverse.map(|it| inverse_diagonal(space, &it)).unwrap_or_default()))
    }

    fn set_diagonal(&mut self, value: impl Fn(usize) -> f64) {
        let diagonal = self.a.iter_mut().step_by(self.b.len() + 1);
        diagonal.enumerate().for_each(|(feature, element)| *element = value(feature));
    }

    /// Whether each feature has some variance to itself, or else lowers the loss by what it has.
    fn is_regular(&self, inverse: &[f64]) -> bool {
        rows(inverse, self.b.len()).zip(rows(&self.a, self.b.len())).all(|(row, equation)| {
            let last = row.len() - 1;
            row[last] * row[last] * equation[last] * LEAST_OWN_SHARE < 1.0
                || dot(row, &self.b[..=last]).powi(2) > LEAST_GAIN * self.c
        })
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
