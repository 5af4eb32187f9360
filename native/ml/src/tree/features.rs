//! Decides each feature's bins, and whether its categories are ordered.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_core::tree::{Binning, Feature, MOST_BINS};
use firesteel_core::{Result, require};

use super::{Trees, thresholds};
use crate::{Algebra, Passes, Summary};

/// The sample has about this many rows, or the square of the number of bins if that is more.
const LEAST_SAMPLE: i32 = 10_000;

pub(super) struct Features {
    pub(super) binning: Arc<Binning>,
    /// Whether any page may be sparse. Nothing tells of the rows that have no weight.
    pub(super) may_be_sparse: bool,
    /// With at most this many categories, every subset of a feature's categories is tried.
    most_unordered: usize,
    /// The bins that Spark counts for each categorical feature.
    counted: BTreeMap<usize, usize>,
}

impl Features {
    pub(super) fn find(
        problem: &Trees,
        summary: &Summary,
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<Self> {
        let Trees { max_bins, ref categorical, .. } = *problem;
        require!(
            (2..=MOST_BINS).contains(&max_bins),
            "maxBins is {max_bins}, but must be from 2 to {MOST_BINS}"
        );
        let (width, bins) = (summary.width, max_bins.min(summary.rows));
        let most_unordered =
            if problem.classes > 2 { (bins / 2 + 1).ilog2() as usize + 1 } else { 0 };
        let mut counted = BTreeMap::new();
        for &[column, categories] in categorical {
            require!(
                column < width,
                "feature {column} is categorical, but rows have {width} features"
            );
            require!(
                categories <= bins,
                "feature {column} has {categories} categories, but maxBins is {max_bins} and there are {} \
                 rows: neither may be less",
                summary.rows
            );
            let own = match categories {
                0 | 1 => bins,
                _ if categories <= most_unordered => (1 << (categories - 1)) - 1,
                _ => categories,
            };
            counted.insert(column, own);
        }

        let mut continuous = Vec::new();
        if counted.len() < width {
            // Spark squares in 32 bits.
            let wanted = (bins as i32).wrapping_mul(bins as i32).max(LEAST_SAMPLE);
            let fraction = (f64::from(wanted) / summary.rows as f64).min(1.0);
            let is_continuous = |column| !counted.contains_key(&column);
            continuous = thresholds::find(
                problem,
                summary,
                (bins, fraction),
                &is_continuous,
                algebra,
                passes,
            )?;
        }
        let (mut binning, mut continuous) =
            (Binning { width, ..Binning::default() }, continuous.into_iter().peekable());
        for &[column, categories] in categorical.iter().chain([&[width, 0]]) {
            while let Some((own, thresholds)) = continuous.next_if(|it| it.0 < column) {
                binning.push_continuous(own as u32, &thresholds);
            }
            if categories > 0 {
                binning.push_categorical(column as u32, categories as u32);
            }
        }
        let may_be_sparse = summary.has_sparse_rows() || summary.kept_rows < summary.rows;
        Ok(Self { binning: Arc::new(binning), may_be_sparse, most_unordered, counted })
    }

    pub(super) fn is_unordered(&self, feature: &Feature) -> bool {
        feature.is_categorical() && feature.bins as usize <= self.most_unordered
    }

    /// The bins by which Spark reckons a column's memory, given its place if it is binned.
    pub(super) fn counted_bins(&self, column: usize, place: Option<usize>) -> usize {
        let own = || place.map_or(1, |place| self.binning.features[place].bins as usize);
        self.counted.get(&column).copied().unwrap_or_else(own)
    }
}
