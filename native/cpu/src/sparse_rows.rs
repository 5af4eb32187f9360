//! Multiplies a caller's compressed sparse rows by some vectors, where they lie.

use std::cell::Cell;
use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::rows::{bad_column, check_pointers};
use firesteel_core::{Access, Element, HostArray, Result, ranges, require};

use crate::WorkerPool;
use crate::raw::Base;

/// The terms that are summed under one pin: about 2 ms for a thread that gets no help.
const PINNED_TERMS: usize = 512 << 10;
/// The terms that make another thread worth waking.
const TASK_TERMS: usize = 16 << 10;
/// The row pointers that are copied and checked at once.
const POINTERS: usize = 64 << 10;
const NO_BAD_COLUMN: u64 = u64::MAX;

/// Compressed sparse rows in a caller's arrays. Their values may be anything, even NaN.
pub struct SparseRows<'a, T> {
    /// The features in a row.
    pub width: usize,
    /// Where each row starts, and where the last ends.
    pub pointers: &'a dyn HostArray<i32>,
    /// The column of each value.
    pub columns: &'a dyn HostArray<i32>,
    /// The stored values.
    pub values: &'a dyn HostArray<T>,
}

/// Some rows whose arrays are pinned. Their pointers have been checked against those arrays.
struct Window<'a, T> {
    width: usize,
    sets: usize,
    first_row: usize,
    ends: &'a [i32],
    columns: Base<i32>,
    values: Base<T>,
    vectors: Base<f64>,
    /// The products of the window's first row come first.
    products: Base<f64>,
    /// The first bad column in the low half, and its row in the high half.
    bad_column: &'a AtomicU64,
}

impl<T: Element> SparseRows<'_, T> {
    /// Writes each row's product with each vector. The vectors lie one after another. A row's terms
    /// are added in their order, so the threads change no bit.
    pub fn multiply(
        &self,
        workers: &WorkerPool,
        vectors: &dyn HostArray<f64>,
        products: &dyn HostArray<f64>,
    ) -> Result<()> {
        let (rows, width) = (self.pointers.length().saturating_sub(1), self.width);
        let sets = vectors.length().checked_div(width).unwrap_or(0);
        require!(sets > 0 && rows * sets == products.length(), "the products do not fit the rows");
        let inputs = [vectors.identity(), self.values.identity()];
        require!(!inputs.contains(&products.identity()), "the products are in an input's array");
        let stored = self.values.length().min(self.columns.length());
        for stretch in ranges(0..rows, POINTERS.min(PINNED_TERMS / sets).max(1)) {
            let mut ends = vec![0; stretch.len() + 1];
            self.pointers.read(stretch.start, &mut ends)?;
            check_pointers(&ends, stretch.start, stored)?;
            let mut first = 0;
            while first < stretch.len() {
                let fits = |&end: &i32| (end - ends[first]) as usize * sets <= PINNED_TERMS;
                let count = ends[first + 1..].partition_point(fits).max(1);
                let window = (stretch.start + first, &ends[first..=first + count]);
                self.multiply_window(workers, window, vectors, products)?;
                first += count;
            }
        }
        Ok(())
    }

    fn multiply_window(
        &self,
        workers: &WorkerPool,
        (first_row, ends): (usize, &[i32]),
        vectors: &dyn HostArray<f64>,
        products: &dyn HostArray<f64>,
    ) -> Result<()> {
        let (width, sets, rows) = (self.width, vectors.length() / self.width, ends.len() - 1);
        let tasks = ((ends[rows] - ends[0]) as usize * sets / TASK_TERMS).clamp(1, rows);
        let (team, bad_column_at) = (workers.team(tasks), AtomicU64::new(NO_BAD_COLUMN));
        pinned(self.columns, Access::Read, |columns| {
            pinned(self.values, Access::Read, |values| {
                pinned(vectors, Access::Read, |vectors| {
                    pinned(products, Access::Write, |products| {
                        let window = Window {
                            width,
                            sets,
                            first_row,
                            ends,
                            columns: Base::new(columns),
                            values: Base::new(values),
                            vectors: Base::new(vectors),
                            products: Base::new(&products[first_row * sets..][..rows * sets]),
                            bad_column: &bad_column_at,
                        };
                        let part = |task: usize| rows * task / tasks..rows * (task + 1) / tasks;
                        // SAFETY: the arrays are pinned, and the tasks' rows do not overlap.
                        team.run(tasks, &|task| unsafe { window.multiply(part(task)) });
                        Ok(())
                    })
                })
            })
        })?;
        match bad_column_at.into_inner() {
            NO_BAD_COLUMN => Ok(()),
            found => Err(bad_column((found >> 32) as usize, found as i32, width)),
        }
    }
}

/// Does work that may fail under a pin.
fn pinned<T>(
    array: &dyn HostArray<T>,
    access: Access,
    work: impl Fn(&[Cell<T>]) -> Result<()>,
) -> Result<()> {
    let mut outcome = Ok(());
    array.pin(access, &mut |cells| outcome = work(cells))?;
    outcome
}

impl<T: Element> Window<'_, T> {
    /// # Safety
    /// The arrays must be pinned, and these rows' products this thread's alone.
    unsafe fn multiply(&self, rows: Range<usize>) {
        // SAFETY: the pinned array holds at least `sets` vectors, and this call only reads it.
        let vectors = unsafe { slice::from_raw_parts(self.vectors.at(0), self.sets * self.width) };
        for row in rows {
            for (set, vector) in vectors.chunks_exact(self.width).enumerate() {
                let mut sum = 0.0;
                for at in self.ends[row] as usize..self.ends[row + 1] as usize {
                    // SAFETY: the checked pointers lie within both arrays. Another thread may
                    // change a column, so it is read once, and checked as it was read.
                    let (column, value) =
                        unsafe { (self.columns.at(at).read_volatile(), *self.values.at(at)) };
                    let Some(coefficient) = vector.get(column as usize) else {
                        let row = (self.first_row + row) as u64;
                        self.bad_column.fetch_min(row << 32 | u64::from(column as u32), Relaxed);
                        return;
                    };
                    sum += value.to_f64() * coefficient;
                }
                // SAFETY: the window has `sets` products for each row, and the caller promises
                // that no other thread has this row.
                unsafe { *self.products.at(row * self.sets + set) = sum };
            }
        }
    }
}
