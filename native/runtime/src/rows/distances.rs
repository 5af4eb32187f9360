//! Each row's distance from its nearest centre, kept from one draw of k-means|| to the next, so
//! that a step measures only the centres that the step before it drew.

use parking_lot::Mutex;

use crate::cpu::ReservedBlock;

/// A fit that is cancelled between two draws leaves its distances behind, so the oldest give way.
const MOST_SERIES: usize = 4;

pub(super) struct Distances {
    pub(super) series: usize,
    /// How many of the series' centres have been measured.
    pub(super) centres: usize,
    /// An `f64` for each dense row, and then for each sparse one.
    pub(super) block: ReservedBlock,
}

/// Those of the fits that are drawing from a partition. Losing any costs only time.
#[derive(Default)]
pub(super) struct KeptDistances(Mutex<Vec<Distances>>);

impl KeptDistances {
    pub(super) fn take(&self, series: usize) -> Option<Distances> {
        let mut all = self.0.lock();
        let index = all.iter().position(|it| it.series == series)?;
        Some(all.remove(index))
    }

    pub(super) fn keep(&self, distances: Distances) {
        let mut all = self.0.lock();
        all.insert(0, distances);
        all.truncate(MOST_SERIES);
    }
}
