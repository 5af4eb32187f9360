//! Reductions. The shape alone decides the order of a sum, so the threads change no bit.

use firesteel_core::operation::{Reduce, Reduction, View, is_crosswise};
use firesteel_core::{Access, Strided};

use super::buffer::Buffer;
use super::tiles::{Elements, Grid, Patch, TASK, TILE, threads_for};
use crate::Crew;

/// The tiles in one task. Each task keeps a partial result for each of its rows.
const TASK_TILES: usize = 4 * TASK / TILE;

#[derive(Clone, Copy)]
struct Partial {
    value: f64,
    index: usize,
}

pub(super) fn reduce(crew: &Crew, reduce: Reduce, buffers: &[Buffer<'_>]) {
    let (inputs, steps) =
        if reduce.is_whole { reduce.whole_by_lines() } else { (reduce.inputs, [0, 1]) };
    let folder =
        Folder { reduce, steps, inputs: inputs.map(|x| Elements::new(x, Access::Read, buffers)) };
    let grid = Grid::new(inputs[0].at, TILE, inputs.iter().any(|x| is_crosswise(x.at)));
    let (threads, [bands, across]) = (threads_for(inputs[0].at.len()), grid.counts());
    let outputs = reduce.out.at.len();
    let column = Strided::row_major(reduce.out.at.offset, outputs, 1, 1);
    let out = Elements::new(View { at: column, ..reduce.out }, Access::Write, buffers);
    let store = |rows, partials: Vec<Partial>| {
        let mut values: Vec<_> = partials.into_iter().map(|all| folder.finish(all)).collect();
        // SAFETY: each output is stored once.
        unsafe { out.store(&Patch { rows, cols: 0..1 }, &mut values) }
    };
    let fold = |threads, first: usize, count: usize| {
        let partials = crew.map(threads, count.div_ceil(TASK_TILES), |task| {
            let tiles = (first + task * TASK_TILES..first + count).take(TASK_TILES);
            folder.fold(tiles.map(|tile| grid.patch(tile)))
        });
        let merge = |mut all: Vec<Partial>, later: Vec<Partial>| {
            all.iter_mut().zip(later).for_each(|(all, later)| folder.merge(all, later));
            all
        };
        partials.into_iter().reduce(merge).expect("the input is not empty")
    };

    if reduce.is_whole {
        return store(0..1, fold(threads, 0, grid.len()));
    }
    // Threads share the bands if there are enough, and otherwise each band's tiles.
    let (outer, inner) = if bands * TASK_TILES >= across { (threads, 1) } else { (1, threads) };
    crew.team(outer).run(bands, &|band| {
        store(grid.patch(band * across).rows, fold(inner, band * across, across));
    });
}

struct Folder {
    reduce: Reduce,
    steps: [usize; 2],
    inputs: [Elements; 2],
}

impl Folder {
    /// One result for all the patches, or one for each row of a band of them.
    fn fold(&self, patches: impl Iterator<Item = Patch>) -> Vec<Partial> {
        let Reduce { reduction, scale, is_whole, .. } = self.reduce;
        let start = if reduction.is_sum() { 0.0 } else { f64::NEG_INFINITY };
        let (mut partials, [mut x, mut y]) = (Vec::new(), [[0.0; TILE]; 2]);
        for patch in patches {
            let results = if is_whole { 1 } else { patch.rows.len() };
            partials.resize(results, Partial { value: start, index: usize::MAX });
            let (x, y) = (&mut x[..patch.len()], &mut y[..patch.len()]);
            // SAFETY: no input is written.
            unsafe {
                self.inputs[0].load(&patch, x);
                if reduction == Reduction::Dot {
                    self.inputs[1].load(&patch, y);
                }
            }
            prepare(reduction, scale, x, y);
            for (row, terms) in x.chunks(patch.cols.len()).enumerate() {
                let partial = if reduction.is_sum() {
                    Partial { value: sum(terms), index: 0 }
                } else {
                    let col = first_greatest(terms);
                    let [down, across] = self.steps;
                    let index = (patch.rows.start + row) * down + (patch.cols.start + col) * across;
                    Partial { value: terms[col], index }
                };
                self.merge(&mut partials[if is_whole { 0 } else { row }], partial);
            }
        }
        partials
    }

    fn merge(&self, all: &mut Partial, other: Partial) {
        if self.reduce.reduction.is_sum() {
            all.value += other.value;
        } else if beats(other.value, all.value)
            || (!beats(all.value, other.value) && other.index < all.index)
        {
            *all = other;
        }
    }

    fn finish(&self, all: Partial) -> f64 {
        match self.reduce.reduction {
            Reduction::Sum => all.value / self.reduce.scale,
            Reduction::Min => -all.value,
            Reduction::ArgMax | Reduction::ArgMaxMagnitude => all.index as f64,
            _ => all.value,
        }
    }
}

/// Turns values into the terms to add, or of which to find the greatest.
fn prepare(reduction: Reduction, scale: f64, x: &mut [f64], y: &[f64]) {
    use Reduction::*;
    match reduction {
        Sum | Max | ArgMax => {}
        SumOfMagnitudes | MaxMagnitude | ArgMaxMagnitude => x.iter_mut().for_each(|x| *x = x.abs()),
        SumOfSquares => x.iter_mut().for_each(|x| *x = (*x * scale) * (*x * scale)),
        Dot => x.iter_mut().zip(y).for_each(|(x, y)| *x *= y),
        NonZeros => x.iter_mut().for_each(|x| *x = if *x == 0.0 { 0.0 } else { 1.0 }),
        Min => x.iter_mut().for_each(|x| *x = -*x),
    }
}

/// Eight independent sums, so that each addition need not wait for the last.
fn sum(terms: &[f64]) -> f64 {
    let (eights, rest) = terms.as_chunks::<8>();
    let sums = eights.iter().fold([0.0; 8], |sums, x| std::array::from_fn(|i| sums[i] + x[i]));
    sums.iter().chain(rest).sum()
}

fn beats(value: f64, other: f64) -> bool {
    value > other || (value.is_nan() && !other.is_nan())
}

fn first_greatest(terms: &[f64]) -> usize {
    let keep =
        |best: (usize, f64), next: (usize, f64)| if beats(next.1, best.1) { next } else { best };
    terms.iter().copied().enumerate().reduce(keep).expect("a patch is not empty").0
}
