//! Running sums along rows.

use firesteel_core::Access;
use firesteel_core::operation::{View, is_crosswise};

use super::buffer::Buffer;
use super::tiles::{Elements, Grid, TILE, threads_for};
use crate::WorkerPool;

pub(super) fn scan(workers: &WorkerPool, x: View, out: View, buffers: &[Buffer<'_>]) {
    // Memory is walked along its lines. Where rows cross those, many sums run side by side.
    let is_across = is_crosswise(x.at);
    let [x, out] = [x, out].map(|view| if is_across { view.transposed() } else { view });
    let (grid, threads) = (Grid::new(x.at, TILE, false), threads_for(x.at.len()));
    let (x, out) =
        (Elements::new(x, Access::Read, buffers), Elements::new(out, Access::Write, buffers));
    let (bands, tiles, [band_step, tile_step]) = match grid.counts() {
        [down, across] if is_across => (across, down, [1, across]),
        [down, across] => (down, across, [across, 1]),
    };
    workers.team(threads).run(bands, &|band| {
        // Adding minus 0 changes nothing, not even a sign.
        let (mut values, mut sums) = ([0.0; TILE], [-0.0; TILE]);
        for patch in (0..tiles).map(|tile| grid.patch(band * band_step + tile * tile_step)) {
            // SAFETY: the input is not written.
            unsafe { x.load(&patch, &mut values) };
            for (row, line) in values[..patch.len()].chunks_exact_mut(patch.cols.len()).enumerate()
            {
                if is_across {
                    line.iter_mut().zip(&mut sums).for_each(|(value, sum)| add(value, sum));
                } else {
                    let mut sum = sums[row];
                    line.iter_mut().for_each(|value| add(value, &mut sum));
                    sums[row] = sum;
                }
            }
            // SAFETY: bands are disjoint.
            unsafe { out.store(&patch, &mut values) };
        }
    });
}

fn add(value: &mut f64, sum: &mut f64) {
    *sum += *value;
    *value = *sum;
}
