//! The passes of trees, and the columns that a partition derives for them.
//!
//! A page of bins lies on its rows' device if that has room, and else on the host, where the CPU
//! works on it. Either gives the same bits.

mod binning;
mod growth;
mod histograms;
mod sample;
mod storage;

use std::sync::Arc;

use firesteel_core::device::Platform;

use self::binning::Bins;
use self::growth::Growth;
use super::Partition;

/// What a partition has derived for trees.
pub(super) struct TreeColumns<M> {
    /// The bins of the last fit that asked to keep them.
    bins: Option<Arc<Bins<M>>>,
    /// A pass takes its fit's columns out while it runs, so one that fails leaves none half written.
    fits: Vec<Growth<M>>,
}

impl<M> Default for TreeColumns<M> {
    fn default() -> Self {
        Self { bins: None, fits: Vec::new() }
    }
}

impl<P: Platform> Partition<P> {
    /// Frees what a fit of trees has derived. A fit whose solver is elsewhere cannot call this, and
    /// leaves its columns to give way to the next fit's.
    pub fn end_tree_fit(&self, fit: u64) {
        self.trees.lock().fits.retain(|it| it.fit != fit);
    }

    /// Whether the rows only validate, if the partition has this index among those of a pass.
    fn validates(&self, index: usize, validating: Option<usize>) -> bool {
        let number = if self.area.is_some() { self.number } else { index };
        validating.is_some_and(|first| number >= first)
    }
}
