//! The loss and gradient of a linear model.

use super::fixed_scale;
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

    /// Where the intercepts start in the [model](super::Sums::model_for) for one kind of row.
    pub fn intercepts_at(self, kind: Kind) -> usize {
        self.coefficients() + if kind == Kind::Sparse { self.width } else { 0 }
    }

    /// The length of a pass's weighted sums: the gradient of each coefficient, then that of each
    /// intercept, then the loss.
    pub fn sums(self) -> usize {
        self.coefficients() + self.sets + 1
    }
}

/// The model at which to sum. A row's margins are `intercepts + (row - origin) coefficients`.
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
    /// What is subtracted from each label. It is 0 for classes.
    pub label_origin: f64,
    /// One for each feature, or none if all are 0. The gradient is that of the rows less this.
    pub origin: &'a [f64],
    /// For each feature, a bound on the magnitudes of its gradient's terms, summed over all rows.
    pub bounds: &'a [f64],
}

impl Point<'_> {
    /// The coefficients, the intercepts and the label's origin. For sparse rows, each feature's
    /// coefficients are followed by the scale for its bound.
    pub(super) fn model_for(&self, kind: Kind) -> Vec<f64> {
        let Shape { width, sets } = self.shape;
        let mut model = Vec::with_capacity((width + 1) * (sets + 1));
        if kind == Kind::Dense {
            model.extend(self.coefficients);
        } else {
            model.resize(self.shape.intercepts_at(kind), 0.0);
            let features = self.coefficients.chunks_exact(sets).zip(self.bounds);
            for (to, (from, &bound)) in model.chunks_exact_mut(sets + 1).zip(features) {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
                to[sets] = fixed_scale(bound);
            }
        }
        model.extend(self.intercepts);
        model.push(self.label_origin);
        model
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
