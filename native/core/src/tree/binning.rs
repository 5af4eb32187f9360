//! How values become bins.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::message::packed;
use crate::{Error, Result, require};

/// A bin's number takes at most two bytes.
pub const MOST_BINS: usize = 1 << 16;

/// The features that are binned: the categorical ones, and the others that have a threshold. Trees
/// number features by their places here, so those that never vary cost nothing.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binning {
    /// The features in a row.
    pub width: usize,
    /// The binned features, whose columns rise.
    #[serde(with = "packed")]
    pub features: Vec<Feature>,
    /// The thresholds of all continuous features.
    #[serde(with = "packed")]
    pub thresholds: Vec<f64>,
}

/// One binned feature. `feature.cuh` has the same fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Feature {
    /// The user's number for it.
    pub column: u32,
    /// How many bins it has. A continuous feature has one threshold fewer.
    pub bins: u32,
    /// Where its thresholds start, or [`CATEGORICAL`](Self::CATEGORICAL).
    pub first: u32,
    /// The bin of the value 0, which sparse pages leave out.
    pub zero_bin: u32,
}

impl Feature {
    /// Stands for the thresholds of a feature whose values are its bins.
    pub const CATEGORICAL: u32 = u32::MAX;

    /// Whether its values name categories.
    pub fn is_categorical(&self) -> bool {
        self.first == Self::CATEGORICAL
    }
}

impl Binning {
    /// Adds a continuous feature after the others.
    pub fn push_continuous(&mut self, column: u32, thresholds: &[f64]) {
        let (bins, first) = (thresholds.len() as u32 + 1, self.thresholds.len() as u32);
        let zero_bin = thresholds.partition_point(|&it| it < 0.0) as u32;
        self.features.push(Feature { column, bins, first, zero_bin });
        self.thresholds.extend(thresholds);
    }

    /// Adds a categorical feature after the others.
    pub fn push_categorical(&mut self, column: u32, bins: u32) {
        self.features.push(Feature { column, bins, first: Feature::CATEGORICAL, zero_bin: 0 });
    }

    /// A continuous feature's thresholds.
    #[inline]
    pub fn thresholds_of(&self, feature: &Feature) -> &[f64] {
        &self.thresholds[feature.first as usize..][..feature.bins as usize - 1]
    }

    /// The place of one of the user's columns, if it is binned.
    #[inline]
    pub fn find(&self, column: u32) -> Option<usize> {
        self.features.binary_search_by_key(&column, |it| it.column).ok()
    }

    /// The most bins that a feature has.
    pub fn most_bins(&self) -> usize {
        self.features.iter().map(|it| it.bins as usize).fold(1, usize::max)
    }

    /// The bytes in a bin's number.
    pub fn bin_bytes(&self) -> usize {
        if self.most_bins() > 256 { 2 } else { 1 }
    }

    /// A value's bin. As in Spark, a category loses any fraction.
    #[inline]
    pub fn bin(&self, feature: &Feature, value: f64) -> Result<u32> {
        if !feature.is_categorical() {
            return Ok(self.thresholds_of(feature).partition_point(|&it| it < value) as u32);
        }
        if value >= 0.0 && value < f64::from(feature.bins) {
            return Ok(value as u32);
        }
        Err(Error::InvalidArgument(format!(
            "feature {} has the categories 0 to {}, but a row gives it the value {value:?}",
            feature.column,
            feature.bins - 1
        )))
    }

    /// Refuses what kernels could not take on trust.
    pub fn check(&self) -> Result<()> {
        let is_sound = |it: &Feature| {
            let end = it.first as usize + it.bins as usize;
            (it.column as usize) < self.width
                && it.zero_bin < it.bins
                && it.bins as usize <= MOST_BINS
                && (it.is_categorical() || end <= self.thresholds.len() + 1)
        };
        let rise = self.features.is_sorted_by(|left, right| left.column < right.column);
        require!(rise && self.features.iter().all(is_sound), "the binning is unsound");
        Ok(())
    }
}
