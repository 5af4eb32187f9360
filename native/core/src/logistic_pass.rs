//! One pass of logistic regression over rows: what a solver asks, and what a back end answers.
//!
//! Both are flat arrays of `f64`, because Spark carries them between JVMs.

use crate::{Result, require};

/// The size of a model. One set of coefficients is binomial, and more are multinomial.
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
    /// Feature by feature.
    pub coefficients: &'a [f64],
    /// One for each set.
    pub intercepts: &'a [f64],
    /// One for each feature.
    pub centre: &'a [f64],
    /// For each feature, a bound on the weighted sum of its magnitudes over all rows.
    pub bounds: &'a [f64],
}

impl<'a> Point<'a> {
    /// The form that [`decode`](Self::decode) reads.
    pub fn encode(&self) -> Vec<f64> {
        let shape = [self.shape.width as f64, self.shape.sets as f64];
        [&shape, self.coefficients, self.intercepts, self.centre, self.bounds].concat()
    }

    /// Reads a point.
    pub fn decode(message: &'a [f64]) -> Result<Self> {
        let size = |index: usize| message.get(index).map_or(0, |&size| size as u32 as usize);
        let shape @ Shape { width, sets } = Shape { width: size(0), sets: size(1) };
        require!(
            width > 0 && sets > 0 && message.len() == 2 + shape.coefficients() + sets + 2 * width,
            "{} numbers are no point of a logistic model",
            message.len()
        );
        let (coefficients, rest) = message[2..].split_at(shape.coefficients());
        let (intercepts, rest) = rest.split_at(sets);
        let (centre, bounds) = rest.split_at(width);
        Ok(Self { shape, coefficients, intercepts, centre, bounds })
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

/// Adds sums to a total of the same length.
pub fn add(sums: &[f64], total: &mut [f64]) {
    total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
}

/// Adds a multiple of some terms to a total of the same length.
#[inline(always)]
pub fn add_scaled(factor: f64, terms: &[f64], total: &mut [f64]) {
    total.iter_mut().zip(terms).for_each(|(total, term)| *total += factor * term);
}

/// Turns a row's margins into its weighted residuals, and returns its weighted loss.
#[inline]
pub fn residuals(margins: &mut [f64], label: f64, weight: f64) -> f64 {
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
