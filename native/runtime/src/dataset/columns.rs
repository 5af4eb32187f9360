//! The derived columns of a partition, which it keeps on the host from one pass to the next.

use parking_lot::Mutex;

use crate::cpu::ReservedBlock;

/// A fit that is cancelled leaves its columns behind, so the oldest give way.
const MOST_COLUMNS: usize = 4;

pub(super) struct Column {
    pub(super) id: u64,
    pub(super) version: usize,
    /// An `f64` for each row, in the order of the partition's chunks.
    pub(super) block: ReservedBlock,
}

/// A pass takes its column out while it runs, so one that fails leaves no half-written version.
#[derive(Default)]
pub(super) struct DerivedColumns(Mutex<Vec<Column>>);

impl DerivedColumns {
    pub(super) fn take(&self, id: u64) -> Option<Column> {
        let mut all = self.0.lock();
        let index = all.iter().position(|column| column.id == id)?;
        Some(all.remove(index))
    }

    pub(super) fn keep(&self, column: Column) {
        let mut all = self.0.lock();
        all.insert(0, column);
        all.truncate(MOST_COLUMNS);
    }
}
