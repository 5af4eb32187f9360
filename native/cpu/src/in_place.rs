//! Products computed in the caller's arrays, one short pin at a time.
//!
//! For small products, and for those that do too little with each element to repay a copy.

use std::cell::Cell;

use firesteel_core::{Access, Element, Extent, Finish, Precision, Product, Result, Strided};
use firesteel_stack::with_enough_stack;

use crate::WorkerPool;
use crate::raw::{Raw, RawProduct, single_thread_nanos};
use crate::workers::Team;

/// The work under one pin, for a thread that gets no help.
pub(crate) const PIN_NANOS: f64 = 3e6;
/// The least work worth handing to another thread.
const TASK_NANOS: f64 = 15e3;
/// The largest C of which each task may keep a copy.
const PARTIAL_ELEMENTS: usize = 4096;

/// Computes a product that has at least one term.
pub fn multiply_in_place<T: Element>(workers: &WorkerPool, product: &Product<'_, T>) -> Result<()> {
    let extent = product.extent();
    let nanos = |extent: &Extent| single_thread_nanos(extent, T::PRECISION);
    let piece_size = extent.halved_until(|piece| nanos(piece) <= PIN_NANOS);
    let tasks = ((nanos(&piece_size) / TASK_NANOS) as usize).min(workers.threads());
    let team = workers.team(tasks);

    for tile in extent.tiles(piece_size) {
        let piece = product.part(&tile);
        let step = Step {
            finish: product.finish,
            is_first: tile.depth.start == 0,
            is_last: tile.depth.end == extent.k,
        };
        let (a, b, c) = (piece.a(), piece.b(), piece.c());
        let compute = |a_cells: &[Cell<T>], b_cells: &[Cell<T>], c_cells: &[Cell<T>]| {
            let (a, b) = (Raw::new(a_cells, a.view()), Raw::new(b_cells, b.view()));
            let raw = RawProduct { alpha: piece.alpha, a, b, c: Raw::new(c_cells, c.view()) };
            // SAFETY: the arrays are pinned, and a `Product`'s output overlaps nothing.
            unsafe { step.share(&team, tasks, piece.extent(), raw) }
        };
        a.pinned(Access::Read, |a| {
            b.pinned(Access::Read, |b| c.pinned(Access::Write, |c| compute(a, b, c)))
        })???;
    }
    Ok(())
}

/// One piece's position in the sums that it adds to. Between pieces, C holds the running sums.
#[derive(Clone, Copy)]
struct Step<T> {
    finish: Finish<T>,
    is_first: bool,
    is_last: bool,
}

impl<T: Element> Step<T> {
    /// # Safety
    /// As for [`RawProduct::multiply`].
    unsafe fn share(self, team: &Team<'_>, tasks: usize, extent: Extent, product: RawProduct<T>) {
        // SAFETY: the caller's promise. Tasks get disjoint tiles of C.
        unsafe {
            // faer is several times slower into a vector with gaps than into a partial sum.
            let has_gaps = product.c.view.by_lines().col_stride != 1;
            if (tasks > 1 || has_gaps) && splits_best_by_depth(extent, &product) {
                self.share_by_depth(team, tasks.max(1), extent, product);
            } else if tasks <= 1 {
                self.add_to(product.c, |accumulate| {
                    with_enough_stack(|| product.multiply(accumulate));
                });
            } else {
                let size = task_size(extent, T::PRECISION, product.c.view.runs_along_rows(), tasks);
                team.run(extent.tile_count(&size), &|task| {
                    let part = product.part(&extent.tile(&size, task));
                    self.add_to(part.c, |accumulate| part.multiply(accumulate));
                });
            }
        }
    }

    /// Gives each task a range of the terms and a C of its own, then adds those up in order.
    ///
    /// # Safety
    /// As for [`RawProduct::multiply`].
    unsafe fn share_by_depth(
        self,
        team: &Team<'_>,
        tasks: usize,
        extent: Extent,
        product: RawProduct<T>,
    ) {
        let size = Extent { k: extent.k.div_ceil(tasks), ..extent };
        let (count, Extent { m, n, .. }) = (extent.tile_count(&size), extent);
        // Padded, so that tasks do not share cache lines.
        let pitch = m * n + 16;
        let sums = vec![Cell::new(T::ZERO); count * pitch];
        let first = Raw::new(&sums, Strided::row_major(0, m, n, n));
        team.run(count, &|task| {
            let c = Raw { view: Strided { offset: task * pitch, ..first.view }, base: first.base };
            // SAFETY: the caller's promise for A and B; this part of `sums` is the task's own.
            unsafe { RawProduct { c, ..product.part(&extent.tile(&size, task)) }.multiply(false) }
        });
        let total = |place| sums[place..].iter().step_by(pitch).fold(T::ZERO, |t, s| t + s.get());
        // SAFETY: the caller's promise.
        unsafe {
            self.add_to(product.c, |accumulate| {
                product.c.update(
                    |place, old| if accumulate { old + total(place) } else { total(place) },
                );
            });
        }
    }

    /// Runs `write_sums`, telling it whether to accumulate, with what `finish` needs around it.
    ///
    /// # Safety
    /// As for [`Raw::update`].
    unsafe fn add_to(self, c: Raw<T>, write_sums: impl FnOnce(bool)) {
        let lines = Raw { view: c.view.by_lines(), ..c };
        let mut accumulate = !self.is_first;
        if let (true, Finish::Blend { beta }) = (self.is_first, self.finish) {
            accumulate = true;
            if beta != T::ONE {
                // SAFETY: the caller's promise.
                unsafe { lines.update(|_, old| beta * old) }
            }
        }
        write_sums(accumulate);
        if let (true, Finish::Logistic { .. }) = (self.is_last, self.finish) {
            // SAFETY: the caller's promise.
            unsafe { lines.update(|_, sum| self.finish.apply(sum, T::ZERO)) }
        }
    }
}

/// Whether C is too small to share out, or sharing it would cut a matrix's lines into scraps.
fn splits_best_by_depth<T>(Extent { batch, m, n, k }: Extent, product: &RawProduct<T>) -> bool {
    let sums_cross_lines = (n == 1 && !product.a.view.runs_along_rows())
        || (m == 1 && product.b.view.runs_along_rows());
    batch == 1 && m * n <= PARTIAL_ELEMENTS && (k >= 8 * m.max(n) || sums_cross_lines)
}

/// Cuts C into at most about `tasks` tiles, none of which splits a sum.
///
/// `vector_side_is_n` says that C runs along its rows. faer's kernels are vectorised that way, in
/// blocks that 384 bytes are a multiple of, and four or eight deep the other way.
fn task_size(extent: Extent, precision: Precision, vector_side_is_n: bool, tasks: usize) -> Extent {
    if tasks <= extent.batch {
        return Extent { batch: extent.batch.div_ceil(tasks.max(1)), ..extent };
    }
    let block = 384 / precision.bytes();
    let (long, short) = if vector_side_is_n { (extent.n, extent.m) } else { (extent.m, extent.n) };
    let tiles = tasks.div_ceil(extent.batch);
    let area = (long * short).div_ceil(tiles);
    // One tile's share of the vector side is packed, and should stay in a level-2 cache.
    let widest = if short > 8 { 3 * block } else { usize::MAX };
    let along = area.isqrt().max(area / short).next_multiple_of(block).min(widest).min(long);
    let cuts = tiles.div_ceil(long.div_ceil(along));
    let across = short.div_ceil(cuts).next_multiple_of(8).min(short);
    let (m, n) = if vector_side_is_n { (across, along) } else { (along, across) };
    Extent { batch: 1, m, n, k: extent.k }
}
