//! Moves small tiles between views of any layout and packed values, so that each loop over elements
//! is written once.

use std::ops::Range;
use std::slice;

use firesteel_core::operation::View;
use firesteel_core::{Access, Element, Precision, Strided};

use super::buffer::{Buffer, raw};
use crate::WorkerPool;
use crate::raw::Raw;

/// The most elements in a tile. A few tiles stay in the first-level cache.
pub(super) const TILE: usize = 1024;
/// The elements that repay a thread's help.
pub(super) const TASK: usize = 16 * TILE;

/// The most tiles that a thread takes at once.
const LONGEST_TASK: usize = 512;

/// The threads worth using on this many elements.
pub(super) fn threads_for(elements: usize) -> usize {
    (elements / TASK / 2).max(1)
}

/// Part of a matrix.
#[derive(Clone)]
pub(super) struct Patch {
    pub(super) rows: Range<usize>,
    pub(super) cols: Range<usize>,
}

impl Patch {
    pub(super) fn len(&self) -> usize {
        self.rows.len() * self.cols.len()
    }
}

/// A matrix cut into equal patches, which are numbered row by row.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    shape: [usize; 2],
    step: [usize; 2],
}

impl Grid {
    /// Patches of at most `size` elements: long, or else square.
    pub(super) fn new(view: Strided, size: usize, is_square: bool) -> Self {
        let widest = if is_square { size / view.rows.min(size.isqrt()) } else { size };
        let width = view.cols.min(widest);
        Self { shape: [view.rows, view.cols], step: [size / width, width] }
    }

    /// The patches down and across.
    pub(super) fn counts(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.shape[axis].div_ceil(self.step[axis]))
    }

    pub(super) fn len(&self) -> usize {
        self.counts().iter().product()
    }

    pub(super) fn patch(&self, index: usize) -> Patch {
        let across = self.counts()[1];
        let part = |axis: usize, index: usize| {
            index * self.step[axis]..self.shape[axis].min((index + 1) * self.step[axis])
        };
        Patch { rows: part(0, index / across), cols: part(1, index % across) }
    }

    /// Gives each patch of a grid of tiles to one thread, with memory that `start` made for it.
    pub(super) fn share<M>(
        &self,
        workers: &WorkerPool,
        start: impl Fn() -> M + Sync,
        visit: impl Fn(&Patch, &mut M) + Sync,
    ) {
        let (count, threads) = (self.len(), threads_for(self.shape[0] * self.shape[1]));
        // Threads that start on the same huge page would wait for each other's fault.
        let per_task =
            (count / threads.min(workers.threads()) / 8).clamp(TASK / TILE, LONGEST_TASK);
        workers.team(threads).run(count.div_ceil(per_task), &|task| {
            let mut memory = start();
            for index in (task * per_task..count).take(per_task) {
                visit(&self.patch(index), &mut memory);
            }
        });
    }
}

impl<T: Element> Raw<T> {
    /// The address of a patch whose elements follow each other, row by row.
    #[inline(always)]
    pub(super) fn packed(self, patch: &Patch) -> Option<*mut T> {
        let Strided { rows, cols, row_stride, col_stride, .. } = self.view;
        assert!(patch.rows.end <= rows && patch.cols.end <= cols && patch.len() > 0);
        let is_packed = (col_stride == 1 || patch.cols.len() == 1)
            && (patch.rows.len() == 1 || row_stride == patch.cols.len() as isize);
        is_packed.then(|| self.base.at(self.view.index(0, patch.rows.start, patch.cols.start)))
    }

    /// A patch's elements, row by row: where they lie if they are packed, or else copied to the tile.
    ///
    /// # Safety
    /// The buffer stays borrowed, and nothing writes these elements while the slice is in use.
    #[inline(always)]
    pub(super) unsafe fn read<'a>(self, patch: &Patch, tile: &'a mut [T]) -> &'a [T] {
        // SAFETY: the caller's promise, and the patch is inside the view.
        unsafe {
            if let Some(start) = self.packed(patch) {
                return slice::from_raw_parts(start, patch.len());
            }
            walk(self, patch, tile, |from, to| *to = *from);
        }
        &tile[..patch.len()]
    }

    /// # Safety
    /// The buffer is writable and still borrowed, and no other thread uses these elements.
    #[inline(always)]
    pub(super) unsafe fn write(self, patch: &Patch, from: &mut [T]) {
        // SAFETY: as in `read`.
        walk(self, patch, from, |to, from| unsafe { *to = *from });
    }
}

/// A view of either precision. Use it only while its buffer is borrowed.
#[derive(Clone, Copy)]
pub(super) enum Elements {
    Single(Raw<f32>),
    Double(Raw<f64>),
}

impl Elements {
    pub(super) fn new(view: View, access: Access, buffers: &[Buffer<'_>]) -> Self {
        match view.precision {
            Precision::Single => Self::Single(raw(view, access, buffers)),
            Precision::Double => Self::Double(raw(view, access, buffers)),
        }
    }

    /// # Safety
    /// The buffer is still borrowed, and no other thread writes these elements.
    pub(super) unsafe fn load(self, patch: &Patch, to: &mut [f64]) {
        // SAFETY: the caller's promise, and `walk` stays inside the view.
        unsafe {
            match self {
                Self::Single(from) => walk(from, patch, to, |from, to| *to = (*from).into()),
                Self::Double(from) => walk(from, patch, to, |from, to| *to = *from),
            }
        }
    }

    /// # Safety
    /// The buffer is writable and still borrowed, and no other thread uses these elements.
    pub(super) unsafe fn store(self, patch: &Patch, from: &mut [f64]) {
        // SAFETY: as in `load`.
        unsafe {
            match self {
                Self::Single(to) => walk(to, patch, from, |to, from| *to = *from as f32),
                Self::Double(to) => walk(to, patch, from, |to, from| *to = *from),
            }
        }
    }
}

/// Pairs each element of a patch with its value, in the view's own order.
#[inline(always)]
fn walk<T: Element, V>(
    elements: Raw<T>,
    patch: &Patch,
    values: &mut [V],
    visit: impl Fn(*mut T, &mut V),
) {
    let view = elements.view.slice(&(0..1), &patch.rows, &patch.cols);
    let (start, values) = (elements.base.at(view.offset), &mut values[..view.len()]);
    let at = |row: usize, col: usize| {
        let down = (row as isize).wrapping_mul(view.row_stride);
        start.wrapping_offset(down.wrapping_add((col as isize).wrapping_mul(view.col_stride)))
    };
    let along = |first: *mut T, step: isize, values: &mut [V]| {
        let mut element = first;
        for value in values {
            visit(element, value);
            element = element.wrapping_offset(step);
        }
    };
    if view.col_stride == 1 && view.row_stride == view.cols as isize {
        along(start, 1, values);
    } else if view.row_stride == 1 && view.col_stride != 1 && view.rows >= view.cols.min(8) {
        for col in 0..view.cols {
            let mut element = at(0, col);
            for line in values.chunks_exact_mut(view.cols) {
                visit(element, &mut line[col]);
                element = element.wrapping_add(1);
            }
        }
    } else {
        for (row, line) in values.chunks_exact_mut(view.cols).enumerate() {
            // Spelt out so that the common steps are vectorised.
            match view.col_stride {
                0 => along(at(row, 0), 0, line),
                1 => along(at(row, 0), 1, line),
                step => along(at(row, 0), step, line),
            }
        }
    }
}
