//! What a pass over the rows says of a linear model's errors.

use firesteel_core::arithmetic::dot;
use firesteel_core::{Loss, Moment, Result, require};
use serde::Serialize;

use super::Space;
use crate::linear::frame::Frame;
use crate::vector::difference;
use crate::{Passes, Summary};

/// Integer sums have the digits of doubles while the errors are at least this share of their bound.
const LOOSE: f64 = 1.0 / 64.0;

/// Weighted means over the rows, defined as in MLlib's `RegressionMetrics`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Errors {
    mean_squared: f64,
    mean_absolute: f64,
    explained_variance: f64,
    r2: f64,
}

/// Measures a model, given as its coefficients and then its intercept, in two passes.
pub(crate) fn errors(
    summary: &Summary,
    model: &[f64],
    has_intercept: bool,
    passes: &mut dyn Passes,
) -> Result<Errors> {
    let (width, weight) = (summary.width, summary.moments.weight);
    require!(model.len() == width + 1, "a model of {width} features has {} numbers", model.len());
    let (coefficients, frame) = (&model[..width], Frame::new(summary, true)?);
    let Moment { mean: label_mean, squares: label_squares, .. } = summary.labels.features[0];
    let excess = model[width] + dot(coefficients, &summary.moments.means()) - label_mean;
    let norm = residual_norm(summary, &frame, coefficients, excess);
    let mut means = |loss| frame.means(passes, loss, [coefficients, &[excess]], norm);
    let (squared, absolute) = (
        means(Loss::Squared { label_origin: label_mean })?,
        means(Loss::Absolute { label_origin: label_mean })?,
    );

    let mean_squared = 2.0 * squared.loss;
    // With p and y the prediction and the label less the labels' mean, p² = y² + 2 p (p - y) -
    // (p - y)², and the gradient holds the sums of the middle term.
    let along = dot(coefficients, &squared.coefficients) + excess * squared.intercepts[0];
    let total = match summary.unbiased_weight {
        _ if !has_intercept => label_squares + weight * label_mean * label_mean,
        divisor if divisor > 0.0 => label_squares / divisor * (weight - 1.0),
        _ => 0.0,
    };
    Ok(Errors {
        mean_squared,
        mean_absolute: absolute.loss,
        explained_variance: (label_squares / weight + 2.0 * along - mean_squared).max(0.0),
        r2: 1.0 - mean_squared * weight / total,
    })
}

/// A bound on the root of the weighted sum of squared errors. `excess` is the prediction at the
/// centre, less the labels' mean.
fn residual_norm(summary: &Summary, frame: &Frame, coefficients: &[f64], excess: f64) -> f64 {
    let at_origin = frame.intercepts(coefficients, &[excess])[0];
    let by_features = coefficients.iter().zip(&frame.norms).map(|(x, norm)| x.abs() * norm);
    summary.labels.norm_about(0, summary.labels.features[0].mean)
        + at_origin.abs() * summary.moments.weight.sqrt()
        + by_features.sum::<f64>()
}

/// The mean loss and its gradient in the solver's variables, from the rows.
pub(super) struct Residuals<'a> {
    space: &'a Space<'a>,
    frame: Frame,
    /// The last coefficients, and the norm of their errors.
    last: Option<(Vec<f64>, f64)>,
}

impl<'a> Residuals<'a> {
    pub(super) fn new(space: &'a Space<'a>) -> Result<Self> {
        let frame = Frame::new(space.summary, space.settings.fit_intercept)?;
        Ok(Self { space, frame, last: None })
    }

    pub(super) fn loss(
        &mut self,
        passes: &mut dyn Passes,
        position: &[f64],
    ) -> Result<super::Loss> {
        self.within(passes, position, self.bound(position))
    }

    /// The same, with a gradient that is precise beside the errors, however small they are. That
    /// may take a second pass, because a device's integer sums are only as fine as their bound.
    pub(super) fn precise_loss(
        &mut self,
        passes: &mut dyn Passes,
        position: &[f64],
    ) -> Result<super::Loss> {
        let bound = self.bound(position);
        let loss = self.within(passes, position, bound)?;
        match self.last {
            Some((_, norm)) if self.space.summary.has_sparse_rows() && norm < LOOSE * bound => {
                self.within(passes, position, norm)
            }
            _ => Ok(loss),
        }
    }

    /// The prediction at the centre, less the labels' mean as a double.
    fn excess(&self) -> f64 {
        let Moment { mean, remainder, .. } = self.space.summary.labels.features[0];
        if self.space.settings.fit_intercept { remainder } else { -mean }
    }

    /// One on the norm of the errors. Near the last position it is tight.
    fn bound(&self, position: &[f64]) -> f64 {
        let (summary, frame) = (self.space.summary, &self.frame);
        let (coefficients, root) =
            (self.space.coefficients_at(position), summary.moments.weight.sqrt());
        let loose = residual_norm(summary, frame, &coefficients, self.excess());
        let Some((last, last_norm)) = &self.last else { return loose };
        let change = difference(&coefficients, last);
        let by_features = change.iter().zip(&frame.norms).map(|(x, norm)| x.abs() * norm);
        let by_intercept = frame.intercepts(&change, &[0.0])[0].abs() * root;
        let rounding = 1e-10 * (loose + self.excess().abs() * root);
        loose.min(last_norm + by_features.sum::<f64>() + by_intercept + rounding)
    }

    fn within(
        &mut self,
        passes: &mut dyn Passes,
        position: &[f64],
        bound: f64,
    ) -> Result<super::Loss> {
        let Space { summary, features, label_scale, .. } = self.space;
        let (coefficients, loss) = (
            self.space.coefficients_at(position),
            Loss::Squared { label_origin: summary.labels.features[0].mean },
        );
        let sums = self.frame.means(passes, loss, [&coefficients, &[self.excess()]], bound)?;
        let value = sums.loss;
        self.last = Some((coefficients, (2.0 * value).sqrt() * summary.moments.weight.sqrt()));
        let slopes =
            sums.coefficients.iter().zip(features).map(|(sum, it)| sum * it.scale / label_scale);
        Ok((value / label_scale / label_scale, slopes.collect()))
    }
}
