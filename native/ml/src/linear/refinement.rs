//! Wins back the digits that a covariance loses, by conjugate gradients over the rows.
//!
//! Forming the covariance squares the condition number. A pass over the rows does not, so it can
//! measure the slope and the curvature along a direction that the covariance cannot tell from flat.

use firesteel_core::Result;
use firesteel_core::pass::{add_scaled, dot};

use super::Space;
use super::normal::Inverse;
use super::residuals::Residuals;
use crate::Passes;
use crate::quasi_newton::{Outcome, USUAL_TOLERANCE};
use crate::vector::{difference, length};

/// Each round takes two passes, and finds about one direction that the covariance has wrong.
const MOST_ROUNDS: usize = 40;
/// The error of a pass's gradient, as a share of the residuals' size. No smaller slope is followed,
/// so features that depend on each other exactly keep the coefficients that they came with.
const SUM_ROUNDING: f64 = 256.0 * f64::EPSILON;
/// A curvature is measured this many times further out than the position, where even a very flat
/// direction's residuals dwarf the labels.
const REACH: f64 = 1e12;
/// After a relative move this small there is nothing left to find.
const LEAST_MOVE: f64 = 1e-11;

/// One of the conjugate directions.
struct Direction {
    vector: Vec<f64>,
    /// The Hessian times the vector.
    bend: Vec<f64>,
    curvature: f64,
}

impl Direction {
    /// Moves to the lowest point along the direction.
    fn descend(&self, position: &mut [f64], gradient: &mut [f64]) {
        let step = -dot(gradient, &self.vector) / self.curvature;
        add_scaled(step, &self.vector, position);
        add_scaled(step, &self.bend, gradient);
    }
}

/// Moves the outcome to the optimum. Returns whether that is known to within the tolerance.
pub(super) fn refine(
    space: &Space<'_>,
    inverse: &Inverse,
    passes: &mut dyn Passes,
    outcome: &mut Outcome,
) -> Result<bool> {
    let (mut rows, mut directions) = (Residuals::new(space)?, Vec::<Direction>::new());
    let (position, mut was_idle) = (&mut outcome.position, false);
    let (mut converged, mut objective) = (false, f64::INFINITY);
    for _ in 0..MOST_ROUNDS {
        let (loss, gradient) = rows.loss(passes, position)?;
        let (value, measured) = space.penalise(position, (loss, gradient));
        let (before, mut gradient) = (position.clone(), measured.clone());
        objective = value;
        directions.iter().for_each(|direction| direction.descend(position, &mut gradient));

        let mut vector = inverse.apply(&gradient);
        // The second sweep removes what rounding left after the first.
        for earlier in directions.iter().chain(&directions) {
            add_scaled(
                -dot(&vector, &earlier.bend) / earlier.curvature,
                &earlier.vector,
                &mut vector,
            );
        }
        let (slope, size) = (dot(&gradient, &vector).abs(), length(&vector));
        let rounding = margin_rounding(space, &before);
        let mut is_idle = true;
        if slope > SUM_ROUNDING * ((2.0 * loss).sqrt() + rounding) * size {
            let (reach, mut far) = (REACH * length(&before).max(1.0) / size, before.clone());
            add_scaled(reach, &vector, &mut far);
            let (_, far_gradient) = space.penalise(&far, rows.far_loss(passes, &far)?);
            let mut bend = difference(&far_gradient, &measured);
            bend.iter_mut().for_each(|part| *part /= reach);
            let curvature = dot(&vector, &bend);
            if !(curvature > 0.0 && curvature.is_finite()) {
                break;
            }
            is_idle = slope <= rounding * curvature.sqrt();
            if !is_idle {
                directions.push(Direction { vector, bend, curvature });
                directions[directions.len() - 1].descend(position, &mut gradient);
            }
        }

        // Once no new direction is found, only rounding moves the position, and shows its error.
        let moved = length(&difference(position, &before)) / length(position).max(1.0);
        if is_idle && (was_idle || moved <= LEAST_MOVE) {
            converged = moved <= space.settings.tol.max(USUAL_TOLERANCE);
            break;
        }
        was_idle = is_idle;
    }

    let history = &mut outcome.history;
    let has_fallen = objective < history[history.len() - 1] * (1.0 - USUAL_TOLERANCE);
    if has_fallen && history.len() <= space.settings.max_iter {
        passes.report(history.len(), objective)?;
        history.push(objective);
    }
    Ok(converged)
}

/// About how far rounding moves a row's residual.
fn margin_rounding(space: &Space<'_>, position: &[f64]) -> f64 {
    let sizes = position.iter().zip(&space.features);
    let terms: f64 = sizes.map(|(x, feature)| x.abs() * (1.0 + feature.off_centre.abs())).sum();
    4.0 * f64::EPSILON * (terms + (2.0 * space.first_loss()).sqrt())
}
