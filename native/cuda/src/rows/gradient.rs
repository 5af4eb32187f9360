//! Queues a gradient's kernels.

use firesteel_core::Result;

use super::gradient_plan::{Dense, Fused, GradientPlan, Method};
use super::launcher::Placed;
use super::{BLOCK, Launcher, Plan, WARP, integers_in_sum};
use crate::kernels::{File, Program, arguments, narrow};

impl Plan for GradientPlan {
    /// The partial gradients, the other partial sums, and the margins.
    fn arrays(&self) -> Vec<usize> {
        let (shape, sets) = (self.shape, self.shape.sets);
        match &self.method {
            Method::Fused(_) => vec![self.blocks * shape.sums()],
            Method::Dense(dense) => {
                vec![dense.splits * (shape.sums() - 1), self.warps(), dense.tiles * sets * WARP]
            }
            Method::Sparse { copies } => {
                vec![
                    integers_in_sum(&self.task) * copies * shape.coefficients(),
                    self.warps() * (sets + 1),
                    self.warps() * sets,
                ]
            }
        }
    }

    fn add(&self, on: &Launcher<'_>, chunks: &[Placed<'_>], is_first: bool) -> Result<()> {
        match &self.method {
            Method::Fused(fused) => self.add_fused(on, fused, chunks, is_first.into()),
            Method::Dense(dense) => self.add_dense(on, dense, chunks, is_first),
            Method::Sparse { copies } => {
                self.add_sparse(on, narrow(*copies), chunks, is_first.into())
            }
        }
    }

    fn total(&self, on: &Launcher<'_>) -> Result<()> {
        let (shape, gradients) = (self.shape, on.scratch[0]);
        let (count, sums, warps) = (shape.coefficients(), shape.sums(), self.warps());
        // SAFETY: the sizes are those of `arrays`.
        unsafe {
            match &self.method {
                Method::Fused(_) => on.sum_columns(gradients, [self.blocks, sums], on.sum(0)),
                Method::Dense(dense) => {
                    on.sum_columns(gradients, [dense.splits, sums - 1], on.sum(0))?;
                    on.sum_columns(on.scratch[1], [warps, 1], on.sum(sums - 1))
                }
                Method::Sparse { copies } => {
                    on.unscale(&File::Totals.into(), gradients, [*copies, count, shape.sets])?;
                    on.sum_columns(on.scratch[1], [warps, shape.sets + 1], on.sum(count))
                }
            }
        }
    }

    fn programs(&self, values_per_row: usize) -> Vec<Program> {
        vec![self.program(values_per_row)]
    }
}

impl GradientPlan {
    fn intercepts(&self, on: &Launcher<'_>) -> u64 {
        on.model + 8 * self.shape.intercepts_at(self.task.kind) as u64
    }

    fn add_fused(
        &self,
        on: &Launcher<'_>,
        fused: &Fused,
        chunks: &[Placed<'_>],
        is_first: u32,
    ) -> Result<()> {
        let (&Launcher { width, model, origin, .. }, intercepts) = (on, self.intercepts(on));
        let (chunks, partials) = (on.tiled(chunks, fused.height()), on.scratch[0]);
        let arguments = arguments![chunks, width, model, intercepts, origin, partials, is_first];
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe {
            on.launch((&self.program(0), c"gradient_fused"), (self.blocks, fused.block), arguments)
        }
    }

    fn add_dense(
        &self,
        on: &Launcher<'_>,
        dense: &Dense,
        chunks: &[Placed<'_>],
        is_first: bool,
    ) -> Result<()> {
        let (&Launcher { width, model, origin, .. }, intercepts) = (on, self.intercepts(on));
        let [partials, losses, residuals] = [0, 1, 2].map(|index| on.scratch[index]);
        let (sets, splits) = (narrow(self.shape.sets), narrow(dense.splits));
        let (chunks, program) = (on.tiled(chunks, WARP), self.program(0));
        let gradient_blocks = (dense.patches * dense.splits).div_ceil(BLOCK / WARP);
        for begin in (0..chunks.tiles).step_by(dense.tiles) {
            let end = chunks.tiles.min(begin + narrow(dense.tiles));
            let is_first = u32::from(is_first && begin == 0);
            let first = arguments![
                chunks, begin, end, width, sets, model, intercepts, origin, residuals, losses,
                is_first
            ];
            let second = arguments![
                chunks, begin, end, width, sets, origin, residuals, splits, partials, is_first
            ];
            // SAFETY: the arguments are the kernels', and see `Launcher`.
            unsafe {
                on.launch((&program, c"dense_residuals"), (self.blocks, BLOCK), first)?;
                on.launch((&program, c"dense_gradient"), (gradient_blocks, BLOCK), second)?;
            }
        }
        Ok(())
    }

    fn add_sparse(
        &self,
        on: &Launcher<'_>,
        copies: u32,
        chunks: &[Placed<'_>],
        is_first: u32,
    ) -> Result<()> {
        let (&Launcher { width, model, origin, .. }, intercepts) = (on, self.intercepts(on));
        let [gradients, partials, margins] = [0, 1, 2].map(|index| on.scratch[index]);
        let rows: usize = chunks.iter().map(|chunk| chunk.layout.rows).sum();
        let values_per_row = chunks.iter().map(|chunk| chunk.layout.values).sum::<usize>() / rows;
        let (name, height) = match self.shape.sets {
            1 => (c"sparse_single", WARP / self.sparse_group(values_per_row)),
            _ => (c"sparse_multinomial", 1),
        };
        let (sets, chunks) = (narrow(self.shape.sets), on.tiled(chunks, height));
        let arguments = arguments![
            chunks, width, sets, model, intercepts, origin, gradients, copies, margins, partials,
            is_first
        ];
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe {
            if is_first == 1 {
                on.clear(gradients, self.arrays()[0])?;
            }
            on.launch((&self.program(values_per_row), name), (self.blocks, BLOCK), arguments)
        }
    }
}
