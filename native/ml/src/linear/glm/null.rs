//! The null model, which has no coefficients.

use firesteel_core::Result;

use super::Model;
use super::rows::{Deviance, Rows};

/// The search ends once a step would gain less than this share of the deviance.
const LEAST_GAIN: f64 = 1e-14;
const MOST_PASSES: usize = 60;

/// The best model that predicts from the offsets and perhaps an intercept.
pub(super) struct Null {
    pub(super) model: Model,
    pub(super) deviance: f64,
    /// Whether the best intercept was found. If not, the deviance is only an upper bound.
    pub(super) is_best: bool,
}

impl Null {
    /// Offsets leave the intercept no closed form. The secant method then finds it, from the mean
    /// of the first step's labels if there is one, with passes that are far cheaper than a step's.
    pub(super) fn of(rows: &mut Rows<'_>, has_intercept: bool, guess: Option<f64>) -> Result<Self> {
        let (summary, plain) = (rows.summary, rows.mean_predictor());
        let mut curvature = 2.0 * summary.moments.weight * rows.mean_factor();
        let mut model = Model { coefficients: vec![0.0; summary.width], at_origin: 0.0 };
        let mut measure = |intercept: f64| -> Result<(f64, Deviance)> {
            model.at_origin = intercept;
            Ok((intercept, rows.deviance(&model)?))
        };
        let (mut intercept, mut best) = measure(if has_intercept { plain } else { 0.0 })?;
        let mut is_best = !(has_intercept && summary.has_offsets);
        if !is_best {
            let other = guess.map(&mut measure).transpose()?;
            let is_better = |it: &(f64, Deviance)| it.1.value < best.value || best.value.is_nan();
            (intercept, best) = other.filter(is_better).unwrap_or((intercept, best));
            for _ in 0..MOST_PASSES {
                let step = -best.slope / curvature;
                is_best = -step * best.slope <= LEAST_GAIN * best.value.abs()
                    || intercept + step == intercept;
                if is_best || !step.is_finite() {
                    break;
                }
                let (next, there) = measure(intercept + step)?;
                let secant = (there.slope - best.slope) / step;
                if there.value < best.value {
                    (intercept, best) = (next, there);
                    curvature = if secant > 0.0 { secant } else { curvature / 2.0 };
                } else {
                    curvature *= 4.0;
                }
            }
        }
        model.at_origin = intercept;
        Ok(Self { model, deviance: best.value, is_best })
    }
}
