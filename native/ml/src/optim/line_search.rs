//! Finds how far to go along a direction of descent. Every trial costs a pass over the rows.

use firesteel_core::Result;
use firesteel_core::arithmetic::{add_scaled, dot};

use crate::optim::quasi_newton::{Iterate, Problem};
use crate::vector::{difference, length};

/// The share of the promised decrease that a step must deliver.
const DECREASE: f64 = 1e-4;
/// The share of the slope that may remain after a step.
const CURVATURE: f64 = 0.9;
/// Values closer than this share differ by rounding alone, and only slopes tell them apart.
pub(crate) const ROUNDING: f64 = 1e-14;
const MOST_TRIALS: usize = 25;

/// A step length, with the value and the slope there.
#[derive(Clone, Copy)]
struct Trial {
    step: f64,
    value: f64,
    slope: f64,
}

/// Whether a step lowered a convex function enough. The slopes are along the whole step.
fn has_fallen(from: &Iterate, to: &Iterate, start_slope: f64, end_slope: f64) -> bool {
    let change = to.value - from.value;
    // Large coefficients that cancel round each margin, and so the value, by as much more.
    let magnified = (length(&from.position) / 100.0).max(1.0);
    if change.abs() <= ROUNDING * magnified * from.value.abs() {
        return (start_slope + end_slope) / 2.0 <= DECREASE * start_slope;
    }
    change <= DECREASE * start_slope
}

/// Finds a step that meets the strong Wolfe conditions, or else the best that fell at all.
pub(crate) fn smooth(
    problem: &mut Problem<'_>,
    from: &Iterate,
    direction: &[f64],
    mut step: f64,
) -> Result<Option<Iterate>> {
    let start = Trial { step: 0.0, value: from.value, slope: dot(&from.gradient, direction) };
    let (mut short, mut long, mut best) = (start, None, None::<Iterate>);
    for _ in 0..MOST_TRIALS {
        let mut position = from.position.clone();
        add_scaled(step, direction, &mut position);
        let to = problem.visit(position)?;
        let trial = Trial { step, value: to.value, slope: dot(&to.gradient, direction) };
        let fell = has_fallen(from, &to, step * start.slope, step * trial.slope);
        if fell && trial.slope.abs() <= -CURVATURE * start.slope {
            return Ok(Some(to));
        }
        if fell && trial.slope < 0.0 {
            short = trial;
        } else {
            long = Some(trial);
        }
        if fell && best.as_ref().is_none_or(|best| to.value < best.value) {
            best = Some(to);
        }
        step = long.map_or(4.0 * step, |long| between(short, long));
    }
    Ok(best)
}

/// Finds the lowest point of a quadratic, which makes L-BFGS as fast as conjugate gradients.
pub(crate) fn exact(
    problem: &mut Problem<'_>,
    from: &Iterate,
    direction: &[f64],
    step: f64,
) -> Result<Option<Iterate>> {
    let moved = |step: f64| {
        let mut position = from.position.clone();
        add_scaled(step, direction, &mut position);
        position
    };
    let mut to = problem.visit(moved(step))?;
    let [start_slope, end_slope] = [from, &to].map(|it| dot(&it.gradient, direction));
    let share = start_slope / (start_slope - end_slope);
    if !(share > 0.0 && share.is_finite()) {
        return Ok(None);
    }
    // The gradient is linear. Inferring it keeps a share of the old one's error, which must fade.
    if !(0.1..1.9).contains(&share) {
        return problem.visit(moved(share * step)).map(Some);
    }
    add_scaled(share - 1.0, &difference(&to.gradient, &from.gradient), &mut to.gradient);
    let value = (to.value + (share - 1.0) * step * end_slope / 2.0).max(0.0);
    Ok(Some(Iterate { position: moved(share * step), value, gradient: to.gradient }))
}

/// The minimum of the cubic through two trials, kept away from both.
fn between(short: Trial, long: Trial) -> f64 {
    let span = long.step - short.step;
    let bend = short.slope + long.slope - 3.0 * (long.value - short.value) / span;
    let root = (bend * bend - short.slope * long.slope).sqrt();
    let share = 1.0 - (long.slope + root - bend) / (long.slope - short.slope + 2.0 * root);
    short.step + span * if share.is_finite() { share.clamp(0.05, 0.9) } else { 0.1 }
}

/// Searches along a path that `project` bends at corners and bounds. It lengthens a first step that
/// ends as steeply as it began, and shortens one that does not fall.
pub(crate) fn projected(
    problem: &mut Problem<'_>,
    from: &Iterate,
    steepest: &[f64],
    direction: &[f64],
    mut step: f64,
    project: impl Fn(&mut [f64]),
) -> Result<Option<Iterate>> {
    let (mut trials, mut is_shortened, mut best) = (0, false, None::<Iterate>);
    while trials < MOST_TRIALS && step > 0.0 {
        let mut position = from.position.clone();
        add_scaled(step, direction, &mut position);
        project(&mut position);
        if best.as_ref().is_some_and(|best| best.position == position) {
            break;
        }
        let moved = difference(&position, &from.position);
        let slope = dot(steepest, &moved);
        // Bending can turn a long step uphill, which takes no pass to see.
        if slope < 0.0 {
            let to = problem.visit(position)?;
            let end_slope = slope + dot(&difference(&to.gradient, &from.gradient), &moved);
            let is_lowest = best.as_ref().is_none_or(|best| to.value < best.value);
            if is_lowest && has_fallen(from, &to, slope, end_slope) {
                if is_shortened || end_slope >= CURVATURE * slope {
                    return Ok(Some(to));
                }
                (best, step, trials) = (Some(to), 4.0 * step, trials + 1);
                continue;
            }
            if best.is_some() {
                break;
            }
            let start = Trial { step: 0.0, value: from.value, slope };
            step *= between(start, Trial { step: 1.0, value: to.value, slope: end_slope }).min(0.5);
            trials += 1;
        } else if best.is_some() {
            break;
        } else {
            step /= 2.0;
        }
        is_shortened = true;
    }
    Ok(best)
}
