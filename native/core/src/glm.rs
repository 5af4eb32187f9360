//! The families and links of generalized linear models. `glm.cuh` defines the same for a GPU.

use std::f64::consts::{SQRT_2, TAU};

use libm::{erfc, lgamma};
use serde::{Deserialize, Serialize};

/// A mean is kept this far from the ends of its range, where a variance would vanish.
pub const LEAST_MEAN: f64 = 1e-16;
/// This stands in for a count of 0 wherever its logarithm would be needed.
const LEAST_COUNT: f64 = 0.1;

/// The distribution of the labels about their means.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Family {
    Gaussian,
    Binomial,
    Poisson,
    Gamma,
    /// The variance is the mean to this power, which is not 0, 1 or 2.
    Tweedie(f64),
}

/// The function that takes a mean to its linear predictor.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Link {
    Identity,
    Log,
    Inverse,
    Sqrt,
    Logit,
    Probit,
    CLogLog,
    /// The mean to this power, which is not 0.
    Power(f64),
}

/// A family and a link.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Glm {
    pub family: Family,
    pub link: Link,
}

/// A row as one step of iteratively reweighted least squares sees it.
#[derive(Clone, Copy, Debug)]
pub struct Working {
    /// The working residual: how far the row wants its margin to move.
    pub label: f64,
    /// The factor on the row's own weight.
    pub factor: f64,
}

impl Glm {
    /// The mean for a linear predictor, kept within the family's range.
    #[inline]
    pub fn mean(self, predictor: f64) -> f64 {
        self.family.within_range(self.link.mean(predictor))
    }

    /// The row at a model's margin, which lacks the offset. The first step has no model: it
    /// moves the margin from 0 to that of a mean near the label.
    #[inline]
    pub fn working(self, margin: Option<f64>, label: f64, weight: f64, offset: f64) -> Working {
        let Some(margin) = margin else {
            let predictor = self.link.predictor(self.family.first_mean(label, weight));
            return Working { label: predictor - offset, factor: 1.0 };
        };
        let mean = self.mean(margin + offset);
        let slope = self.link.slope(mean);
        Working {
            label: (label - mean) * slope,
            factor: (slope * slope * self.family.variance(mean)).recip(),
        }
    }
}

impl Family {
    /// The nearest mean that the family allows. A NaN stays one.
    #[inline]
    pub fn within_range(self, mean: f64) -> f64 {
        match self {
            Self::Gaussian => mean.clamp(f64::MIN, f64::MAX),
            Self::Binomial => mean.clamp(LEAST_MEAN, 1.0 - LEAST_MEAN),
            Self::Poisson | Self::Gamma | Self::Tweedie(_) => mean.clamp(LEAST_MEAN, f64::MAX),
        }
    }

    /// The variance of a label with this mean, apart from the dispersion.
    #[inline]
    pub fn variance(self, mean: f64) -> f64 {
        match self {
            Self::Gaussian => 1.0,
            Self::Binomial => mean * (1.0 - mean),
            Self::Poisson => mean,
            Self::Gamma => mean * mean,
            Self::Tweedie(power) => mean.powf(power),
        }
    }

    #[inline]
    fn first_mean(self, label: f64, weight: f64) -> f64 {
        self.within_range(match self {
            Self::Binomial => (weight * label + 0.5) / (weight + 1.0),
            Self::Poisson => label.max(LEAST_COUNT),
            Self::Tweedie(_) if label == 0.0 => LEAST_COUNT,
            Self::Gaussian | Self::Gamma | Self::Tweedie(_) => label,
        })
    }

    /// Half the deviance of a row of weight 1.
    #[inline]
    pub fn half_deviance(self, label: f64, mean: f64) -> f64 {
        let entropy = |y: f64, mean: f64| if y == 0.0 { 0.0 } else { y * log_ratio(y, mean) };
        match self {
            Self::Gaussian => (label - mean).powi(2) / 2.0,
            Self::Binomial => entropy(label, mean) + entropy(1.0 - label, 1.0 - mean),
            Self::Poisson => entropy(label, mean) - (label - mean),
            Self::Gamma => (label - mean) / mean - log_ratio(label, mean),
            Self::Tweedie(power) => {
                let gap = |y: f64, power: f64| (y.powf(power) - mean.powf(power)) / power;
                let floored = if power < 2.0 { label.max(LEAST_COUNT) } else { label };
                label * gap(floored, 1.0 - power) - gap(label, 2.0 - power)
            }
        }
    }

    /// A row's term in the log likelihood. A binomial row's weight counts its trials, and a Gaussian
    /// row's divides its variance. A Tweedie density has no closed form, so its term is NaN.
    #[inline]
    pub fn log_likelihood(self, label: f64, weight: f64, mean: f64, dispersion: f64) -> f64 {
        match self {
            Self::Gaussian => {
                let variance = dispersion / weight;
                -((TAU * variance).ln() + (label - mean).powi(2) / variance) / 2.0
            }
            Self::Binomial if weight < 0.5 => 0.0,
            Self::Binomial => {
                let (trials, wins) = (weight.round(), (label * weight).round());
                let ways = lgamma(trials + 1.0) - lgamma(wins + 1.0) - lgamma(trials - wins + 1.0);
                ways + wins * mean.ln() + (trials - wins) * (-mean).ln_1p()
            }
            Self::Poisson => {
                weight * (label.trunc() * mean.ln() - mean - lgamma(label.trunc() + 1.0))
            }
            Self::Gamma => {
                let (shape, scaled) = (dispersion.recip(), label / (mean * dispersion));
                weight * (shape * scaled.ln() - scaled - label.ln() - lgamma(shape))
            }
            Self::Tweedie(_) => f64::NAN,
        }
    }
}

impl Link {
    /// The linear predictor of a mean.
    #[inline]
    pub fn predictor(self, mean: f64) -> f64 {
        match self {
            Self::Identity => mean,
            Self::Log => mean.ln(),
            Self::Inverse => mean.recip(),
            Self::Sqrt => mean.sqrt(),
            Self::Logit => (mean / (1.0 - mean)).ln(),
            Self::Probit => normal_quantile(mean),
            Self::CLogLog => (-(-mean).ln_1p()).ln(),
            Self::Power(power) => mean.powf(power),
        }
    }

    /// The mean for a linear predictor.
    #[inline]
    pub fn mean(self, predictor: f64) -> f64 {
        match self {
            Self::Identity => predictor,
            Self::Log => predictor.exp(),
            Self::Inverse => predictor.recip(),
            Self::Sqrt => predictor * predictor,
            Self::Logit => (1.0 + (-predictor).exp()).recip(),
            Self::Probit => erfc(-predictor / SQRT_2) / 2.0,
            Self::CLogLog => -(-predictor.exp()).exp_m1(),
            Self::Power(power) => predictor.powf(power.recip()),
        }
    }

    /// The derivative of the linear predictor in the mean.
    #[inline]
    pub fn slope(self, mean: f64) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Log => mean.recip(),
            Self::Inverse => -(mean * mean).recip(),
            Self::Sqrt => 0.5 / mean.sqrt(),
            Self::Logit => (mean * (1.0 - mean)).recip(),
            Self::Probit => normal_density(normal_quantile(mean)).recip(),
            Self::CLogLog => ((mean - 1.0) * (-mean).ln_1p()).recip(),
            Self::Power(power) => power * mean.powf(power - 1.0),
        }
    }
}

/// The logarithm of a label over its mean, with all its digits even if the two are close.
#[inline]
fn log_ratio(label: f64, mean: f64) -> f64 {
    if label > mean / 2.0 { ((label - mean) / mean).ln_1p() } else { (label / mean).ln() }
}

fn normal_density(x: f64) -> f64 {
    (-x * x / 2.0).exp() / TAU.sqrt()
}

/// Formula 26.2.22 of Abramowitz and Stegun gives 2 digits, and each step of Halley's triples them.
fn normal_quantile(probability: f64) -> f64 {
    let tail = probability.min(1.0 - probability);
    let root = (-2.0 * tail.ln()).sqrt();
    let mut x = (2.30753 + 0.27061 * root) / (1.0 + (0.99229 + 0.04481 * root) * root) - root;
    for _ in 0..3 {
        let step = (Link::Probit.mean(x) - tail) / normal_density(x);
        x -= step / (1.0 + x * step / 2.0);
    }
    if probability > 0.5 { -x } else { x }
}

/// The chance that Student's t is further from 0 than a statistic. With infinite degrees of freedom
/// that is the normal distribution's.
pub fn p_value(statistic: f64, freedom: f64) -> f64 {
    if freedom == f64::INFINITY || !statistic.is_finite() {
        return erfc(statistic.abs() / SQRT_2);
    }
    // The chance is the incomplete beta function of (a, 1/2) at 1 / (1 + ratio).
    let (ratio, a) = (statistic * statistic / freedom, freedom / 2.0);
    let (x, rest) = ((1.0 + ratio).recip(), (1.0 + ratio.recip()).recip());
    let log_beta = lgamma(a) + lgamma(0.5) - lgamma(a + 0.5);
    let front = (-a * ratio.ln_1p() - log_beta).exp() * rest.sqrt();
    if x < (a + 1.0) / (a + 2.5) {
        front / a / beta_fraction(a, 0.5, x)
    } else {
        1.0 - front / 0.5 / beta_fraction(0.5, a, rest)
    }
}

/// The denominator in formula 26.5.8 of Abramowitz and Stegun, summed from its far end.
fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    const PAIRS_OF_TERMS: u32 = 300;
    (0..PAIRS_OF_TERMS).rev().map(f64::from).fold(1.0, |tail, m| {
        let even = (m + 1.0) * (b - m - 1.0) * x / ((a + 2.0 * m + 1.0) * (a + 2.0 * m + 2.0));
        let odd = -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0));
        1.0 + odd / (1.0 + even / tail)
    })
}
