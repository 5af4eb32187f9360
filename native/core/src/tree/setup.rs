//! What stays the same throughout a fit.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Binning, BoostingLoss, StateLayout};

/// All that a partition needs to derive its columns.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    /// How values become bins.
    pub binning: Arc<Binning>,
    /// What a histogram sums.
    pub statistic: Statistic,
    /// The most integers that one node's histogram can have.
    pub node_words: usize,
    /// How often each row counts in each tree, unless that is always once.
    pub bagging: Option<Bagging>,
    /// The loss, if the trees are boosted.
    pub loss: Option<BoostingLoss>,
    /// The partitions from this number on only validate. Sets, which have no numbers, are counted.
    pub validating: Option<usize>,
    /// Whether the bins stay with the rows, for a later fit that has the same thresholds.
    pub keeps_bins: bool,
}

impl Setup {
    /// What the fit derives for a page of this many rows.
    pub fn state_layout(&self, rows: usize, validates: bool) -> StateLayout {
        let bags = self.bagging.filter(|_| !validates).map_or(0, |it| it.bags);
        StateLayout { rows, is_boosted: self.loss.is_some(), bags }
    }
}

/// The draws that give each row its count in each tree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bagging {
    /// How many trees grow at once.
    pub bags: usize,
    /// A count's mean.
    pub rate: f64,
    /// Whether the counts are Poisson's, or else 0 or 1.
    pub has_replacement: bool,
    /// A partition adds its number to this, and each round of boosting adds 1.
    pub seed: i64,
    /// If set, each stretch of this many rows is seeded apart, so that threads can share the draws.
    pub rows_per_seed: Option<usize>,
}

/// The integers in a histogram's cell. Rows count as often as their bag has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Statistic {
    /// The rows of each of so many classes, where every weight is 1.
    Counts(usize),
    /// The rows, and then the weight of each of so many classes.
    Weights(usize),
    /// The rows, their weight, and the weighted sums of their targets and of those squared.
    Moments {
        /// Without weights the second integer stays 0, and the first serves for it.
        is_weighted: bool,
    },
}

impl Statistic {
    /// The integers in a cell.
    #[inline]
    pub fn words(self) -> usize {
        match self {
            Self::Counts(classes) => classes,
            Self::Weights(classes) => classes + 1,
            Self::Moments { .. } => 4,
        }
    }
}

/// How the terms of a node's rows become integers. The solver chooses it so that no sum overflows,
/// and so that the node's own spread has enough digits.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Frame {
    /// What is subtracted from each target.
    pub origin: f64,
    /// The powers of 2 that multiply a weight, a weighted target and its weighted square.
    pub scales: [f64; 3],
}

impl Frame {
    /// One row's three terms. `histograms.cu` computes the same bits.
    #[inline(always)]
    pub fn terms(&self, target: f64, weight: f64) -> [i64; 3] {
        let centred = target - self.origin;
        let terms = [weight, weight * centred, weight * centred * centred];
        [0, 1, 2].map(|at| (terms[at] * self.scales[at]).round_ties_even() as i64)
    }
}
