//! Large products, computed on copies so that no array stays pinned meanwhile.

use std::cell::Cell;

use firesteel_core::{Element, Extent, Precision, Product, Result, ranges};

use crate::in_place::PIN_NANOS;
use crate::kernel::{Raw, RawProduct, single_thread_nanos, task_size};
use crate::{Crew, Packing, gather, scatter};

/// Holds a whole 2048-cubed `f64` product. Larger blocks would save under 5% of the time.
const MOST_SCRATCH: usize = 128 << 20;
/// With a shorter side, copying a block costs about as much as multiplying it.
const SHORTEST_SIDE: usize = 96;
/// Unused elements after each line, so that lines a power of two long use different cache sets.
const PADDING: usize = 16;
/// Several tasks for each thread even out their speeds.
const TASKS_PER_THREAD: usize = 8;
/// The terms summed in one pass over a tile, chosen so that its share of a factor stays in cache.
const TASK_DEPTH: usize = 384;

/// How a product is cut into blocks that fit its scratch memory.
pub struct Blocking {
    block: Extent,
    precision: Precision,
}

impl Blocking {
    /// `None` where the product is better, or within `limit` bytes only, computed in place.
    pub fn choose(extent: Extent, precision: Precision, limit: usize) -> Option<Self> {
        let one = Extent { batch: 1, ..extent };
        if single_thread_nanos(&one, precision) <= PIN_NANOS {
            return None;
        }
        let fits =
            |&block: &Extent| Self { block, precision }.scratch_bytes() <= limit.min(MOST_SCRATCH);
        let block = one.halved_until(fits);
        (block.m.min(block.n).min(block.k) >= SHORTEST_SIDE).then_some(Self { block, precision })
    }

    /// The scratch memory that [`multiply`](Self::multiply) needs.
    pub fn scratch_bytes(&self) -> usize {
        self.buffer_lengths().iter().sum::<usize>() * self.precision.bytes()
    }

    fn buffer_lengths(&self) -> [usize; 3] {
        let Extent { m, n, k, .. } = self.block;
        [(m, k), (k, n), (m, n)]
            .map(|(rows, cols)| (rows * cols + rows.max(cols) * PADDING).next_multiple_of(16))
    }

    /// Computes the product that this blocking was chosen for.
    pub fn multiply<T: Element>(
        &self,
        crew: &Crew,
        product: &Product<'_, T>,
        scratch: &mut [T],
    ) -> Result<()> {
        let [a_len, b_len, _] = self.buffer_lengths();
        let (a_copy, rest) = scratch.split_at_mut(a_len);
        let (b_copy, sums) = rest.split_at_mut(b_len);
        let (extent, packing) = (product.extent(), Packing::Padded(PADDING));
        let (mut a_held, mut b_held) = (None, None);

        for tile in extent.tiles(self.block) {
            let block = product.part(&tile);
            let (a, b, c) = (block.a(), block.b(), block.c());
            for (input, held, copy) in [(a, &mut a_held, &mut *a_copy), (b, &mut b_held, b_copy)] {
                if held.replace(input.view()) != Some(input.view()) {
                    gather(crew, input.by_lines(), &packing, copy)?;
                }
            }
            let [a_raw, b_raw, c_raw] =
                [(&mut *a_copy, a), (b_copy, b), (sums, *c)].map(|(copy, of)| {
                    Raw::new(
                        Cell::from_mut(copy).as_slice_of_cells(),
                        of.view().packed_at(0, PADDING),
                    )
                });
            let raw = RawProduct { alpha: block.alpha, a: a_raw, b: b_raw, c: c_raw };
            // SAFETY: the three copies are disjoint parts of the scratch memory, which we borrow.
            unsafe { multiply_block(crew, block.extent(), raw, tile.depth.start > 0) };
            if tile.depth.end == extent.k {
                scatter(crew, sums, &packing, block.finish, c.by_lines())?;
            }
        }
        Ok(())
    }
}

/// # Safety
/// As for [`RawProduct::multiply`].
unsafe fn multiply_block<T: Element>(
    crew: &Crew,
    extent: Extent,
    product: RawProduct<T>,
    accumulate: bool,
) {
    let tasks = crew.threads() * TASKS_PER_THREAD;
    let size = task_size(extent, T::PRECISION, product.c.view.runs_along_rows(), tasks);
    crew.team(tasks).run(extent.tile_count(&size), &|task| {
        let mut tile = extent.tile(&size, task);
        for depth in ranges(0..extent.k, TASK_DEPTH) {
            let accumulate = accumulate || depth.start > 0;
            tile.depth = depth;
            // SAFETY: the caller's promise. Tasks get disjoint tiles of C.
            unsafe { product.part(&tile).multiply(accumulate) }
        }
    });
}
