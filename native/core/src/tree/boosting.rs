//! The losses of boosting, and a finished round. `advance.cu` computes the same targets.

use serde::{Deserialize, Serialize};

use super::{Binning, Router};
use crate::Result;
use crate::message::packed;

/// A loss, with Spark's factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BoostingLoss {
    /// `2 log(1 + exp(-2 y margin))`, where the labels 0 and 1 stand for a `y` of -1 and 1.
    Logistic,
    /// `(label - margin)²`
    Squared,
    /// `|label - margin|`
    Absolute,
}

impl BoostingLoss {
    /// What the first tree is fitted to.
    #[inline(always)]
    pub fn first_target(self, label: f64) -> f64 {
        if self == Self::Logistic { 2.0 * label - 1.0 } else { label }
    }

    /// What each later tree is fitted to, which is minus the loss's slope.
    #[inline(always)]
    pub fn target(self, label: f64, margin: f64) -> f64 {
        let y = self.first_target(label);
        match self {
            Self::Logistic => 4.0 * y / (1.0 + exp(2.0 * y * margin)),
            Self::Squared => 2.0 * (y - margin),
            Self::Absolute if y < margin => -1.0,
            Self::Absolute => 1.0,
        }
    }

    /// One row's loss.
    #[inline(always)]
    pub fn of(self, label: f64, margin: f64) -> f64 {
        let y = self.first_target(label);
        match self {
            Self::Logistic => {
                let against = -2.0 * y * margin;
                2.0 * (against.max(0.0) + log1p(exp(-against.abs())))
            }
            Self::Squared => (y - margin) * (y - margin),
            Self::Absolute => (y - margin).abs(),
        }
    }
}

/// The exponential, within two units in the last place, from operations that every back end rounds
/// alike. A page of rows can then move between them and leave the model as it is.
#[inline(always)]
fn exp(x: f64) -> f64 {
    // Adding this rounds a number to a whole one, which is left in the low bits.
    const SHIFT: f64 = (3u64 << 51) as f64;
    // The high part of the logarithm of 2 is short enough for its multiples to be exact.
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    const SERIES: [f64; 14] = {
        let (mut terms, mut factorial, mut power) = ([1.0; 14], 1.0, 1);
        while power < terms.len() {
            factorial *= power as f64;
            terms[power] = 1.0 / factorial;
            power += 1;
        }
        terms
    };
    let x = x.clamp(-700.0, 700.0);
    let shifted = x * std::f64::consts::LOG2_E + SHIFT;
    let whole = shifted - SHIFT;
    let rest = x - whole * LN_2[0] - whole * LN_2[1];
    let series = SERIES.iter().rev().fold(0.0, |sum, term| sum * rest + term);
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// `log(1 + x)` for `x` from 0 to 1, by the series of the inverse hyperbolic tangent. A loop over it
/// is vectorised, as one over the library's would not be.
#[inline(always)]
fn log1p(x: f64) -> f64 {
    let ratio = x / (2.0 + x);
    let series =
        (0..17).rev().fold(0.0, |sum, term| sum * (ratio * ratio) + 1.0 / f64::from(2 * term + 1));
    2.0 * ratio * series
}

/// The tree of one round.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stage {
    /// Leads each row to the number of its leaf.
    pub router: Router,
    /// Where the router starts.
    pub root: i32,
    /// What each leaf adds to a margin.
    #[serde(with = "packed")]
    pub steps: Vec<f64>,
}

impl Stage {
    /// Refuses what kernels could not take on trust.
    pub fn check(&self, binning: &Binning) -> Result<()> {
        self.router.check(binning, [self.root].into_iter(), self.steps.len(), false)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_logarithm_is_within_four_units_of_the_librarys() {
        for x in (0..70_000).map(|step| 0.999f64.powi(step)) {
            assert!(super::log1p(x).to_bits().abs_diff(x.ln_1p().to_bits()) <= 4, "at {x}");
        }
    }

    #[test]
    fn the_exponential_is_within_two_units_of_the_librarys() {
        for x in (-70_000..70_000).map(|step| f64::from(step) * 0.009_99) {
            assert!(super::exp(x).to_bits().abs_diff(x.exp().to_bits()) <= 2, "at {x}");
        }
    }
}
