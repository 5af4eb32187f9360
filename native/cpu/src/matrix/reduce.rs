//! Reductions. The shape alone decides the order of a sum, so the threads change no bit.

use std::ops::Range;

use firesteel_core::operation::{Reduce, Reduction, View, is_crosswise};
use firesteel_core::{Access, Strided};

use super::buffer::Buffer;
use super::tiles::{Elements, Grid, Patch, TASK, TILE, threads_for};
use crate::WorkerPool;

/// The tiles in one task. Each task keeps a partial result for each of its rows.
const TASK_TILES: usize = 4 * TASK / TILE;
/// With fewer results, or fewer terms in each, a loop over them is too short to be fast.
const SHORTEST_LOOP: usize = 16;

/// Results so far. The indices count only for the reductions that give one.
#[derive(Default)]
struct Partials {
    values: Vec<f64>,
    indices: Vec<usize>,
}

pub(super) fn reduce(workers: &WorkerPool, reduce: Reduce, buffers: &[Buffer<'_>]) {
    let (outputs, x) = (reduce.out.at.len(), reduce.inputs[0].at);
    let is_by_columns = outputs >= SHORTEST_LOOP && (is_crosswise(x) || x.cols < SHORTEST_LOOP);
    let (inputs, steps) = match (reduce.is_whole, is_by_columns) {
        (true, _) => reduce.whole_by_lines(),
        (_, true) => (reduce.inputs.map(View::transposed), [1, 0]),
        (_, false) => (reduce.inputs, [0, 1]),
    };
    let is_square = !is_by_columns && inputs.iter().any(|x| is_crosswise(x.at));
    let grid = Grid::new(inputs[0].at, TILE, is_square);
    let inputs = inputs.map(|x| Elements::new(x, Access::Read, buffers));
    let folder = Folder { reduce, steps, inputs, is_by_columns };

    // A band is the tiles that have the same results.
    let (bands, tiles, [band_step, tile_step]) = match grid.counts() {
        _ if reduce.is_whole => (1, grid.len(), [0, 1]),
        [down, across] if is_by_columns => (across, down, [1, across]),
        [down, across] => (down, across, [across, 1]),
    };
    let patch = |band: usize, tile: usize| grid.patch(band * band_step + tile * tile_step);
    let column = Strided::row_major(reduce.out.at.offset, outputs, 1, 1);
    let out = Elements::new(View { at: column, ..reduce.out }, Access::Write, buffers);
    // Threads share the bands if there are enough, and otherwise each band's tiles.
    let threads = threads_for(x.len());
    let (outer, inner) =
        if bands > 1 && bands * TASK_TILES >= tiles { (threads, 1) } else { (1, threads) };
    workers.team(outer).run(bands, &|band| {
        let parts = workers.map(inner, tiles.div_ceil(TASK_TILES), |task| {
            folder.fold((task * TASK_TILES..tiles).take(TASK_TILES).map(|tile| patch(band, tile)))
        });
        let all = parts.into_iter().reduce(|all, later| folder.merged(all, &later));
        let mut values = folder.finish(all.expect("the input is not empty"));
        // SAFETY: each output is stored once.
        unsafe {
            out.store(&Patch { rows: folder.results(&patch(band, 0)), cols: 0..1 }, &mut values);
        }
    });
}

struct Folder {
    reduce: Reduce,
    /// What a step down and a step across add to an index.
    steps: [usize; 2],
    inputs: [Elements; 2],
    /// Whether each column has a result, rather than each row.
    is_by_columns: bool,
}

impl Folder {
    fn results(&self, patch: &Patch) -> Range<usize> {
        match (self.reduce.is_whole, self.is_by_columns) {
            (true, _) => 0..1,
            (_, true) => patch.cols.clone(),
            (_, false) => patch.rows.clone(),
        }
    }

    fn fold(&self, patches: impl Iterator<Item = Patch>) -> Partials {
        let Reduce { reduction, scale, is_whole, .. } = self.reduce;
        let (mut all, [mut x, mut y]) = (Partials::default(), [[0.0; TILE]; 2]);
        let [down, across] = self.steps;
        for patch in patches {
            let results = self.results(&patch).len();
            if reduction.is_sum() {
                all.values.resize(results, 0.0);
            } else {
                // The first term's, which stands if all are negative infinity.
                all.indices.resize(results, patch.rows.start * down + patch.cols.start * across);
                all.values.resize(results, f64::NEG_INFINITY);
            }
            let (x, y) = (&mut x[..patch.len()], &mut y[..patch.len()]);
            // SAFETY: no input is written.
            unsafe {
                self.inputs[0].load(&patch, x);
                if reduction == Reduction::Dot {
                    self.inputs[1].load(&patch, y);
                }
            }
            prepare(reduction, scale, x, y);
            for (line, terms) in x.chunks_exact(patch.cols.len()).enumerate() {
                let (row, result) = (patch.rows.start + line, if is_whole { 0 } else { line });
                match (self.is_by_columns, reduction.is_sum()) {
                    (true, true) => all.add(terms),
                    (true, false) => all.keep_greater(terms, row),
                    (false, true) => all.values[result] += sum(terms),
                    (false, false) => {
                        let value = greatest(terms);
                        all.offer(result, value, || {
                            let col = terms.iter().position(|&x| x == value || x.is_nan());
                            row * down + (patch.cols.start + col.expect("it is a term")) * across
                        });
                    }
                }
            }
        }
        all
    }

    fn merged(&self, mut all: Partials, later: &Partials) -> Partials {
        if self.reduce.reduction.is_sum() {
            all.add(&later.values);
        }
        for (result, (&value, &index)) in later.values.iter().zip(&later.indices).enumerate() {
            all.offer(result, value, || index);
        }
        all
    }

    fn finish(&self, Partials { values, indices }: Partials) -> Vec<f64> {
        use Reduction::*;
        match self.reduce.reduction {
            Sum => values.into_iter().map(|sum| sum / self.reduce.scale).collect(),
            Min => values.into_iter().map(|value| -value).collect(),
            ArgMax | ArgMaxMagnitude => indices.into_iter().map(|index| index as f64).collect(),
            SumOfMagnitudes | SumOfSquares | Dot | NonZeros | Max | MaxMagnitude => values,
        }
    }
}

impl Partials {
    fn add(&mut self, terms: &[f64]) {
        self.values.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }

    /// Takes one term for each result. Their index is above all earlier ones.
    fn keep_greater(&mut self, terms: &[f64], index: usize) {
        for ((best, at), &term) in self.values.iter_mut().zip(&mut self.indices).zip(terms) {
            (*best, *at) = if beats(term, *best) { (term, index) } else { (*best, *at) };
        }
    }

    fn offer(&mut self, result: usize, value: f64, index: impl FnOnce() -> usize) {
        let (best, at) = (&mut self.values[result], &mut self.indices[result]);
        if beats(value, *best) {
            (*best, *at) = (value, index());
        } else if !beats(*best, value) {
            *at = index().min(*at);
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
    (value > other) | (value.is_nan() & !other.is_nan())
}

/// The greatest term, or NaN if any term is NaN. There are two loops, so that each can be
/// vectorised.
pub(super) fn greatest(terms: &[f64]) -> f64 {
    if terms.iter().fold(false, |found, term| found | term.is_nan()) {
        return f64::NAN;
    }
    let (eights, rest) = terms.as_chunks::<8>();
    let greater = |x: f64, y: f64| if x > y { x } else { y };
    let keep = |best: [f64; 8], x: &[f64; 8]| std::array::from_fn(|i| greater(best[i], x[i]));
    let best = eights.iter().fold([f64::NEG_INFINITY; 8], keep);
    best.iter().chain(rest).copied().fold(f64::NEG_INFINITY, greater)
}
