//! Minimises a smooth convex function by L-BFGS: as it is, projected onto a region, or with an L1
//! penalty as OWL-QN.

use firesteel_core::arithmetic::dot;
use firesteel_core::{Result, require};

use crate::optim::curvature::{Curvature, memory_for};
use crate::optim::line_search;
use crate::optim::region::Region;
use crate::vector::{difference, length, negated};

/// MLlib takes a gradient this small for 0, whatever the tolerance.
const SMALLEST_GRADIENT: f64 = 1e-8;
/// MLlib's last step may happen to land well within the tolerance, so a fit aims this far within.
const AIM: f64 = 0.01;
/// A fit has stalled once this many iterations together gain only rounding.
const PATIENCE: usize = 20;
/// A fit that rounding has stalled has converged if it meets MLlib's default tolerance.
pub(crate) const USUAL_TOLERANCE: f64 = 1e-6;
/// Two solvers' paths cross, so either may be ahead after some iterations. To end ahead of MLlib,
/// the last iteration takes up to this many more steps, while the objective still falls markedly.
const CLOSING_STEPS: usize = 4;
/// A fit whose gains shrink to this share in each iteration needs no help.
const FAST_DECAY: f64 = 0.1;
/// A step with less than this share of the usual curvature lies in a flat valley.
const FLAT: f64 = 1e-4;
/// Steps under this share of the position only finish what earlier ones began.
const SHORT_STEP: f64 = 1e-3;

/// The smooth part of an objective, and whoever watches it fall.
pub(crate) trait Function {
    /// The value and the gradient.
    fn evaluate(&mut self, position: &[f64]) -> Result<(f64, Vec<f64>)>;

    /// Hears the objective at the start, as iteration 0, and after each iteration.
    fn report(&mut self, iteration: usize, objective: f64) -> Result<()>;

    /// The least fall from this value that is worth an iteration.
    fn least_gain(&self, value: f64) -> f64;

    /// Whether the function is a quadratic, so that one trial finds the lowest point of a line.
    fn is_quadratic(&self) -> bool;

    /// Whether the function only stands in for one that has corners.
    fn is_stand_in(&self) -> bool;

    /// Whether a stand-in has been minimised as precisely as it resembles the true function.
    fn is_near_enough(&mut self, at: &Iterate, gains: Gains) -> bool;

    /// Hears that progress is slow after this many iterations, so a preconditioner may pay.
    fn hear_of_slowness(&mut self, iterations: usize) -> Result<()>;

    /// A better first guess at the Hessian than [`Problem::stiff`], if there is one.
    fn preconditioner(&self) -> Option<&dyn Preconditioner>;
}

/// Between corners the curvature is under the usual, so [`Gains::by_gradient`] counts this often.
pub(crate) const DOUBT: f64 = 4.0;

/// Two estimates of what is left to gain.
#[derive(Clone, Copy)]
pub(crate) struct Gains {
    /// What the next step promises, or what the last one gained if that is more. Steps across
    /// rounded corners make every direction seem stiff, so this can be far too little.
    pub(crate) by_steps: f64,
    /// What a step would gain at the usual curvature. Across corners that is far too much.
    pub(crate) by_gradient: f64,
}

/// A guess at the shape of a Hessian.
pub(crate) trait Preconditioner {
    /// Multiplies a vector by the guess's inverse.
    fn apply(&self, vector: &mut [f64]);
}

pub(crate) struct Problem<'a> {
    pub(crate) function: &'a mut dyn Function,
    /// Each variable's L1 penalty.
    pub(crate) l1: &'a [f64],
    /// The bounds, if there are any. There is then no L1 penalty.
    pub(crate) region: Option<&'a Region<'a>>,
    /// What each part of the gradient is multiplied by before its norm meets the tolerance.
    pub(crate) units: &'a [f64],
    /// Empty, or a vector v for each of `sets` interleaved sets of variables, within which the
    /// Hessian is roughly a multiple of I + v vᵀ. Knowing that saves learning it from the steps.
    pub(crate) stiff: &'a [f64],
    /// About the multiple of that matrix which the Hessian is.
    pub(crate) curvature: f64,
    pub(crate) sets: usize,
    pub(crate) max_iterations: usize,
    pub(crate) tolerance: f64,
    /// Whether there is a penalty. Without one, a flat valley may lead to huge coefficients.
    pub(crate) is_penalised: bool,
}

pub(crate) struct Iterate {
    pub(crate) position: Vec<f64>,
    /// The function plus the L1 penalty.
    pub(crate) value: f64,
    /// The gradient of the function alone.
    pub(crate) gradient: Vec<f64>,
}

/// How far the optimum seems to be. A small gradient alone says little in a flat valley.
#[derive(Clone, Copy)]
struct Remaining {
    /// The norm of the gradient in standardized coefficients, which MLlib tests.
    gradient: f64,
    /// The objective, or 1 if that is less: a large one must not excuse a large gradient.
    size: f64,
    /// The norm that counts as 0.
    least_gradient: f64,
    /// What the quasi-Newton step would gain.
    gain: f64,
    /// The length of that step, or 0 if it would gain nothing.
    distance: f64,
}

impl Remaining {
    fn has_small_gradient(self, tolerance: f64) -> bool {
        self.gradient <= (tolerance * self.size).max(self.least_gradient)
    }

    fn is_within(self, tolerance: f64) -> bool {
        self.has_small_gradient(tolerance) && self.distance <= tolerance
    }
}

/// About how many numbers a solver holds: two for each step that it remembers, and the rest in its
/// iterates, its scales and its summary.
pub(crate) fn numbers_for(variables: usize) -> usize {
    (2 * memory_for(variables) + 32) * variables
}

impl Problem<'_> {
    pub(crate) fn visit(&mut self, position: Vec<f64>) -> Result<Iterate> {
        let (smooth, gradient) = self.function.evaluate(&position)?;
        let penalty: f64 = position.iter().zip(self.l1).map(|(x, l1)| x.abs() * l1).sum();
        Ok(Iterate { position, value: smooth + penalty, gradient })
    }

    /// Starts from `initial` if there is one, and else from `usual`, with the curvature that earlier
    /// steps have shown. Returns where it stopped, and whether that is within the tolerance.
    pub(crate) fn minimise(
        &mut self,
        usual: Vec<f64>,
        initial: Option<Vec<f64>>,
        curvature: &mut Curvature,
    ) -> Result<(Iterate, bool)> {
        let (start, other) = match initial {
            Some(initial) => (initial, Some(usual).filter(|_| self.max_iterations > 0)),
            None => (usual, None),
        };
        let mut current = self.visit(start)?;
        require!(
            current.value.is_finite(),
            "the objective starts at {}: regParam, a bound or the initial model is too large",
            current.value
        );
        let mut history = Vec::new();
        self.record(&mut history, current.value)?;
        if let Some(usual) = other {
            current = self.better_start(current, usual)?;
        }
        let converged = self.iterate(&mut current, &mut history, curvature)?;
        if current.value < history[history.len() - 1] {
            self.record(&mut history, current.value)?;
        }
        Ok((current, converged))
    }

    fn record(&mut self, history: &mut Vec<f64>, value: f64) -> Result<()> {
        // A step that only its slopes could judge may seem to rise by a last bit.
        let objective = history.last().map_or(value, |last| last.min(value));
        self.function.report(history.len(), objective)?;
        history.push(objective);
        Ok(())
    }

    /// Far from the optimum a loss is nearly linear, and steps learn nothing of its curvature. So
    /// a start that is worse than the usual one only suggests a direction from that.
    fn better_start(&mut self, initial: Iterate, usual: Vec<f64>) -> Result<Iterate> {
        let usual = self.visit(usual)?;
        if initial.value <= usual.value {
            return Ok(initial);
        }
        let mut direction = difference(&initial.position, &usual.position);
        let (steepest, size) = (self.steepest(&usual), length(&direction));
        direction.iter_mut().for_each(|part| *part /= size);
        self.restrict(&usual, &steepest, &mut direction);
        Ok(self.search(&usual, &steepest, &direction, 1.0)?.unwrap_or(usual))
    }

    /// Returns whether the fit converged. It leaves the last permitted iteration unrecorded.
    fn iterate(
        &mut self,
        current: &mut Iterate,
        history: &mut Vec<f64>,
        curvature: &mut Curvature,
    ) -> Result<bool> {
        let (tolerance, stalled_tolerance) = (self.tolerance, self.tolerance.max(USUAL_TOLERANCE));
        // What was known before a failed step, which a fresh start would flatter.
        let mut before_failure = None;
        let (mut would_mllib_stop, mut closing_steps, mut flattest) = (false, 0, 1.0f64);
        let mut last_gain = f64::INFINITY;
        loop {
            let is_slow = matches!(history[..], [.., a, b, c] if b - c > FAST_DECAY * (a - b));
            if is_slow {
                self.function.hear_of_slowness(history.len() - 1)?;
            }
            let steepest = self.steepest(current);
            let direction = self.direction(current, &steepest, curvature);
            let remaining = before_failure
                .unwrap_or_else(|| self.remaining(current, &steepest, &direction, flattest));
            let is_falling = remaining.gain > USUAL_TOLERANCE * remaining.size;
            let is_over = closing_steps > if is_falling { CLOSING_STEPS } else { 0 };
            let is_there = remaining.is_within(AIM * tolerance);
            let is_enough = self.function.is_stand_in() && {
                let first = self.direction(current, &steepest, &Curvature::default());
                let [promise, by_gradient] =
                    [&direction, &first].map(|it| -dot(&steepest, it) / 2.0);
                let by_steps = if is_there { promise } else { promise.max(last_gain) };
                self.function.is_near_enough(current, Gains { by_steps, by_gradient })
            };
            if is_there || is_enough || is_over || self.max_iterations == 0 {
                return Ok(remaining.is_within(tolerance));
            }
            let earlier = history.len().checked_sub(PATIENCE + 1).map(|index| history[index]);
            let last = history[history.len() - 1];
            if earlier.is_some_and(|it| it - last <= self.function.least_gain(last)) {
                return Ok(remaining.is_within(stalled_tolerance));
            }

            let is_guess = curvature.is_empty() && !self.function.is_quadratic();
            let step = if is_guess { self.first_step(&steepest, &direction) } else { 1.0 };
            let Some(next) = self.search(current, &steepest, &direction, step)? else {
                if curvature.is_empty() {
                    return Ok(remaining.is_within(stalled_tolerance));
                }
                (*curvature, before_failure) = (Curvature::default(), Some(remaining));
                continue;
            };
            would_mllib_stop |= remaining.has_small_gradient(tolerance);
            let moved = difference(&next.position, &current.position);
            let (change, far) = (difference(&next.gradient, &current.gradient), length(&moved));
            let bend = dot(&moved, &change) / (far * far) / self.curvature;
            // Such a valley fits the rounding in a near copy of a feature, or separates the classes
            // further. Only a tighter tolerance than usual asks for that.
            let is_wandering = would_mllib_stop
                && bend < FLAT
                && far > SHORT_STEP * length(&current.position).max(1.0);
            if is_wandering && !self.is_penalised && tolerance >= USUAL_TOLERANCE {
                return Ok(false);
            }
            flattest = if bend > 0.0 { flattest.min(bend) } else { flattest };
            let change = self.among_free(change, current, &direction, &moved);
            curvature.learn(moved, change);
            last_gain = current.value - next.value;
            if history.len() < self.max_iterations {
                self.record(history, next.value)?;
            } else {
                closing_steps += 1;
            }
            (*current, before_failure) = (next, None);
        }
    }

    /// Drops the part of a change in the gradient that lies across the bounds or corners on which a
    /// step stayed. It is no part of the problem being solved.
    fn among_free(
        &self,
        mut change: Vec<f64>,
        from: &Iterate,
        direction: &[f64],
        moved: &[f64],
    ) -> Vec<f64> {
        if let Some(region) = self.region {
            region.face(&from.position, direction).subspace().project(&mut change);
        }
        for (index, change) in change.iter_mut().enumerate() {
            if self.l1[index] > 0.0 && moved[index] == 0.0 {
                *change = 0.0;
            }
        }
        change
    }

    /// The shortest subgradient of the whole objective.
    fn steepest(&self, at: &Iterate) -> Vec<f64> {
        if let Some(region) = self.region {
            let mut descent = negated(&at.gradient);
            region.cone(&at.position).project(&mut descent);
            return negated(&descent);
        }
        let part = |((&x, &slope), &l1): ((&f64, &f64), &f64)| {
            if x == 0.0 {
                (slope.abs() - l1).max(0.0).copysign(slope)
            } else {
                slope + l1.copysign(x)
            }
        };
        at.position.iter().zip(&at.gradient).zip(self.l1).map(part).collect()
    }

    /// `flattest` is the least share of the usual curvature that a step has met.
    fn remaining(
        &self,
        at: &Iterate,
        steepest: &[f64],
        direction: &[f64],
        flattest: f64,
    ) -> Remaining {
        let squares: f64 =
            steepest.iter().zip(self.units).map(|(x, unit)| (x * unit).powi(2)).sum();
        let (mut gain, mut distance) = (-dot(steepest, direction) / 2.0, length(direction));
        // One flat valley suggests others, and all of the gradient may lie along one of those.
        if flattest < FLAT {
            distance = distance.max(length(steepest) / flattest / self.curvature);
            gain = gain.max(distance * length(steepest) / 2.0);
            distance /= length(&at.position).max(1.0);
        }
        let is_worthless = gain <= self.function.least_gain(at.value);
        Remaining {
            gradient: squares.sqrt(),
            size: at.value.min(1.0),
            least_gradient: SMALLEST_GRADIENT * (4.0 * self.curvature).min(1.0),
            gain,
            distance: if is_worthless { 0.0 } else { distance },
        }
    }

    /// The quasi-Newton step.
    fn direction(&self, from: &Iterate, steepest: &[f64], curvature: &Curvature) -> Vec<f64> {
        let mut stiff = self.stiff.to_vec();
        for (index, part) in stiff.iter_mut().enumerate() {
            if self.l1[index] > 0.0 && from.position[index] == 0.0 && steepest[index] == 0.0 {
                *part = 0.0;
            }
        }
        if let Some(region) = self.region.filter(|_| !stiff.is_empty()) {
            region.face(&from.position, &negated(steepest)).subspace().project(&mut stiff);
        }
        let preconditioner = self.function.preconditioner();
        let mut direction = curvature.descent(steepest, &|vector| match preconditioner {
            Some(preconditioner) => preconditioner.apply(vector),
            None => soften(vector, &stiff, self.sets),
        });
        if curvature.is_empty() {
            direction.iter_mut().for_each(|part| *part /= self.curvature);
        }
        self.restrict(from, steepest, &mut direction);
        direction
    }

    /// A variable leaves 0 or a bound only downhill. The others are left alone: holding them to
    /// their gradient's sign too, as OWL-QN was published, spoils the quasi-Newton step.
    fn restrict(&self, from: &Iterate, steepest: &[f64], direction: &mut [f64]) {
        if let Some(region) = self.region {
            region.face(&from.position, &negated(steepest)).cone(&from.position).project(direction);
        }
        for (index, part) in direction.iter_mut().enumerate() {
            if self.l1[index] > 0.0 && from.position[index] == 0.0 && *part * steepest[index] >= 0.0
            {
                *part = 0.0;
            }
        }
    }

    /// The share of a guessed step that moves the margins by no more than about 1.
    fn first_step(&self, steepest: &[f64], direction: &[f64]) -> f64 {
        (-dot(steepest, direction) / self.curvature).sqrt().recip().min(1.0)
    }

    fn search(
        &mut self,
        from: &Iterate,
        steepest: &[f64],
        direction: &[f64],
        step: f64,
    ) -> Result<Option<Iterate>> {
        let slope = dot(direction, steepest);
        if !(slope < 0.0 && slope.is_finite()) {
            Ok(None)
        } else if let Some(region) = self.region {
            let face = region.face(&from.position, direction);
            line_search::projected(self, from, steepest, direction, step, |to| face.project(to))
        } else if self.l1.iter().any(|&l1| l1 > 0.0) {
            let l1 = self.l1;
            line_search::projected(self, from, steepest, direction, step, |to| {
                for ((new, old), &penalty) in to.iter_mut().zip(&from.position).zip(l1) {
                    if penalty > 0.0 && *new * old < 0.0 {
                        *new = 0.0;
                    }
                }
            })
        } else if self.function.is_quadratic() {
            line_search::exact(self, from, direction, step)
        } else {
            line_search::smooth(self, from, direction, step)
        }
    }
}

/// Multiplies each set by the inverse of I + v vᵀ.
fn soften(vector: &mut [f64], stiff: &[f64], sets: usize) {
    for set in 0..sets.min(stiff.len()) {
        let stiff = stiff[set..].iter().step_by(sets);
        let along: f64 =
            stiff.clone().zip(vector[set..].iter().step_by(sets)).map(|(v, x)| v * x).sum();
        let share = along / (1.0 + stiff.clone().map(|v| v * v).sum::<f64>());
        vector[set..].iter_mut().step_by(sets).zip(stiff).for_each(|(x, v)| *x -= share * v);
    }
}
