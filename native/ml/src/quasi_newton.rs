//! Minimises a smooth convex function by L-BFGS, or its sum with an L1 penalty by OWL-QN.

use std::collections::VecDeque;

use firesteel_core::pass::{add_scaled, dot};
use firesteel_core::{Result, require};

use crate::line_search;
use crate::vector::difference;
use crate::whitening::Whitening;

/// The stopping rules are MLlib's: a gradient this small always ends a fit,
const SMALLEST_GRADIENT: f64 = 1e-8;
/// and so do this many iterations that together gain less than the tolerance.
const PATIENCE: usize = 20;
/// A fit whose gains shrink to this share in each iteration needs no help.
const FAST_DECAY: f64 = 0.1;

/// The smooth part of an objective, and whoever watches it fall.
pub(crate) trait Function {
    /// The value and the gradient.
    fn evaluate(&mut self, position: &[f64]) -> Result<(f64, Vec<f64>)>;

    /// Hears the objective at the start, as iteration 0, and after each iteration.
    fn report(&mut self, iteration: usize, objective: f64) -> Result<()>;

    /// A better first guess at the Hessian than [`Problem::stiff`], if one is due after this many
    /// iterations.
    fn whitening(&mut self, _iterations: usize) -> Result<Option<Whitening>> {
        Ok(None)
    }
}

pub(crate) struct Problem<'a> {
    pub(crate) function: &'a mut dyn Function,
    /// Each variable's L1 penalty.
    pub(crate) l1: &'a [f64],
    /// What each part of the gradient is multiplied by before its norm meets the tolerance.
    pub(crate) units: &'a [f64],
    /// Empty, or a vector v for each of `sets` interleaved sets of variables, within which the
    /// Hessian is roughly a multiple of I + v vᵀ. Knowing that saves learning it from the steps.
    pub(crate) stiff: &'a [f64],
    pub(crate) sets: usize,
    pub(crate) max_iterations: usize,
    pub(crate) tolerance: f64,
}

pub(crate) struct Iterate {
    pub(crate) position: Vec<f64>,
    /// With the L1 penalty.
    pub(crate) value: f64,
    /// Without it.
    pub(crate) gradient: Vec<f64>,
}

/// How many steps to remember. MLlib keeps 10; more save passes, and cost little on a small model.
fn memory_for(variables: usize) -> usize {
    ((1 << 21) / variables).clamp(20, 100)
}

/// About how many numbers a solver holds.
pub(crate) fn numbers_for(variables: usize) -> usize {
    (2 * memory_for(variables) + 20) * variables
}

impl Problem<'_> {
    pub(crate) fn visit(&mut self, position: Vec<f64>) -> Result<Iterate> {
        let (smooth, gradient) = self.function.evaluate(&position)?;
        let penalty: f64 = position.iter().zip(self.l1).map(|(x, l1)| x.abs() * l1).sum();
        Ok(Iterate { position, value: smooth + penalty, gradient })
    }

    /// The last position, and the objective at the start and after each iteration.
    pub(crate) fn minimise(&mut self, start: Vec<f64>) -> Result<(Vec<f64>, Vec<f64>)> {
        let memory = memory_for(start.len());
        let mut curvature = Curvature { memory, pairs: VecDeque::new(), whitening: None };
        let mut current = self.visit(start)?;
        require!(
            current.value.is_finite(),
            "the objective starts at {}: regParam or the initial model is too large",
            current.value
        );
        let mut history = vec![current.value];
        self.function.report(0, current.value)?;
        while history.len() <= self.max_iterations {
            let steepest = self.steepest(&current);
            if self.has_converged(&steepest, &history) {
                break;
            }
            let is_slow = matches!(history[..], [.., a, b, c] if b - c > FAST_DECAY * (a - b));
            if is_slow && curvature.whitening.is_none() {
                curvature.whitening = self.function.whitening(history.len() - 1)?;
            }
            match self.step(&current, &steepest, &curvature)? {
                Some(next) => {
                    curvature.learn(&current, &next, self.l1);
                    current = next;
                    // A step that only its slopes could judge may seem to rise by a last bit.
                    let objective = current.value.min(history[history.len() - 1]);
                    self.function.report(history.len(), objective)?;
                    history.push(objective);
                }
                None if curvature.pairs.is_empty() => break,
                None => curvature.pairs.clear(),
            }
        }
        Ok((current.position, history))
    }

    /// The shortest subgradient of the whole objective.
    fn steepest(&self, at: &Iterate) -> Vec<f64> {
        let part = |((&x, &slope), &l1): ((&f64, &f64), &f64)| {
            if x == 0.0 {
                (slope.abs() - l1).max(0.0).copysign(slope)
            } else {
                slope + l1.copysign(x)
            }
        };
        at.position.iter().zip(&at.gradient).zip(self.l1).map(part).collect()
    }

    fn has_converged(&self, steepest: &[f64], history: &[f64]) -> bool {
        let squares: f64 =
            steepest.iter().zip(self.units).map(|(x, unit)| (x * unit).powi(2)).sum();
        let value = history[history.len() - 1];
        let earlier = history.len().checked_sub(PATIENCE + 1).map(|index| history[index]);
        squares.sqrt() <= (self.tolerance * value.abs()).max(SMALLEST_GRADIENT)
            || earlier.is_some_and(|earlier| earlier - value <= self.tolerance * history[0].abs())
    }

    fn step(
        &mut self,
        from: &Iterate,
        steepest: &[f64],
        curvature: &Curvature,
    ) -> Result<Option<Iterate>> {
        let mut stiff = self.stiff.to_vec();
        for (index, part) in stiff.iter_mut().enumerate() {
            if self.l1[index] > 0.0 && from.position[index] == 0.0 && steepest[index] == 0.0 {
                *part = 0.0;
            }
        }
        let mut direction = curvature.descent(steepest, &|vector| match &curvature.whitening {
            Some(whitening) => whitening.apply(vector, self.sets),
            None => soften(vector, &stiff, self.sets),
        });
        // A variable leaves 0 only downhill. The others are left alone: holding them to their
        // gradient's sign too, as OWL-QN was published, spoils the quasi-Newton step.
        for (index, part) in direction.iter_mut().enumerate() {
            if self.l1[index] > 0.0 && from.position[index] == 0.0 && *part * steepest[index] >= 0.0
            {
                *part = 0.0;
            }
        }
        let slope = dot(&direction, steepest);
        if !(slope < 0.0 && slope.is_finite()) {
            return Ok(None);
        }
        let step = if curvature.pairs.is_empty() { (-slope).sqrt().recip().min(4.0) } else { 1.0 };
        if self.l1.iter().any(|&l1| l1 > 0.0) {
            line_search::within_orthant(self, from, steepest, &direction, step)
        } else {
            line_search::smooth(self, from, &direction, step)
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

/// The latest steps, which stand for the inverse of the Hessian.
struct Curvature {
    memory: usize,
    pairs: VecDeque<Pair>,
    whitening: Option<Whitening>,
}

struct Pair {
    step: Vec<f64>,
    /// In the gradient.
    change: Vec<f64>,
    product: f64,
}

impl Curvature {
    fn learn(&mut self, from: &Iterate, to: &Iterate, l1: &[f64]) {
        let step = difference(&to.position, &from.position);
        let mut change = difference(&to.gradient, &from.gradient);
        // Variables that rest at 0 are no part of the problem being solved.
        for (index, change) in change.iter_mut().enumerate() {
            if l1[index] > 0.0 && step[index] == 0.0 {
                *change = 0.0;
            }
        }
        let product = dot(&step, &change);
        if product > 0.0 {
            if self.pairs.len() == self.memory {
                self.pairs.pop_front();
            }
            self.pairs.push_back(Pair { step, change, product });
        }
    }

    /// The two-loop recursion, around a first guess at the inverse.
    fn descent(&self, gradient: &[f64], guess: &dyn Fn(&mut [f64])) -> Vec<f64> {
        let mut direction: Vec<_> = gradient.iter().map(|slope| -slope).collect();
        let mut shares = Vec::with_capacity(self.pairs.len());
        for pair in self.pairs.iter().rev() {
            let share = dot(&pair.step, &direction) / pair.product;
            add_scaled(-share, &pair.change, &mut direction);
            shares.push(share);
        }
        guess(&mut direction);
        if let Some(last) = self.pairs.back() {
            let mut guessed = last.change.clone();
            guess(&mut guessed);
            let scale = last.product / dot(&last.change, &guessed);
            direction.iter_mut().for_each(|part| *part *= scale);
        }
        for (pair, share) in self.pairs.iter().zip(shares.iter().rev()) {
            let correction = share - dot(&pair.change, &direction) / pair.product;
            add_scaled(correction, &pair.step, &mut direction);
        }
        direction
    }
}
