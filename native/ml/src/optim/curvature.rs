//! What L-BFGS remembers of its steps.

use std::collections::VecDeque;

use firesteel_core::arithmetic::{add_scaled, dot};

use crate::vector::negated;

/// How many steps to remember. MLlib keeps 10; more save passes, and cost little on a small model.
pub(crate) fn memory_for(variables: usize) -> usize {
    if variables > 1 << 19 { 10 } else { ((1 << 21) / variables).clamp(20, 100) }
}

/// The latest steps, which stand for the inverse of the Hessian.
#[derive(Default)]
pub(crate) struct Curvature {
    pairs: VecDeque<Pair>,
}

struct Pair {
    step: Vec<f64>,
    /// The change in the gradient along the step.
    change: Vec<f64>,
    product: f64,
}

impl Curvature {
    pub(crate) fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Takes in a step, and the change in the gradient along it.
    pub(crate) fn learn(&mut self, step: Vec<f64>, change: Vec<f64>) {
        let product = dot(&step, &change);
        if product > 0.0 {
            if self.pairs.len() == memory_for(step.len()) {
                self.pairs.pop_front();
            }
            self.pairs.push_back(Pair { step, change, product });
        }
    }

    /// The two-loop recursion, around a first guess at the inverse.
    pub(crate) fn descent(&self, gradient: &[f64], guess: &dyn Fn(&mut [f64])) -> Vec<f64> {
        let mut direction = negated(gradient);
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
