//! The sample of values from which trees take their thresholds.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Pass, Sizes};
use crate::message::packed;
use crate::random::{Generator, java_longs};
use crate::{Result, require};

/// Up to this fraction Spark draws the gaps between the chosen rows, and not a number for each row.
const MOST_FOR_GAPS: f64 = 0.4;
/// Spark raises a smaller draw to this before it takes the logarithm.
const LEAST_DRAW: f64 = 5e-11;

/// Takes the values that are not 0 from the rows that `RDD.sample` would choose, whatever their
/// weight. The columns have the user's numbers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    /// The features in a row.
    pub width: usize,
    /// The columns that are wanted.
    pub columns: Range<usize>,
    /// Each row's chance.
    pub fraction: f64,
    /// The seed of the partitions' seeds.
    pub seed: i64,
    /// See [`Setup::validating`](crate::tree::Setup::validating).
    pub validating: Option<usize>,
    /// If more values are found, they are only counted.
    pub most: usize,
}

/// One value of a chosen row.
#[allow(missing_docs)]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct SampledValue {
    pub column: u64,
    pub value: f64,
    pub weight: f64,
}

/// The values of a sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampled {
    /// How many values were found.
    pub found: usize,
    /// The request's [`most`](Sample::most).
    pub most: usize,
    /// The values in any order, or none if there are too many.
    #[serde(with = "packed")]
    pub values: Vec<SampledValue>,
}

impl Sampled {
    /// Takes in more values, of which `found` were found.
    pub fn add(&mut self, found: usize, mut values: Vec<SampledValue>) {
        self.found += found;
        if self.found > self.most {
            self.values = Vec::new();
        } else if self.values.is_empty() {
            self.values = values;
        } else {
            self.values.append(&mut values);
        }
    }
}

impl Sample {
    /// The positions that are chosen from a partition of this many rows, in order.
    pub fn positions(&self, partition: usize, rows: usize) -> Vec<usize> {
        let seed = java_longs(self.seed).nth(partition).expect("the seeds never end");
        let mut generator = Generator::seeded(seed);
        if self.fraction > MOST_FOR_GAPS {
            return (0..rows).filter(|_| generator.uniform() <= self.fraction).collect();
        }
        let per_row = libm::log1p(-self.fraction);
        let mut gap = || (libm::log(generator.uniform().max(LEAST_DRAW)) / per_row) as i32 as usize;
        let all = std::iter::successors(Some(gap()), |last| Some(last + 1 + gap()));
        all.take_while(|&position| position < rows).collect()
    }
}

impl Pass for Sample {
    type Output = Sampled;

    fn check(&self) -> Result<()> {
        let Self { ref columns, width, fraction, .. } = *self;
        require!(!columns.is_empty() && columns.end <= width, "rows lack the columns {columns:?}");
        require!(
            fraction.is_sign_positive() && fraction.is_normal(),
            "a sample has the fraction {fraction}"
        );
        Ok(())
    }

    fn sizes(&self) -> Sizes {
        Sizes { width: self.width, ..Sizes::default() }
    }

    fn merge(total: &mut Sampled, other: Sampled) {
        total.add(other.found, other.values);
    }
}
