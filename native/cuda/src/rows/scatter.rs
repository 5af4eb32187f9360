//! Plans and queues the kernels of `scatter.cu`.

use std::cmp::Reverse;

use firesteel_core::Result;
use firesteel_core::pass::{Scatter, triangle};
use firesteel_core::rows::Kind;

use super::launcher::Placed;
use super::{BLOCK, Launcher, Plan, Room, integers_in_sum};
use crate::kernels::{File, Program, arguments, narrow};

/// As in the kernel.
const SIDE: usize = 64;
const DEPTH: usize = 16;
const SQUARE_THREADS: usize = 128;
/// The blocks on a multiprocessor that leave each thread the registers that it needs.
const SQUARES_AT_ONCE: usize = 4;

pub(super) struct ScatterPlan {
    kind: Kind,
    program: Program,
    width: usize,
    /// Shares of dense rows, or copies of the integer sums of sparse ones.
    partials: usize,
    integers: usize,
    grid: (usize, usize),
}

impl ScatterPlan {
    pub(super) fn new(room: Room, width: usize) -> Self {
        let (kind, sums) = (room.task.kind, Scatter::sums(width));
        let integers = integers_in_sum(&room.task);
        let (partials, grid) = if kind == Kind::Sparse {
            (room.copies(sums, integers), (room.sparse_blocks(), BLOCK))
        } else {
            let squares = triangle(width.div_ceil(SIDE));
            let at_once = room.multiprocessors * SQUARES_AT_ONCE;
            // Blocks all take as long, so a last wave that is not full is time lost.
            let tenths_busy = |splits: usize| {
                10 * splits * squares / (splits * squares).next_multiple_of(at_once)
            };
            let choices = 1..=room.afford((2 * at_once / squares).max(8), sums);
            let splits =
                choices.max_by_key(|&it| (tenths_busy(it).min(9), Reverse(it))).unwrap_or(1);
            (splits, (squares * splits, SQUARE_THREADS))
        };
        // Rows have no padding, so a vector must divide the width to stay aligned.
        let vector = (16 / room.task.precision.bytes()).min(1 << width.trailing_zeros());
        let macros = vec![
            ("VECTOR", vector),
            ("CENTRED", usize::from(room.task.centred > 0)),
            ("FINE", integers - 1),
            ("BLOCK", BLOCK),
            ("SQUARES_AT_ONCE", SQUARES_AT_ONCE),
        ];
        let program = Program { file: File::Scatter(room.task.precision), macros };
        Self { kind, program, width, partials, integers, grid }
    }
}

impl Plan for ScatterPlan {
    /// The partial sums.
    fn arrays(&self) -> Vec<usize> {
        vec![self.integers * self.partials * Scatter::sums(self.width)]
    }

    fn add(&self, on: &Launcher<'_>, chunks: &[Placed<'_>], is_first: bool) -> Result<()> {
        let (name, height) = match self.kind {
            Kind::Dense => (c"scatter_dense", DEPTH),
            Kind::Sparse => (c"scatter_sparse", 1),
        };
        let Launcher { width, model, origin, .. } = *on;
        let (chunks, count, partials) =
            (on.tiled(chunks, height), narrow(self.partials), on.scratch[0]);
        let is_first = u32::from(is_first);
        let arguments = arguments![chunks, width, model, origin, count, partials, is_first];
        // SAFETY: the arguments are the kernels', and see `Launcher`.
        unsafe {
            if is_first == 1 && self.kind == Kind::Sparse {
                on.clear(partials, self.arrays()[0])?;
            }
            on.launch((&self.program, name), self.grid, arguments)
        }
    }

    fn total(&self, on: &Launcher<'_>) -> Result<()> {
        let (partials, sums) = (on.scratch[0], Scatter::sums(self.width));
        // SAFETY: the sizes are those of `arrays`.
        unsafe {
            match self.kind {
                Kind::Dense => on.sum_columns(partials, [self.partials, sums], on.sum(0)),
                Kind::Sparse => {
                    on.unscale(&self.program, partials, [self.partials, sums, self.width])
                }
            }
        }
    }

    fn programs(&self, _: usize) -> Vec<Program> {
        vec![self.program.clone()]
    }
}
