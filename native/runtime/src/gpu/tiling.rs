//! Chooses the tiles of a product, and where they lie in device memory.

use std::iter;
use std::ops::Range;

use firesteel_core::{Extent, Precision, Tile, ranges};

/// The size of a typical tile: one staging window.
const TILE_BYTES: usize = 8 << 20;
/// A smaller tile costs more in calls than it gains in overlap.
const SMALLEST_TILE_BYTES: usize = 1 << 20;
/// With fewer rows, or fewer terms, than these, cuBLAS falls well below its full speed.
const FULL_SPEED_ROWS: usize = 512;
const FULL_SPEED_DEPTH: usize = 1024;
/// cuBLAS's own tiles divide this.
const ROW_MULTIPLE: usize = 128;
const MOST_COLS: usize = 16384;
/// A taller head would hold the first downloads back; a shorter one leaves the GPU waiting for B.
/// An `f64` product is bound by the link and an `f32` one by the GPU, hence bytes, not rows.
/// The 33 makes whole waves of tiles on Hopper's 132 multiprocessors.
const HEAD_COLUMN_BYTES: usize = 33 * 512;
/// Times an element's bytes, this is the longest side of a product that defers columns. Beyond it
/// the GPU binds as much as the link does, and the strided copies cost more than they gain.
const LONGEST_DEFERRING_SIDE: usize = 768;
const STRIP_COLS: usize = 512;
/// The head's first slab is this thin, so that the GPU starts early. Each is that much deeper than
/// the last, because every slab costs a pass over the head's sums.
const SLAB_GROWTH: usize = 192;
const DEEPEST_SLAB: usize = 2048;
/// Stages between the oldest unfinished one and the newest, with and without memory to spare.
pub(super) const MOST_IN_FLIGHT: usize = 8;
const FEWEST_IN_FLIGHT: usize = 3;
/// cuBLAS's fastest kernels need operands aligned to this.
const ALIGNMENT: usize = 256;

/// How a product is cut up.
///
/// C is computed one block of columns at a time, and within that one panel of rows at a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub(super) extent: Extent,
    pub(super) precision: Precision,
    /// The size of an ordinary tile.
    pub(super) step: Extent,
    /// Whether a block of B stays on the device for all panels, or comes again with each.
    pub(super) keeps_b: bool,
    /// The rows of a first, tall panel, or 0. It is multiplied by B slab by slab as B arrives, so
    /// the GPU does not sit idle during that upload.
    pub(super) head_rows: usize,
    /// The first of the head's deferred columns, which wait until the corner before them is done.
    /// Otherwise no result could leave until all of B had arrived. The head's rows of A then stay
    /// on the device, and each deferred strip brings its own columns of B.
    pub(super) deferred_from: Option<usize>,
    pub(super) in_flight: usize,
}

/// Equal buffers in the workspace that are used in turn. It counts in elements.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    start: usize,
    size: usize,
    count: usize,
}

impl Ring {
    pub(super) fn offset(&self, turn: usize) -> usize {
        self.start + turn % self.count * self.size
    }

    fn end(&self) -> usize {
        self.start + self.count * self.size
    }
}

/// Where each operand's tiles go.
pub(super) struct Layout {
    pub(super) a: Ring,
    pub(super) b: Ring,
    pub(super) c: Ring,
    pub(super) head: Ring,
    pub(super) head_of_a: Ring,
}

impl Tiling {
    /// The fastest tiling that fits in `capacity` bytes, if any does.
    pub(super) fn choose(extent: Extent, precision: Precision, capacity: usize) -> Option<Self> {
        let mut tiling = Self::for_speed(extent, precision);
        if let Some(deferring) =
            tiling.with_deferred_columns().filter(|deferring| deferring.bytes() <= capacity)
        {
            return Some(deferring);
        }
        while tiling.bytes() > capacity {
            tiling = tiling.smaller()?;
        }
        Some(tiling)
    }

    fn for_speed(extent: Extent, precision: Precision) -> Self {
        let Extent { batch, m, n, k } = extent;
        let tile = TILE_BYTES / precision.bytes();
        let mut tiling = Self {
            extent,
            precision,
            step: extent,
            keeps_b: false,
            head_rows: 0,
            deferred_from: None,
            in_flight: MOST_IN_FLIGHT,
        };
        let largest = (m * k).max(k * n).max(m * n);
        // Cuts `count` things of this size into four or more tiles, unless that makes them tiny.
        let for_overlap = |count: usize, size: usize| {
            count.div_ceil(4).max(SMALLEST_TILE_BYTES / precision.bytes() / size)
        };
        if batch > 1 && largest <= tile {
            tiling.step.batch = (tile / largest).min(for_overlap(batch, largest)).min(batch);
            return tiling;
        }

        let cols = n.div_ceil(n.div_ceil(MOST_COLS));
        let width = cols.max(k);
        let rows = (tile / width).max(FULL_SPEED_ROWS).min(for_overlap(m, width));
        // Where sums are long and C is small, tiles of whole rows overlap just as well.
        let rows = if k >= 16 * m && m * cols <= tile {
            m
        } else {
            rows.next_multiple_of(ROW_MULTIPLE).min(m)
        };
        tiling.keeps_b = rows < m;
        let depth = if tiling.keeps_b {
            4 * tile / rows
        } else {
            (tile / rows.max(cols)).min(for_overlap(k, rows.max(cols)))
        };
        let depth = depth.max(FULL_SPEED_DEPTH).next_multiple_of(ROW_MULTIPLE).min(k);
        tiling.step = Extent { batch: 1, m: rows, n: cols, k: depth };
        if tiling.keeps_b && k >= 2 * FULL_SPEED_DEPTH && k * cols >= 2 * tile {
            tiling.head_rows = (HEAD_COLUMN_BYTES / precision.bytes()).min(m * 9 / 16)
                / ROW_MULTIPLE
                * ROW_MULTIPLE;
        }
        tiling
    }

    /// Defers half of the head's columns, if the product is roughly square, so that B is a large
    /// share of all that is copied.
    fn with_deferred_columns(self) -> Option<Self> {
        let Extent { m, n, .. } = self.extent;
        let half = n / 2 / ROW_MULTIPLE * ROW_MULTIPLE;
        let sides = 2 * STRIP_COLS..=LONGEST_DEFERRING_SIDE * self.precision.bytes();
        let suits = self.head_rows > 0 && (n..=2 * n).contains(&m) && sides.contains(&n);
        suits.then_some(Self { head_rows: half, deferred_from: Some(half), ..self })
    }

    /// Gives up whatever costs the least speed.
    fn smaller(mut self) -> Option<Self> {
        let (layout, step) = (self.layout(), &mut self.step);
        let kept_b_dominates = self.keeps_b && 3 * layout.b.size > layout.head.end();
        if step.batch > 1 {
            step.batch /= 2;
        } else if kept_b_dominates && step.n > FULL_SPEED_ROWS {
            step.n = step.n.div_ceil(2);
        } else if self.in_flight > FEWEST_IN_FLIGHT {
            self.in_flight = FEWEST_IN_FLIGHT;
        } else if self.head_rows > 0 {
            self.head_rows = 0;
        } else if kept_b_dominates {
            self.keeps_b = false;
        } else {
            let longest = [&mut step.m, &mut step.n, &mut step.k].into_iter().max()?;
            *longest = (*longest > 1).then(|| longest.div_ceil(2))?;
        }
        Some(self)
    }

    /// The tiles, in the order of their stages.
    pub(super) fn tiles(self) -> impl Iterator<Item = Tile> {
        let Self { extent, step, .. } = self;
        let blocks = ranges(0..extent.batch, step.batch).flat_map(move |batch| {
            ranges(0..extent.n, step.n).map(move |cols| (batch.clone(), cols))
        });
        blocks.flat_map(move |(batch, cols)| {
            self.panels().flat_map(move |rows| {
                let is_head = rows.end <= self.head_rows;
                let panel =
                    Tile { batch: batch.clone(), rows, cols: cols.clone(), depth: 0..extent.k };
                let first_col = self.deferred_from.filter(|_| is_head).unwrap_or(cols.end);
                let corner = Tile { cols: cols.start..first_col, ..panel.clone() };
                let slabs = self.slabs(is_head).map(move |depth| Tile { depth, ..corner.clone() });
                let strips = ranges(first_col..cols.end, STRIP_COLS);
                slabs.chain(strips.map(move |cols| Tile { cols, ..panel.clone() }))
            })
        })
    }

    /// A product that has a head also has a short last panel, since nothing hides its download.
    fn panels(self) -> impl Iterator<Item = Range<usize>> {
        let (head, m) = (self.head_rows, self.extent.m);
        let tail = if head > 0 { m - ROW_MULTIPLE.min(self.step.m) } else { m };
        let panels =
            iter::once(0..head).chain(ranges(head..tail, self.step.m)).chain(iter::once(tail..m));
        panels.filter(|rows| !rows.is_empty())
    }

    fn slabs(self, of_head: bool) -> impl Iterator<Item = Range<usize>> {
        let k = self.extent.k;
        let after = move |last: &Range<usize>| {
            let depth =
                if of_head { DEEPEST_SLAB.min(last.len() + SLAB_GROWTH) } else { self.step.k };
            (last.end < k).then(|| last.end..k.min(last.end + depth))
        };
        iter::successors(after(&(0..0)), after)
    }

    /// The workspace that this tiling needs.
    pub(super) fn bytes(&self) -> usize {
        self.layout().head_of_a.end() * self.precision.bytes()
    }

    pub(super) fn layout(&self) -> Layout {
        let Extent { batch, m, n, k } = self.step;
        let count = self.tiles().take(self.in_flight).count();
        let ring = |start, size: usize, count| Ring {
            start,
            size: size.next_multiple_of(ALIGNMENT / self.precision.bytes()),
            count,
        };
        let (slab, corner_cols, strip, head_of_a) = match self.deferred_from {
            None => (self.head_rows * DEEPEST_SLAB, n, 0, 0),
            Some(first_col) => (0, first_col, STRIP_COLS, self.extent.k),
        };
        let a = ring(0, (batch * m * k).max(slab), count);
        let b = if self.keeps_b {
            ring(a.end(), self.extent.k * n, 1)
        } else {
            ring(a.end(), batch * k * n, count)
        };
        let c = ring(b.end(), (batch * m * n).max(self.head_rows * strip), count);
        let head = ring(c.end(), self.head_rows * corner_cols, 1);
        Layout { a, b, c, head, head_of_a: ring(head.end(), self.head_rows * head_of_a, 1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_product_fits_any_capacity_that_holds_nine_buffers() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let mut size = |bits: f64| (bits * random.f64()).exp2() as usize;
            let extent = Extent { batch: size(8.0), m: size(18.0), n: size(18.0), k: size(18.0) };
            let capacity = 3 * FEWEST_IN_FLIGHT * ALIGNMENT * size(20.0);
            let tiling = Tiling::choose(extent, Precision::Double, capacity).unwrap();
            assert!(tiling.bytes() <= capacity && tiling.head_rows < extent.m, "{tiling:?}");
        }
    }

    #[test]
    fn deferred_columns_let_results_leave_once_half_of_the_inputs_have_arrived() {
        let extent = Extent { batch: 1, m: 4096, n: 4096, k: 4096 };
        let tiling = Tiling::choose(extent, Precision::Double, 2 << 30).unwrap();
        let first = tiling.tiles().find(|tile| tile.depth.end == extent.k).unwrap();
        assert_eq!((first.rows, first.cols), (0..2048, 0..2048));
    }

    #[test]
    fn a_large_square_product_uploads_each_operand_once() {
        let extent = Extent { batch: 1, m: 8192, n: 8192, k: 8192 };
        for precision in [Precision::Single, Precision::Double] {
            let tiling = Tiling::choose(extent, precision, 2 << 30).unwrap();
            assert!(
                tiling.keeps_b && tiling.step.n == extent.n && tiling.head_rows > 0,
                "{tiling:?}"
            );
        }
    }
}
