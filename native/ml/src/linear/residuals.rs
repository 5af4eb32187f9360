//! What a pass over the rows says of a linear model's errors.

use firesteel_core::pass::{Loss, Point, Shape, Sums, dot};
use firesteel_core::{Result, require};

use super::Space;
use crate::{Passes, Summary};

/// Weighted means over the rows, defined as in MLlib's `RegressionMetrics`.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct Errors {
    pub mean_squared: f64,
    pub mean_absolute: f64,
    pub explained_variance: f64,
    pub r2: f64,
}

/// Measures a model, given as its coefficients and then its intercept, in two passes.
pub fn errors(
    summary: &Summary,
    model: &[f64],
    has_intercept: bool,
    passes: &mut dyn Passes,
) -> Result<Errors> {
    let (width, weight) = (summary.width, summary.moments.weight);
    require!(model.len() == width + 1, "a model of {width} features has {} numbers", model.len());
    let (coefficients, centre) = (&model[..width], &summary.moments.means);
    let (label_mean, label_squares) = (summary.labels.means[0], summary.labels.squares[0]);
    let at_centre = model[width] + dot(coefficients, centre);
    let mut means = |loss| mean_sums(summary, passes, loss, coefficients, at_centre, centre);
    let (squared, absolute) = (means(Loss::Squared)?, means(Loss::Absolute)?);

    let mean_squared = 2.0 * squared[width + 1];
    // With p and y the prediction and the label less the labels' mean, p² = y² + 2 p (p - y) -
    // (p - y)², and the gradient holds the sums of the middle term.
    let along = dot(coefficients, &squared[..width]) + (at_centre - label_mean) * squared[width];
    let total = match summary.unbiased_weight()? {
        _ if !has_intercept => label_squares + weight * label_mean * label_mean,
        divisor if divisor > 0.0 => label_squares / divisor * (weight - 1.0),
        _ => 0.0,
    };
    Ok(Errors {
        mean_squared,
        mean_absolute: absolute[width + 1],
        explained_variance: (label_squares / weight + 2.0 * along - mean_squared).max(0.0),
        r2: 1.0 - mean_squared * weight / total,
    })
}

/// The mean loss and its gradient, in the solver's variables.
pub(super) fn loss(
    space: &Space<'_>,
    passes: &mut dyn Passes,
    position: &[f64],
) -> Result<(f64, Vec<f64>)> {
    let Space { summary, settings, features, label_scale } = space;
    let centre = settings.centre(&summary.moments.means);
    let at_centre = settings.centre(&summary.labels.means)[0];
    let coefficients = space.coefficients_at(position);
    let sums = mean_sums(summary, passes, Loss::Squared, &coefficients, at_centre, &centre)?;
    let slopes = sums.iter().zip(features).map(|(sum, feature)| sum * feature.scale / label_scale);
    Ok((sums[features.len() + 1] / label_scale / label_scale, slopes.collect()))
}

/// A pass's sums over the total weight.
fn mean_sums(
    summary: &Summary,
    passes: &mut dyn Passes,
    loss: Loss,
    coefficients: &[f64],
    at_centre: f64,
    centre: &[f64],
) -> Result<Vec<f64>> {
    // By Cauchy and Schwarz, a feature's norm times the errors' bounds its gradient's terms.
    let spreads = summary.norms_about(centre)?;
    let by_features: f64 = coefficients.iter().zip(spreads).map(|(x, norm)| x.abs() * norm).sum();
    let error_norm = summary.labels.norm_about(0, at_centre) + by_features;
    let mut bounds = summary.norms_about(&vec![0.0; centre.len()])?;
    bounds.iter_mut().for_each(|bound| *bound *= error_norm);

    let (shape, intercepts) = (Shape { width: centre.len(), sets: 1 }, &[at_centre]);
    let point = Point { shape, loss, coefficients, intercepts, centre, bounds: &bounds };
    let mut sums = passes.sum(Sums::Gradient(point))?;
    sums.iter_mut().for_each(|sum| *sum /= summary.moments.weight);
    Ok(sums)
}
