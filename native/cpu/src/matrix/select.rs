//! Picks rows by their numbers, and each row's greatest values.

use std::slice;

use firesteel_core::operation::View;
use firesteel_core::{Access, Element, Result, ranges, zeroed};

use super::buffer::{Buffer, raw};
use super::tiles::{Grid, Patch, TASK, TILE, threads_for};
use crate::WorkerPool;
use crate::simd::vectorized;

/// One comparison rules out this many values together, once a row's best have been seen.
const GROUP: usize = 16;

pub(super) fn gather<T: Element>(
    workers: &WorkerPool,
    [x, rows, out]: [View; 3],
    buffers: &[Buffer<'_>],
) {
    let (x, rows) = (raw::<T>(x, Access::Read, buffers), raw::<f64>(rows, Access::Read, buffers));
    let (grid, out) = (Grid::new(out.at, TILE, false), raw::<T>(out, Access::Write, buffers));
    assert_eq!(rows.view.len(), out.view.rows);
    grid.share(
        workers,
        || [T::ZERO; TILE],
        |patch, tile| {
            for row in patch.rows.clone() {
                let line = |row| Patch { rows: row..row + 1, cols: patch.cols.clone() };
                let to = out.packed(&line(row)).expect("the output is row-major");
                // SAFETY: no input is written, patches are disjoint, and `read` checks the row.
                unsafe {
                    let from = x.read(&line(*rows.base.at(rows.view.offset + row) as usize), tile);
                    slice::from_raw_parts_mut(to, from.len()).copy_from_slice(from);
                }
            }
        },
    );
}

pub(super) fn top_k<T: Element>(
    workers: &WorkerPool,
    [x, values, columns]: [View; 3],
    buffers: &[Buffer<'_>],
) -> Result<()> {
    let (x, values) =
        (raw::<T>(x, Access::Read, buffers), raw::<T>(values, Access::Write, buffers));
    let columns = raw::<f64>(columns, Access::Write, buffers);
    let (shape, count) = (x.view, values.view.cols);
    assert!([values.view, columns.view].iter().all(|it| (it.rows, it.cols) == (shape.rows, count)));
    let bands: Vec<_> = ranges(0..shape.rows, TASK.div_ceil(shape.cols)).collect();
    let rank_band = |band: usize| {
        let (mut best, mut tile) = (Best::new(count, shape.cols)?, [T::ZERO; TILE]);
        for row in bands[band].clone() {
            for cols in ranges(0..shape.cols, TILE) {
                let (first, patch) = (cols.start, Patch { rows: row..row + 1, cols });
                // SAFETY: the input is not written.
                best.offer(first, unsafe { x.read(&patch, &mut tile) });
            }
            for (place, col) in best.finish().enumerate() {
                // SAFETY: the indices are inside their views, and each row is one thread's.
                unsafe {
                    let value = *x.base.at(shape.index(0, row, col));
                    *values.base.at(values.view.index(0, row, place)) = value;
                    *columns.base.at(columns.view.index(0, row, place)) = col as f64;
                }
            }
        }
        Ok(())
    };
    workers.map(threads_for(shape.len()), bands.len(), rank_band).into_iter().collect()
}

/// The candidates for one row's greatest values.
struct Best {
    count: usize,
    /// Each is a value's [`rank`] above its column, so that the least is the best.
    entries: Vec<u128>,
    length: usize,
    /// A later value must beat this one. It is NaN until there is such a value.
    bar: f64,
}

impl Best {
    fn new(count: usize, width: usize) -> Result<Self> {
        let entries = zeroed((2 * count + GROUP).min(width + 1))?;
        Ok(Self { count, entries, length: 0, bar: f64::NAN })
    }

    fn offer<T: Element>(&mut self, first: usize, values: &[T]) {
        vectorized!(for (index, group) in values.chunks(GROUP).enumerate() {
            let bar = self.bar;
            if group.iter().fold(true, |all, value| all & (value.to_f64() <= bar)) {
                continue;
            }
            for (col, value) in (first + index * GROUP..).zip(group) {
                self.entries[self.length] = u128::from(rank(value.to_f64())) << 64 | col as u128;
                self.length += if value.to_f64() <= bar { 0 } else { 1 };
                if self.length == self.entries.len() {
                    self.prune();
                }
            }
        });
    }

    fn prune(&mut self) {
        let (_, last, _) = self.entries[..self.length].select_nth_unstable(self.count - 1);
        (self.bar, self.length) = (f64::from_bits(flipped((*last >> 64) as u64)), self.count);
    }

    /// The best columns in order. The next value that is offered starts a new row.
    fn finish(&mut self) -> impl Iterator<Item = usize> {
        self.prune();
        (self.length, self.bar) = (0, f64::NAN);
        self.entries[..self.count].sort_unstable();
        self.entries[..self.count].iter().map(|&entry| entry as usize)
    }
}

/// A number that falls as the value rises, and is least for a NaN.
#[inline(always)]
fn rank(value: f64) -> u64 {
    if value.is_nan() { 0 } else { flipped((value + 0.0).to_bits()) }
}

#[inline(always)]
fn flipped(bits: u64) -> u64 {
    if bits >> 63 == 1 { bits } else { bits ^ (u64::MAX >> 1) }
}
