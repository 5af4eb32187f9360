//! Products of sparse rows, and their conversions to and from dense ones.

use std::ops::Range;
use std::slice;
use std::sync::OnceLock;

use bytemuck::Pod;
use firesteel_core::operation::{SparseBlock, View};
use firesteel_core::{Access, Element, Result};

use super::buffer::{Buffer, raw};
use super::long_sums::LongSums;
use super::tiles::threads_for;
use crate::WorkerPool;
use crate::raw::{Base, Raw};

/// More tasks than threads, since rows differ in length.
const TASKS_PER_THREAD: usize = 8;

/// A packed vector that this operation does not write.
fn input<'a, T: Pod>(view: View, buffers: &[Buffer<'a>]) -> &'a [T] {
    let cells = &buffers[view.buffer].cells::<T>(Access::Read)[view.at.offset..][..view.at.len()];
    // SAFETY: nothing writes an operation's inputs while it runs.
    unsafe { slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) }
}

struct Entries<'a, T> {
    pointers: &'a [i32],
    columns: &'a [i32],
    values: &'a [T],
}

impl<'a, T: Element> Entries<'a, T> {
    fn new(block: SparseBlock, buffers: &[Buffer<'a>]) -> Self {
        let [pointers, columns] = [block.pointers, block.columns].map(|x| input(x, buffers));
        Self { pointers, columns, values: input(block.values, buffers) }
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        self.entries(span(self.pointers, row))
    }

    fn row_within(&self, row: usize, cols: &Range<usize>) -> impl Iterator<Item = (usize, T)> {
        let all = span(self.pointers, row);
        let columns = &self.columns[all.clone()];
        let is_inside = |col: Option<&i32>| col.is_none_or(|&col| cols.contains(&(col as usize)));
        if is_inside(columns.first()) && is_inside(columns.last()) {
            return self.entries(all);
        }
        let position = |col| all.start + columns.partition_point(|&other| (other as usize) < col);
        self.entries(position(cols.start)..position(cols.end))
    }

    fn entries(&self, span: Range<usize>) -> impl Iterator<Item = (usize, T)> {
        let columns = self.columns[span.clone()].iter().map(|&col| col as usize);
        columns.zip(self.values[span].iter().copied())
    }
}

fn span(pointers: &[i32], row: usize) -> Range<usize> {
    pointers[row] as usize..pointers[row + 1] as usize
}

fn element<T>(matrix: Raw<T>, row: usize, col: usize) -> *mut T {
    assert!(row < matrix.view.rows && col < matrix.view.cols, "an index is out of bounds");
    matrix.base.at(matrix.view.index(0, row, col))
}

/// Gives disjoint ranges of rows to threads.
fn share(
    workers: &WorkerPool,
    rows: usize,
    work: usize,
    each: usize,
    visit: impl Fn(Range<usize>) + Sync,
) {
    let threads = threads_for(work).min(workers.threads());
    let step = rows.div_ceil(threads * each);
    let visit = |task: usize| visit(task * step..rows.min((task + 1) * step));
    workers.team(threads).run(rows.div_ceil(step), &visit);
}

/// Adds `factor` times a row of B to a row of C.
///
/// # Safety
/// The memory is alive, and C's row is this thread's alone and no part of B.
#[inline]
unsafe fn add_row<T: Element>(factor: T, b: Raw<T>, from: usize, c: Raw<T>, to: usize) {
    let (from, to, width) = (element(b, from, 0), element(c, to, 0), c.view.cols);
    // SAFETY: both rows lie in their views, which are equally wide; the rest is the promise.
    unsafe {
        if (b.view.col_stride, c.view.col_stride) == (1, 1) {
            let from = slice::from_raw_parts(from, width);
            let to = slice::from_raw_parts_mut(to, width);
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = *to + factor * from);
        } else {
            for col in 0..width as isize {
                let to = to.offset(col * c.view.col_stride);
                *to = *to + factor * *from.offset(col * b.view.col_stride);
            }
        }
    }
}

#[expect(clippy::too_many_arguments)]
pub(super) fn multiply<T: Element>(
    workers: &WorkerPool,
    alpha: f64,
    a: SparseBlock,
    is_transposed: bool,
    b: View,
    beta: f64,
    c: View,
    buffers: &[Buffer<'_>],
) -> Result<()> {
    assert_eq!(b.at.cols, c.at.cols);
    let (a, alpha, beta) = (Entries::<T>::new(a, buffers), T::from_f64(alpha), T::from_f64(beta));
    let (b, c) = (raw::<T>(b, Access::Read, buffers), raw::<T>(c, Access::Write, buffers));
    let work = (a.values.len() + c.view.rows) * c.view.cols;
    // A transposed product has each task search every row for its columns, so it has few tasks.
    let tasks = if is_transposed { 1 } else { TASKS_PER_THREAD };
    let failure = OnceLock::new();
    share(workers, c.view.rows, work, tasks, |rows| {
        let mine = c.view.slice(&(0..1), &rows, &(0..c.view.cols)).by_lines();
        // SAFETY: these rows of C are this task's alone, and no part of B.
        let outcome = unsafe {
            if beta != T::ONE {
                let scaled = |_, old| if beta == T::ZERO { T::ZERO } else { beta * old };
                Raw { view: mine, base: c.base }.update(scaled);
            }
            if is_transposed {
                add_transposed(alpha, &a, b, c, rows)
            } else {
                add_product(alpha, &a, b, c, rows)
            }
        };
        outcome.unwrap_or_else(|error| _ = failure.set(error));
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Adds alpha A B to some rows of C.
///
/// # Safety
/// The memory is alive, and those rows are this thread's alone and no part of B.
unsafe fn add_product<T: Element>(
    alpha: T,
    a: &Entries<'_, T>,
    b: Raw<T>,
    c: Raw<T>,
    rows: Range<usize>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        for row in rows {
            let entries = span(a.pointers, row);
            if c.view.cols == 1 {
                let terms = a.entries(entries).map(|(col, value)| value * *element(b, col, 0));
                let (sum, to) = (terms.map(T::to_f64).sum::<f64>(), element(c, row, 0));
                *to = *to + alpha * T::from_f64(sum);
                continue;
            }
            let add = |(col, value)| add_row(alpha * value, b, col, c, row);
            if !LongSums::<T>::are_needed(entries.len()) {
                a.entries(entries).for_each(add);
                continue;
            }
            let mut sums = LongSums::new(c, row..row + 1)?;
            for entry in a.entries(entries) {
                add(entry);
                sums.count_term(row)?;
            }
            sums.finish();
        }
    }
    Ok(())
}

/// Adds alpha times A's transpose times B to some rows of C.
///
/// # Safety
/// As for [`add_product`].
unsafe fn add_transposed<T: Element>(
    alpha: T,
    a: &Entries<'_, T>,
    b: Raw<T>,
    c: Raw<T>,
    rows: Range<usize>,
) -> Result<()> {
    let may_be_long = LongSums::<T>::are_needed(b.view.rows);
    let mut sums = LongSums::new(c, if may_be_long { rows.clone() } else { 0..0 })?;
    // SAFETY: the caller's promise.
    unsafe {
        for row in 0..b.view.rows {
            let factor = alpha * *element(b, row, 0);
            for (col, value) in a.row_within(row, &rows) {
                if c.view.cols == 1 {
                    let to = element(c, col, 0);
                    *to = *to + value * factor;
                } else {
                    add_row(alpha * value, b, row, c, col);
                }
                if may_be_long {
                    sums.count_term(col)?;
                }
            }
        }
        sums.finish();
    }
    Ok(())
}

pub(super) fn expand<T: Element>(
    workers: &WorkerPool,
    a: SparseBlock,
    out: View,
    buffers: &[Buffer<'_>],
) {
    let (a, out) = (Entries::<T>::new(a, buffers), raw::<T>(out, Access::Write, buffers));
    share(workers, out.view.rows, a.values.len(), TASKS_PER_THREAD, |rows| {
        for row in rows {
            // SAFETY: the element lies in the view, and its row is this task's alone.
            a.row(row).for_each(|(col, value)| unsafe { *element(out, row, col) = value });
        }
    });
}

pub(super) fn compress<T: Element>(
    workers: &WorkerPool,
    x: View,
    to: SparseBlock,
    buffers: &[Buffer<'_>],
) {
    let (x, pointers) = (raw::<T>(x, Access::Read, buffers), input::<i32>(to.pointers, buffers));
    assert!(pointers[0] == 0 && pointers.is_sorted());
    let entries = pointers[x.view.rows] as usize;
    let columns = Base::new(&buffers[to.columns.buffer].cells::<i32>(Access::Write)[..entries]);
    let values = Base::new(&buffers[to.values.buffer].cells::<T>(Access::Write)[..entries]);
    share(workers, x.view.rows, x.view.len(), TASKS_PER_THREAD, |rows| {
        for row in rows {
            // SAFETY: X is not written, and the rows' spans are disjoint parts of the entries.
            unsafe {
                let all = (0..x.view.cols).map(|col| (col, *element(x, row, col)));
                for (at, (col, value)) in span(pointers, row).zip(all.filter(|x| x.1 != T::ZERO)) {
                    (*columns.at(at), *values.at(at)) = (col as i32, value);
                }
            }
        }
    });
}
