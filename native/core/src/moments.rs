//! Weighted means and spreads, merged with no subtraction of nearly equal numbers.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::message::packed;
use crate::zeroed;

/// A term of a sum of squares. It is 0 only if the distance is, even if its square underflows.
#[inline(always)]
pub fn weighted_square(weight: f64, distance: f64) -> f64 {
    let (square, size) = (weight * distance * distance, distance.abs());
    let least = if size < f64::MIN_POSITIVE { size } else { f64::MIN_POSITIVE };
    if least > square { least } else { square }
}

/// The mean and the spread of one feature.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Moment {
    /// The double that is nearest to the weighted mean.
    pub mean: f64,
    /// What `mean` lacks. Beside a large offset that can be much of the spread.
    pub remainder: f64,
    /// The weighted sum of squared distances from the mean. It is 0 only for a constant.
    pub squares: f64,
}

impl Moment {
    /// The moment of values whose mean is `distance` from `reference`.
    #[inline(always)]
    pub fn new(reference: f64, distance: f64, squares: f64) -> Self {
        // Knuth's two-sum finds the rounding error exactly.
        let mean = reference + distance;
        let taken = mean - reference;
        Self { mean, remainder: (reference - (mean - taken)) + (distance - taken), squares }
    }

    /// How far the mean lies above a value.
    #[inline(always)]
    pub fn above(self, origin: f64) -> f64 {
        (self.mean - origin) + self.remainder
    }

    /// The moment of two groups of values, each given with its weight. One weight may be 0.
    #[inline(always)]
    pub fn merged(first: (Self, f64), second: (Self, f64)) -> Self {
        // Starting from the lighter mean would round the heavier one to that one's precision.
        let ((heavy, heavy_weight), (light, light_weight)) =
            if first.1 >= second.1 { (first, second) } else { (second, first) };
        if light_weight == 0.0 {
            return heavy;
        }
        let share = light_weight / (heavy_weight + light_weight);
        let distance = light.above(heavy.mean) - heavy.remainder;
        let between = weighted_square(light_weight * (1.0 - share), distance);
        let squares = heavy.squares + light.squares + between;
        Self::new(heavy.mean, heavy.remainder + distance * share, squares)
    }
}

/// The moments of each feature over some rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moments {
    /// The sum of the weights. While it is 0 there may be no features.
    pub weight: f64,
    /// Each feature's weighted mean and spread.
    pub features: Vec<Moment>,
}

impl Moments {
    /// The nearest double to each mean.
    pub fn means(&self) -> Vec<f64> {
        self.features.iter().map(|moment| moment.mean).collect()
    }

    /// The root of one feature's weighted sum of squared distances from a value.
    pub fn norm_about(&self, feature: usize, origin: f64) -> f64 {
        let moment = self.features[feature];
        moment.squares.sqrt().hypot(moment.above(origin) * self.weight.sqrt())
    }

    /// Takes in further rows' moments.
    pub fn merge(&mut self, other: Self) {
        if self.weight == 0.0 {
            *self = other;
            return;
        }
        for (own, &theirs) in self.features.iter_mut().zip(&other.features) {
            *own = Moment::merged((*own, self.weight), (theirs, other.weight));
        }
        self.weight += other.weight;
    }
}

/// Moments as a message has them. If most features are 0 in every row, it lists the others.
#[derive(Serialize, Deserialize)]
struct Occurring<'a> {
    weight: f64,
    width: usize,
    /// The feature of each moment. It is empty if every feature has one.
    #[serde(with = "packed")]
    features: Vec<u32>,
    #[serde(serialize_with = "packed::serialize", deserialize_with = "owned")]
    moments: Cow<'a, [Moment]>,
}

fn owned<'de, D: Deserializer<'de>>(from: D) -> Result<Cow<'static, [Moment]>, D::Error> {
    packed::deserialize(from).map(Cow::Owned)
}

impl Serialize for Moments {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (weight, width) = (self.weight, self.features.len());
        let all = (0..).zip(self.features.iter().copied());
        let occurring = all.filter(|(_, moment)| *moment != Moment::default());
        let (features, moments) = if occurring.clone().count() > width / 2 {
            (Vec::new(), Cow::Borrowed(&self.features[..]))
        } else {
            let (features, moments) = occurring.unzip();
            (features, Cow::Owned(moments))
        };
        Occurring { weight, width, features, moments }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Moments {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Occurring { weight, width, features, moments } = Occurring::deserialize(from)?;
        if moments.len() == width {
            return Ok(Self { weight, features: moments.into_owned() });
        }
        let mut all = zeroed(width).map_err(D::Error::custom)?;
        for (feature, moment) in features.into_iter().zip(moments.iter().copied()) {
            *all.get_mut(feature as usize).ok_or(D::Error::custom("a feature is too high"))? =
                moment;
        }
        Ok(Self { weight, features: all })
    }
}
