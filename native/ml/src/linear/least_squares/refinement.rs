//! Wins back the digits that a covariance loses, by conjugate gradients over the rows.
//!
//! Forming the covariance squares the condition number. A pass over the rows does not, so it can
//! measure the slope and the curvature along a direction that the covariance cannot tell from flat.

use firesteel_core::Result;
use firesteel_core::arithmetic::{add_scaled, dot};

use super::Outcome;
use super::normal::Inverse;
use super::residuals::Residuals;
use crate::Passes;
use crate::linear::gain_by_chance;
use crate::linear::space::Space;
use crate::optim::quasi_newton::USUAL_TOLERANCE;
use crate::vector::{difference, length};

/// Each round takes two passes, and finds about one direction that the covariance has wrong.
const MOST_ROUNDS: usize = 40;
/// The error of a pass's gradient, as a share of the residuals' size. No smaller slope is followed,
/// so features that depend on each other exactly keep the coefficients that they came with.
const SUM_ROUNDING: f64 = 256.0 * f64::EPSILON;
/// A curvature is measured this far out, where even the flattest direction's predictions dwarf
/// the labels.
const REACH: f64 = 1e24;
/// After a relative move this small there is nothing left to find.
const LEAST_MOVE: f64 = 1e-11;
/// Features depend on each other exactly along a direction with less curvature than this.
const NO_CURVATURE: f64 = 1e-28;

/// Moves the outcome to the optimum. Returns whether that is known to within the tolerance.
///
/// An optimum may fit only the rounding in a near copy of a feature, with huge coefficients that
/// MLlib stops short of. Only a penalty or an unusually tight tolerance asks for that.
pub(super) fn refine(
    space: &Space<'_>,
    inverse: &Inverse,
    passes: &mut dyn Passes,
    outcome: &mut Outcome,
) -> Result<bool> {
    let rows = Residuals::new(space);
    let mut refinement = Refinement { space, inverse, rows, passes, directions: Vec::new() };
    let start = outcome.position.to_vec()?;
    let mut position = start.clone();
    let (converged, [first, objective]) = refinement.run(&mut position)?;
    let is_far = length(&difference(&position, &start)) > length(&start);
    let by_chance = gain_by_chance(refinement.directions.len(), space.summary);
    let is_asked_for = space.settings.tol < USUAL_TOLERANCE || space.settings.reg_param > 0.0;
    if is_far && !is_asked_for && first - objective < by_chance * first {
        return Ok(false);
    }
    outcome.position = space.vectors.upload(position)?;
    let history = &mut outcome.history;
    let has_fallen = objective < history[history.len() - 1] * (1.0 - USUAL_TOLERANCE);
    if has_fallen && history.len() <= space.settings.max_iter {
        passes.report(history.len(), objective)?;
        history.push(objective);
    }
    Ok(converged)
}

struct Refinement<'a> {
    space: &'a Space<'a>,
    inverse: &'a Inverse,
    rows: Residuals<'a>,
    passes: &'a mut dyn Passes,
    /// The directions found so far, which are conjugate.
    directions: Vec<Direction>,
}

struct Direction {
    /// The direction, with a length of 1.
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

/// About how far rounding moves a pass's results.
#[derive(Clone, Copy)]
struct Rounding {
    /// A row's residual.
    residual: f64,
    /// A sum in the gradient.
    slope: f64,
}

impl Refinement<'_> {
    /// Returns whether it converged, and the first and last objectives.
    fn run(&mut self, position: &mut [f64]) -> Result<(bool, [f64; 2])> {
        let (mut was_idle, mut objectives) = (false, [0.0; 2]);
        for round in 0..MOST_ROUNDS {
            let ([loss, objective], mut gradient) = self.evaluate(position)?;
            objectives[1] = objective;
            objectives[0] = if round == 0 { objectives[1] } else { objectives[0] };
            let (before, rounding) = (position.to_vec(), self.rounding(position, loss));
            self.directions.iter().for_each(|it| it.descend(position, &mut gradient));

            let vector = self.conjugate(self.inverse.apply(&gradient));
            let (slope, mut is_idle) = (dot(&gradient, &vector).abs(), true);
            if slope > rounding.slope {
                let Some(direction) = self.measure(vector)? else { break };
                is_idle = slope <= rounding.residual * direction.curvature.sqrt();
                if !is_idle {
                    direction.descend(position, &mut gradient);
                    self.directions.push(direction);
                }
            }

            // With no new direction, only rounding moves the position, and so shows its error.
            let (moved, size) = (length(&difference(position, &before)), length(position).max(1.0));
            if is_idle && (was_idle || moved <= LEAST_MOVE * size) {
                let allowed = self.space.settings.tol.max(USUAL_TOLERANCE) * size;
                // Centring rounds each value alike in every pass, which no move can show.
                let flattest = self.directions.iter().map(|it| it.curvature).fold(1.0, f64::min);
                let error = moved + size * f64::EPSILON / 4.0 / flattest.sqrt();
                return Ok((error <= allowed && !self.hides_error(rounding, allowed)?, objectives));
            }
            was_idle = is_idle;
        }
        Ok((false, objectives))
    }

    /// The loss, the objective, and the objective's gradient.
    fn evaluate(&mut self, position: &[f64]) -> Result<([f64; 2], Vec<f64>)> {
        let position = &self.space.vectors.upload(position.into())?;
        let unpenalised @ (loss, _) = self.rows.precise_loss(self.passes, position)?;
        let (objective, gradient) = self.space.penalised(position, || Ok(unpenalised))?;
        Ok(([loss, objective], gradient.to_vec()?))
    }

    fn rounding(&self, position: &[f64], loss: f64) -> Rounding {
        let sizes = position.iter().zip(&self.space.features);
        let terms: f64 = sizes.map(|(x, it)| x.abs() * (1.0 + it.off_centre.abs())).sum();
        let residual = 4.0 * f64::EPSILON * (terms + (2.0 * self.space.first_loss()).sqrt());
        Rounding { residual, slope: SUM_ROUNDING * ((2.0 * loss).sqrt() + residual) }
    }

    /// Takes the known directions out of a vector, and scales it to length 1.
    fn conjugate(&self, mut vector: Vec<f64>) -> Vec<f64> {
        // The second sweep removes what rounding left after the first.
        for known in self.directions.iter().chain(&self.directions) {
            add_scaled(-dot(&vector, &known.bend) / known.curvature, &known.vector, &mut vector);
        }
        let size = length(&vector).max(f64::MIN_POSITIVE);
        vector.iter().map(|part| part / size).collect()
    }

    /// Takes a pass. `None` if that overflows.
    fn measure(&mut self, vector: Vec<f64>) -> Result<Option<Direction>> {
        let reach = REACH * (2.0 * self.space.first_loss()).sqrt();
        let far: Vec<_> = vector.iter().map(|part| part * reach).collect();
        let ([_, value], mut bend) = self.evaluate(&far)?;
        bend.iter_mut().for_each(|part| *part /= reach);
        let curvature = 2.0 * value / reach / reach;
        Ok(curvature.is_normal().then_some(Direction { vector, bend, curvature }))
    }

    /// Whether some direction is so flat that rounding hides its slope, and yet not quite flat.
    /// The optimum may then lie far along it.
    fn hides_error(&mut self, rounding: Rounding, allowed: f64) -> Result<bool> {
        let features = &self.space.features;
        let free = features.iter().filter(|feature| feature.scale > 0.0).count();
        if !self.inverse.is_near_singular || self.directions.len() >= free {
            return Ok(false);
        }
        // Inverse iteration, from a vector with no pattern, leaves only the flattest directions.
        let mut vector: Vec<_> = (1..=features.len()).map(|at| ((at * at) as f64).sin()).collect();
        for _ in 0..4 {
            vector = self.conjugate(self.inverse.apply(&vector));
        }
        for _ in 0..3 {
            let Some(found) = self.measure(vector)? else { return Ok(true) };
            let error =
                rounding.slope / found.curvature + rounding.residual / found.curvature.sqrt();
            if found.curvature < NO_CURVATURE || error <= allowed {
                return Ok(false);
            }
            // The covariance's rounding leaves some steep directions in it, which the rows show.
            vector = self.conjugate(difference(&found.vector, &self.inverse.apply(&found.bend)));
        }
        Ok(true)
    }
}
