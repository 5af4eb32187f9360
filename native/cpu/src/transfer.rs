//! Moves elements between host arrays and native buffers, on many threads and under short pins.

use std::cell::Cell;
use std::ops::Range;
use std::ptr;
use std::time::Instant;

use firesteel_core::{Access, Element, Finish, Operand, Output, Result, Strided, ranges};
use parking_lot::Mutex;

use crate::raw::Base;
use crate::stream::Stores;
use crate::{WorkerPool, stream};

/// The bytes moved under one pin: about 2 ms for a thread that gets no help.
pub(crate) const PIN_BYTES: usize = 8 << 20;
/// The bytes in one task. Small, because a window ends only when its last task does.
pub(crate) const TASK_BYTES: usize = 32 << 10;
/// A thread joins in for this much; less is copied sooner than it can be shared.
pub(crate) const BYTES_PER_THREAD: usize = 64 << 10;
/// More threads than this only queue for memory.
pub(crate) const MOST_THREADS: usize = 16;
/// A jump in memory, and a sigmoid, each cost as much time as copying this many bytes.
const JUMP_BYTES: usize = 128;
const SIGMOID_BYTES: usize = 32;
/// From this size on, a copy's destination would not stay in the cache anyway.
pub(crate) const STREAMING_BYTES: usize = 1 << 20;
/// Shorter windows would stay in the cores' own caches, from which a device reads slowly.
const LONG_WINDOW_BYTES: usize = 6 << 20;

/// Which of a view's elements a buffer holds, counted row by row, and how they lie in it.
#[derive(Clone, Debug)]
pub enum Packing {
    /// The buffer holds this range of the elements, without gaps.
    Window(Range<usize>),
    /// The buffer holds all the elements, with this many unused ones after each row.
    Padded(usize),
}

/// Copies native memory to the start of a staging buffer.
pub fn copy_bytes(workers: &WorkerPool, from: &[u8], to: &mut [u8]) {
    let parts: Vec<_> = to[..from.len()].chunks_mut(TASK_BYTES).map(Mutex::new).collect();
    let team = workers.team((from.len() / BYTES_PER_THREAD).min(MOST_THREADS));
    team.run(parts.len(), &|index| {
        let mut to = parts[index].lock();
        let from = &from[index * TASK_BYTES..][..to.len()];
        let Range { start, end } = from.as_ptr_range();
        // SAFETY: the two slices are equally long, and one is borrowed exclusively.
        unsafe { stream::copy(start, to.as_mut_ptr(), to.len(), end, Stores::Streaming) };
        stream::fence();
    });
}

/// Copies elements of `from` into a buffer.
pub fn gather<T: Element>(
    workers: &WorkerPool,
    from: Operand<'_, T>,
    packing: &Packing,
    buffer: &mut [T],
) -> Result<()> {
    gather_along(&Walk::new::<T>(from.view(), packing, 0), workers, from, buffer)
}

/// Fills one call's staging buffers, which a device reads and which are soon filled again.
#[derive(Default)]
pub struct Stager {
    /// Once they are kept in the cache, a short window must not push one out.
    has_long_windows: bool,
}

impl Stager {
    /// Like [`gather`].
    pub fn gather<T: Element>(
        &mut self,
        workers: &WorkerPool,
        from: Operand<'_, T>,
        window: Range<usize>,
        buffer: &mut [T],
    ) -> Result<()> {
        let bytes = window.len() * size_of::<T>();
        let mut walk = Walk::new::<T>(from.view(), &Packing::Window(window), 0);
        let is_long = bytes >= LONG_WINDOW_BYTES && walk.view.col_stride == 1;
        self.has_long_windows |= is_long;
        if self.has_long_windows {
            walk.stores = walk.stores.map(|_| workers.store_trials.lock().stores());
        }
        let start = Instant::now();
        gather_along(&walk, workers, from, buffer)?;
        if let (true, Some(stores), took) = (is_long, walk.stores, start.elapsed()) {
            workers.store_trials.lock().record(stores, bytes, took);
        }
        Ok(())
    }
}

fn gather_along<T: Element>(
    walk: &Walk,
    workers: &WorkerPool,
    from: Operand<'_, T>,
    buffer: &mut [T],
) -> Result<()> {
    assert!(walk.buffer_len() <= buffer.len(), "{:?} overrun their buffer", walk.elements);
    let buffer = Base::new(Cell::from_mut(buffer).as_slice_of_cells());
    walk.run(workers, from, Access::Read, &|array, run| {
        // SAFETY: the run lies in the pinned array and in the buffer, and no other run shares
        // its part of the buffer.
        unsafe {
            let (from, to) = (array.at(run.array), buffer.at(run.buffer));
            if walk.view.col_stride == 1 {
                walk.copy(from, to, run.len, array.at(run.next_array));
            } else {
                for i in 0..run.len {
                    to.add(i).write(from.offset(i as isize * walk.view.col_stride).read());
                }
            }
        }
    })
}

/// Finishes the sums in a buffer into elements of `to`.
pub fn scatter<T: Element>(
    workers: &WorkerPool,
    sums: &[T],
    packing: &Packing,
    finish: Finish<T>,
    to: Output<'_, T>,
) -> Result<()> {
    let walk = Walk::new::<T>(to.view(), packing, finish_bytes(finish));
    assert!(walk.buffer_len() <= sums.len(), "{packing:?} overruns its buffer");
    walk.run(workers, *to, Access::Write, &|array, run| {
        let (sums, step) = (&sums[run.buffer..][..run.len], walk.view.col_stride);
        // SAFETY: the run lies in the pinned array, and an output's runs are disjoint.
        unsafe {
            let to = array.at(run.array);
            if step == 1 && finish == Finish::Replace {
                walk.copy(sums.as_ptr(), to, run.len, sums.as_ptr_range().end);
            } else {
                finish_run(sums.iter().copied(), finish, to, step);
            }
        }
    })
}

/// Finishes every element of `to` with a sum of zero: the whole of a product that has no terms.
pub fn finish_zero_sums<T: Element>(
    workers: &WorkerPool,
    finish: Finish<T>,
    to: Output<'_, T>,
) -> Result<()> {
    if finish == (Finish::Blend { beta: T::ONE }) {
        return Ok(());
    }
    // Adding -0 changes nothing, not even the sign of a zero, so this is BLAS's beta C.
    let zero = if finish == Finish::Replace { T::ZERO } else { T::from_f64(-0.0) };
    let to = to.by_lines();
    let walk = Walk::new::<T>(to.view(), &Packing::Padded(0), finish_bytes(finish));
    walk.run(workers, *to, Access::Write, &|array, run| {
        let zeros = std::iter::repeat_n(zero, run.len);
        // SAFETY: the run lies in the pinned array, and an output's runs are disjoint.
        unsafe { finish_run(zeros, finish, array.at(run.array), walk.view.col_stride) }
    })
}

fn finish_bytes<T>(finish: Finish<T>) -> usize {
    if matches!(finish, Finish::Logistic { .. }) { SIGMOID_BYTES } else { 0 }
}

/// # Safety
/// One element for each sum, `step` apart from `to` on, must be this thread's to read and write.
#[inline(always)]
unsafe fn finish_run<T: Element>(
    sums: impl Iterator<Item = T>,
    finish: Finish<T>,
    to: *mut T,
    step: isize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match finish {
            // Spelt out so that the common case is vectorised.
            Finish::Blend { beta } if step == 1 => {
                sums.enumerate().for_each(|(i, sum)| *to.add(i) = sum + beta * *to.add(i));
            }
            _ => sums.enumerate().for_each(|(i, sum)| {
                let element = to.offset(i as isize * step);
                *element = finish.apply(sum, *element);
            }),
        }
    }
}

/// Part of one row of a view, with where it starts in the array and in the buffer.
struct Run {
    array: usize,
    buffer: usize,
    len: usize,
    /// Where this thread's next run starts, or this one if it is the last.
    next_array: usize,
}

/// The order in which a view's elements are visited, and their division into pins and tasks.
struct Walk {
    view: Strided,
    elements: Range<usize>,
    padding: usize,
    /// The time one element takes, in bytes of plain copying.
    cost: usize,
    /// `None` for a short copy.
    stores: Option<Stores>,
}

impl Walk {
    fn new<T>(view: Strided, packing: &Packing, extra_cost: usize) -> Self {
        let (elements, padding) = match packing {
            Packing::Window(window) => (window.clone(), 0),
            Packing::Padded(padding) => (0..view.len(), *padding),
        };
        assert!(elements.end <= view.len(), "{packing:?} is no part of {view:?}");
        let view = if padding == 0 { view.coalesced() } else { view };
        let step_bytes = view.col_stride.unsigned_abs().max(1) * size_of::<T>();
        let cost = step_bytes.min(JUMP_BYTES) + JUMP_BYTES / view.cols.max(1) + extra_cost;
        let stores = (elements.len() * size_of::<T>() >= STREAMING_BYTES).then(Stores::default);
        Self { view, elements, padding, cost, stores }
    }

    fn buffer_len(&self) -> usize {
        self.elements.len() + self.padding * self.view.batch * self.view.rows
    }

    fn run<T: Element>(
        &self,
        workers: &WorkerPool,
        operand: Operand<'_, T>,
        access: Access,
        visit: &(impl Fn(Base<T>, Run) + Sync),
    ) -> Result<()> {
        let per_task = TASK_BYTES / self.cost;
        for pinned in ranges(self.elements.clone(), PIN_BYTES / self.cost) {
            let team =
                workers.team((pinned.len() * self.cost / BYTES_PER_THREAD).min(MOST_THREADS));
            operand.pinned(access, |cells| {
                let array = Base::new(cells);
                team.run(pinned.len().div_ceil(per_task), &|task| {
                    let start = pinned.start + task * per_task;
                    self.runs(start..pinned.end.min(start + per_task), |run| visit(array, run));
                    if self.stores.is_some() {
                        stream::fence();
                    }
                });
            })?;
        }
        Ok(())
    }

    #[inline]
    fn runs(&self, elements: Range<usize>, visit: impl Fn(Run)) {
        let view = &self.view;
        let (line, mut col) = (elements.start / view.cols, elements.start % view.cols);
        let (mut member, mut row) = (line / view.rows, line % view.rows);
        let mut buffer = elements.start - self.elements.start + line * self.padding;
        let mut array = view.index(member, row, col);
        let mut left = elements.len();
        while left > 0 {
            let len = left.min(view.cols - col);
            left -= len;
            (member, row) = if row + 1 == view.rows { (member + 1, 0) } else { (member, row + 1) };
            let next_array = if left > 0 { view.index(member, row, 0) } else { array };
            visit(Run { array, buffer, len, next_array });
            (array, buffer, col) = (next_array, buffer + len + self.padding, 0);
        }
    }

    /// # Safety
    /// As for [`ptr::copy_nonoverlapping`].
    #[inline]
    unsafe fn copy<T>(&self, from: *const T, to: *mut T, len: usize, next: *const T) {
        // SAFETY: the caller's promise. `run` fences after each task.
        unsafe {
            if let Some(stores) = self.stores {
                stream::copy(from.cast(), to.cast(), len * size_of::<T>(), next.cast(), stores);
            } else {
                ptr::copy_nonoverlapping(from, to, len);
            }
        }
    }
}
