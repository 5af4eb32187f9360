//! Queues a plan's kernels.

use std::ffi::CStr;

use firesteel_core::Result;
use firesteel_core::device::{LogisticPass, MOST_CHUNKS, PlacedChunk};
use firesteel_core::rows::Kind;

use super::plan::{BLOCK, Dense, Fused, Method, Plan, WARP};
use crate::device::Shared;
use crate::driver::cu;
use crate::kernels::{File, Kernel, arguments, narrow};
use crate::resources::{DeviceMemory, Entered, Stream};

type Placed<'a> = PlacedChunk<'a, DeviceMemory>;

/// `Chunks` of `chunks.cuh`.
#[repr(C)]
struct Chunks {
    starts: [u64; MOST_CHUNKS],
    rows: [u32; MOST_CHUNKS],
    tiles_each: u32,
    tiles: u32,
}

/// One pass on one stream. Every address has been found inside its allocation, with the length
/// that the kernels use; the lane keeps the allocations alive.
pub(crate) struct Launcher<'a> {
    device: &'a Shared,
    stream: &'a Stream,
    workspace: &'a DeviceMemory,
    entered: Entered,
    pass: &'a LogisticPass,
    plan: Plan,
    width: u32,
    sets: u32,
    model: u64,
    intercepts: u64,
    /// See [`Plan::arrays`].
    scratch: [u64; 3],
}

impl<'a> Launcher<'a> {
    pub(crate) fn new(
        device: &'a Shared,
        stream: &'a Stream,
        workspace: &'a DeviceMemory,
        pass: &'a LogisticPass,
    ) -> Result<Self> {
        let (plan, shape) = (Plan::new(&pass.task, device.multiprocessors()), pass.task.shape);
        let scales = if pass.task.kind == Kind::Sparse { shape.width } else { 0 };
        let mut next = pass.scratch;
        let scratch = plan.arrays().map(|elements| {
            next += 8 * elements;
            workspace.address(next - 8 * elements, 8 * elements)
        });
        Ok(Self {
            entered: device.context.enter()?,
            width: narrow(shape.width),
            sets: narrow(shape.sets),
            model: workspace.address(pass.model, 8 * (shape.coefficients() + scales)),
            intercepts: workspace.address(pass.intercepts, 8 * shape.sets),
            device,
            stream,
            workspace,
            pass,
            plan,
            scratch,
        })
    }

    pub(crate) fn add(&self, chunks: &[Placed<'_>], is_first: bool) -> Result<()> {
        match &self.plan.method {
            Method::Fused(fused) => self.add_fused(fused, chunks, is_first.into()),
            Method::Dense(dense) => self.add_dense(dense, chunks, is_first),
            Method::Sparse { copies } => self.add_sparse(narrow(*copies), chunks, is_first.into()),
        }
    }

    fn kernel(&self, name: &CStr, values_per_row: usize) -> Result<Kernel> {
        self.device.kernel(&self.plan.program(values_per_row), name)
    }

    fn tiled(&self, chunks: &[Placed<'_>], height: usize) -> Chunks {
        let (task, mut table) = (self.pass.task, ([0; MOST_CHUNKS], [0; MOST_CHUNKS]));
        let mut tiles_each = 1;
        for (index, PlacedChunk { layout, memory, offset }) in chunks.iter().enumerate() {
            assert_eq!((layout.kind, layout.precision), (task.kind, task.precision));
            assert!(layout.kind == Kind::Sparse || layout.values == layout.rows * task.shape.width);
            let memory = memory.map_or(self.workspace, |memory| memory);
            table.0[index] = memory.address(*offset, layout.bytes());
            table.1[index] = narrow(layout.rows) | u32::from(layout.is_weighted) << 31;
            tiles_each = tiles_each.max(narrow(layout.rows.div_ceil(height)));
        }
        let tiles = tiles_each * narrow(chunks.len());
        Chunks { starts: table.0, rows: table.1, tiles_each, tiles }
    }

    fn add_fused(&self, fused: &Fused, chunks: &[Placed<'_>], is_first: u32) -> Result<()> {
        let Self { width, model, intercepts, scratch: [partials, ..], .. } = *self;
        let chunks = self.tiled(chunks, fused.height());
        let arguments = arguments![chunks, width, model, intercepts, partials, is_first];
        let (kernel, grid) = (self.kernel(c"logistic_fused", 0)?, (self.plan.blocks, fused.block));
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe { kernel.launch(self.stream, grid, arguments, &self.entered) }
    }

    fn add_dense(&self, dense: &Dense, chunks: &[Placed<'_>], is_first: bool) -> Result<()> {
        let Self { width, sets, model, intercepts, scratch, .. } = *self;
        let ([partials, losses, residuals], splits) = (scratch, narrow(dense.splits));
        let chunks = self.tiled(chunks, WARP);
        let kernels =
            (self.kernel(c"logistic_residuals", 0)?, self.kernel(c"logistic_gradient", 0)?);
        let gradient_blocks = (dense.patches * dense.splits).div_ceil(BLOCK / WARP);
        for begin in (0..chunks.tiles).step_by(dense.tiles) {
            let end = chunks.tiles.min(begin + narrow(dense.tiles));
            let is_first = u32::from(is_first && begin == 0);
            let first = arguments![
                chunks, begin, end, width, sets, model, intercepts, residuals, losses, is_first
            ];
            let second =
                arguments![chunks, begin, end, width, sets, residuals, splits, partials, is_first];
            // SAFETY: the arguments are the kernels', and see `Launcher`.
            unsafe {
                kernels.0.launch(self.stream, (self.plan.blocks, BLOCK), first, &self.entered)?;
                kernels.1.launch(self.stream, (gradient_blocks, BLOCK), second, &self.entered)?;
            }
        }
        Ok(())
    }

    fn add_sparse(&self, copies: u32, chunks: &[Placed<'_>], is_first: u32) -> Result<()> {
        let Self { width, sets, model, intercepts, scratch, .. } = *self;
        let [gradients, partials, margins] = scratch;
        let rows: usize = chunks.iter().map(|chunk| chunk.layout.rows).sum();
        let values_per_row = chunks.iter().map(|chunk| chunk.layout.values).sum::<usize>() / rows;
        let (name, height) = match sets {
            1 => (c"sparse_binomial", WARP / self.plan.sparse_group(values_per_row)),
            _ => (c"sparse_multinomial", 1),
        };
        let (kernel, chunks) = (self.kernel(name, values_per_row)?, self.tiled(chunks, height));
        let arguments = arguments![
            chunks, width, sets, model, intercepts, gradients, copies, margins, partials, is_first
        ];
        // SAFETY: the arguments are the kernel's, and see `Launcher`. The columns in the chunks
        // were checked against the width before they were stored.
        unsafe {
            if is_first == 1 {
                cu!(cuMemsetD8Async(gradients, 0, 8 * self.plan.arrays()[0], self.stream.raw()))?;
            }
            kernel.launch(self.stream, (self.plan.blocks, BLOCK), arguments, &self.entered)
        }
    }

    pub(crate) fn total(&self) -> Result<()> {
        let (shape, [gradients, others, _]) = (self.pass.task.shape, self.scratch);
        let (count, warps) = (shape.coefficients(), self.plan.warps());
        let sums = self.workspace.address(self.pass.sums, 8 * shape.sums());
        let from = |element: usize| sums + 8 * element as u64;
        match &self.plan.method {
            Method::Fused(_) => self.sum_columns(gradients, self.plan.blocks, shape.sums(), sums),
            Method::Dense(dense) => {
                self.sum_columns(gradients, dense.splits, shape.sums() - 1, sums)?;
                self.sum_columns(others, warps, 1, from(shape.sums() - 1))
            }
            Method::Sparse { copies } => {
                self.unscale(narrow(*copies), count, sums)?;
                self.sum_columns(others, warps, shape.sets + 1, from(count))
            }
        }
    }

    fn sum_columns(&self, partials: u64, rows: usize, width: usize, totals: u64) -> Result<()> {
        let kernel = self.device.kernel(&File::Totals.into(), c"sum_columns")?;
        let (grid, rows, width) = ((width.div_ceil(8), 1024), narrow(rows), narrow(width));
        let arguments = arguments![partials, rows, width, totals];
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe { kernel.launch(self.stream, grid, arguments, &self.entered) }
    }

    fn unscale(&self, copies: u32, count: usize, totals: u64) -> Result<()> {
        let Self { sets, model, scratch: [gradients, ..], .. } = *self;
        let kernel = self.device.kernel(&File::Totals.into(), c"unscale")?;
        let (grid, count) = ((count.div_ceil(BLOCK), BLOCK), narrow(count));
        let arguments = arguments![gradients, copies, count, sets, model, totals];
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe { kernel.launch(self.stream, grid, arguments, &self.entered) }
    }
}
