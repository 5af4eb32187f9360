//! Keeps sums accurate that grow in an `f32` matrix, a row of terms at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use firesteel_core::{Element, Error, Precision, Result, zeroed};

use crate::raw::Raw;

/// Moves a row into `f64` totals after every 256 terms. Only rows with that many need the memory.
pub(super) struct LongSums<T> {
    matrix: Raw<T>,
    first_row: usize,
    /// Each row's terms since it was last moved.
    counts: Vec<u8>,
    totals: HashMap<usize, Vec<f64>>,
}

impl<T: Element> LongSums<T> {
    /// Whether a sum of so many terms would lose accuracy without this.
    pub(super) fn are_needed(terms: usize) -> bool {
        T::PRECISION == Precision::Single && terms > 512
    }

    pub(super) fn new(matrix: Raw<T>, rows: Range<usize>) -> Result<Self> {
        let counts = zeroed(rows.len())?;
        Ok(Self { matrix, first_row: rows.start, counts, totals: HashMap::new() })
    }

    /// Notes that a term was added to a row.
    ///
    /// # Safety
    /// The memory is alive, and the row is this thread's alone.
    #[inline]
    pub(super) unsafe fn count_term(&mut self, row: usize) -> Result<()> {
        let count = &mut self.counts[row - self.first_row];
        *count = count.wrapping_add(1);
        // SAFETY: the caller's promise.
        if *count == 0 { unsafe { self.set_aside(row) } } else { Ok(()) }
    }

    /// # Safety
    /// As for [`count_term`](Self::count_term).
    #[cold]
    unsafe fn set_aside(&mut self, row: usize) -> Result<()> {
        let sums = self.row(row);
        let no_room = |_| Error::OutOfMemory("there is no memory for a product's sums".into());
        self.totals.try_reserve(1).map_err(no_room)?;
        let totals = match self.totals.entry(row) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(zeroed(sums.view.cols)?),
        };
        // SAFETY: the caller's promise.
        unsafe {
            sums.update(|col, sum| {
                totals[col] += sum.to_f64();
                T::ZERO
            });
        }
        Ok(())
    }

    /// Adds the totals back to their rows.
    ///
    /// # Safety
    /// As for [`count_term`](Self::count_term), for every row that was counted.
    pub(super) unsafe fn finish(self) {
        for (&row, totals) in &self.totals {
            // SAFETY: the caller's promise.
            unsafe { self.row(row).update(|col, sum| T::from_f64(totals[col] + sum.to_f64())) };
        }
    }

    fn row(&self, row: usize) -> Raw<T> {
        let view = self.matrix.view;
        Raw { view: view.slice(&(0..1), &(row..row + 1), &(0..view.cols)), ..self.matrix }
    }
}
