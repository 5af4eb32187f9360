//! The loss and gradient of a linear model.

use super::{add, fixed_scale};
use crate::rows::Kind;

/// What a row's margins cost. `losses.cuh` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Binomial for one set of coefficients, and multinomial for more.
    Logistic,
    /// Half the squared error of one set.
    Squared,
    /// The absolute error of one set. Its gradient is left at 0.
    Absolute,
}

/// The size of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Features.
    pub width: usize,
    /// Coefficients for each feature.
    pub sets: usize,
}

impl Shape {
    /// How many coefficients there are. They lie feature by feature.
    pub fn coefficients(self) -> usize {
        self.width * self.sets
    }

    /// The length of a pass's weighted sums: the gradient of each coefficient, then that of each
    /// intercept, then the loss.
    pub fn sums(self) -> usize {
        self.coefficients() + self.sets + 1
    }
}

/// The model at which to sum. A row's margins are `intercepts + (row - centre) coefficients`.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    /// The model's size.
    pub shape: Shape,
    /// What is summed.
    pub loss: Loss,
    /// Feature by feature.
    pub coefficients: &'a [f64],
    /// One for each set.
    pub intercepts: &'a [f64],
    /// One for each feature.
    pub centre: &'a [f64],
    /// For each feature, a bound on the magnitudes of its gradient's terms, summed over all rows.
    pub bounds: &'a [f64],
}

impl Point<'_> {
    /// The coefficients. For sparse rows, each feature's are followed by the scale for its bound.
    pub(super) fn model_for(&self, kind: Kind) -> Vec<f64> {
        if kind == Kind::Dense {
            return self.coefficients.to_vec();
        }
        let mut model = vec![0.0; self.coefficients.len() + self.shape.width];
        let features = self.coefficients.chunks_exact(self.shape.sets).zip(self.bounds);
        for (to, (from, &bound)) in model.chunks_exact_mut(self.shape.sets + 1).zip(features) {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
            to[from.len()] = fixed_scale(bound);
        }
        model
    }

    /// How far each feature's shift lies from the centre, from one feature on. An empty shift is
    /// all zeros.
    fn distances(&self, shift: &[f64], first: usize) -> impl Iterator<Item = f64> {
        let centres = self.centre.iter().enumerate().skip(first);
        centres.map(|(feature, centre)| shift.get(feature).unwrap_or(&0.0) - centre)
    }

    /// The intercepts for rows that are stored less `shift`.
    pub fn intercepts_for(&self, shift: &[f64]) -> Vec<f64> {
        let margin = |set: usize| {
            let coefficients = self.coefficients[set..].iter().step_by(self.shape.sets);
            self.distances(shift, 0).zip(coefficients).map(|(x, w)| x * w).sum::<f64>()
        };
        (0..self.shape.sets).map(|set| self.intercepts[set] + margin(set)).collect()
    }

    /// Adds the sums over rows that are stored less `shift` to a total that is about the centre.
    /// `total` is the part from feature `first` on, and may end after any feature.
    pub fn add_recentred(&self, shift: &[f64], sums: &[f64], first: usize, total: &mut [f64]) {
        let (count, sets) = (self.shape.coefficients(), self.shape.sets);
        add(&sums[first * sets..], total);
        for (total, distance) in total.chunks_exact_mut(sets).zip(self.distances(shift, first)) {
            for (total, residuals) in total.iter_mut().zip(&sums[count..]) {
                *total += distance * residuals;
            }
        }
    }
}

impl Loss {
    /// Turns a row's margins into its weighted residuals, and returns its weighted loss.
    #[inline]
    pub fn residuals(self, margins: &mut [f64], label: f64, weight: f64) -> f64 {
        if self == Self::Logistic {
            return logistic_residuals(margins, label, weight);
        }
        let error = margins[0] - label;
        margins[0] = if self == Self::Squared { weight * error } else { 0.0 };
        weight * if self == Self::Squared { error * error / 2.0 } else { error.abs() }
    }
}

#[inline]
fn logistic_residuals(margins: &mut [f64], label: f64, weight: f64) -> f64 {
    if let [margin] = margins {
        let sign = if label == 0.0 { 1.0 } else { -1.0 };
        let wrongness = sign * *margin;
        let decay = (-wrongness.abs()).exp();
        *margin = sign * weight * (if wrongness >= 0.0 { 1.0 } else { decay }) / (1.0 + decay);
        return weight * (wrongness.max(0.0) + decay.ln_1p());
    }
    let largest = margins.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let shortfall = largest - margins[label as usize];
    margins.iter_mut().for_each(|margin| *margin = (*margin - largest).exp());
    let total: f64 = margins.iter().sum();
    margins.iter_mut().for_each(|share| *share *= weight / total);
    margins[label as usize] -= weight;
    weight * (shortfall + total.ln())
}
