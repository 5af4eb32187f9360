//! Where each row stood in its partition, among all rows, whatever their weight.

use firesteel_core::device::Platform;
use firesteel_core::rows::Numbers;
use firesteel_core::{Result, require, zeroed};

use super::{Partition, Run};
use crate::memory::MemoryOf;

/// A bit for each position, which is set if the row there has weight 0. Without such rows it is
/// empty.
pub(super) struct Gaps(Vec<u64>);

/// A position, and how many of the rows before it have weight.
#[derive(Default)]
pub(super) struct Cursor {
    position: usize,
    rank: usize,
}

impl Gaps {
    pub(super) fn of<M>(weightless: &[Run<M>], rows: usize) -> Result<Self> {
        let mut bits: Vec<u64> = zeroed(if weightless.is_empty() { 0 } else { rows.div_ceil(64) })?;
        for chunk in weightless.iter().flat_map(|run| &run.chunks) {
            for position in (0..chunk.layout.rows).map(|row| chunk.numbers.get(row)) {
                require!(position < rows, "a row has the number {position}, among {rows} rows");
                bits[position / 64] |= 1 << (position % 64);
            }
        }
        Ok(Self(bits))
    }

    /// The position of the row that has this number among those that have weight. The numbers that
    /// share a cursor must rise.
    pub(super) fn position_of(&self, rank: usize, cursor: &mut Cursor) -> usize {
        while let Some(word) = self.0.get(cursor.position / 64) {
            let has_weight = word >> (cursor.position % 64) & 1 == 0;
            if has_weight && cursor.rank == rank {
                break;
            }
            cursor.rank += usize::from(has_weight);
            cursor.position += 1;
        }
        cursor.position + rank - cursor.rank
    }
}

/// One of a partition's runs, of rows that have weight or of the others.
pub(super) struct PositionedRun<'a, M> {
    pub(super) run: &'a Run<M>,
    pub(super) has_weight: bool,
    /// The positions of each chunk's rows.
    pub(super) positions: Vec<Numbers>,
}

impl<P: Platform> Partition<P> {
    pub(super) fn positioned_runs(&self) -> Result<Vec<PositionedRun<'_, MemoryOf<P>>>> {
        let gaps = Gaps::of(&self.weightless, self.all_rows())?;
        let positioned = self.all_runs().enumerate().map(|(at, run)| {
            let (has_weight, mut cursor) = (at < self.runs.len(), Cursor::default());
            let positions = run.chunks.iter().map(|chunk| {
                if !has_weight || self.weightless.is_empty() {
                    return chunk.numbers.clone();
                }
                let position = |row| gaps.position_of(chunk.numbers.get(row), &mut cursor);
                Numbers::of(&(0..chunk.layout.rows).map(position).collect::<Vec<_>>())
            });
            PositionedRun { run, has_weight, positions: positions.collect() }
        });
        Ok(positioned.collect())
    }
}
