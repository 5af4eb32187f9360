//! Which kernels take a gradient, and in what grid.

use firesteel_core::Precision;
use firesteel_core::device::RowTask;
use firesteel_core::pass::{Loss, Shape};
use firesteel_core::rows::Kind;

use super::{BLOCK, Room, SPARSE_THREADS, WARP, integers_in_sum};
use crate::kernels::{File, Program};

/// The threads on a multiprocessor that leave each of them 128 registers.
const DENSE_THREADS: usize = 512;
/// The widest row that one block's registers hold.
const WIDEST_FUSED: usize = 8192;

pub(super) struct GradientPlan {
    pub(super) shape: Shape,
    loss: Loss,
    pub(super) task: RowTask,
    /// The grid of the kernel that takes tiles of rows.
    pub(super) blocks: usize,
    pub(super) method: Method,
}

pub(super) enum Method {
    Fused(Fused),
    Dense(Dense),
    Sparse {
        /// Those of the integer gradient.
        copies: usize,
    },
}

/// The macros of `gradient_fused.cu`.
pub(super) struct Fused {
    vector: usize,
    loads: usize,
    rows: usize,
    group: usize,
    pub(super) block: usize,
}

pub(super) struct Dense {
    bands: usize,
    /// Parts of the gradient, each of which is one warp's.
    pub(super) patches: usize,
    /// Shares of the rows, each with its own partial gradient.
    pub(super) splits: usize,
    /// The tiles whose residuals fit in scratch memory.
    pub(super) tiles: usize,
}

impl Fused {
    fn new(width: usize, precision: Precision, is_centred: bool) -> Self {
        // Rows have no padding, so a vector must divide the width to stay aligned.
        let vector = (16 / precision.bytes()).min(1 << width.trailing_zeros());
        let vectors = width / vector;
        let group = match vectors.div_ceil(8 / vector).max(vectors.min(2)) {
            lanes @ ..=WARP => lanes.next_power_of_two(),
            threads => threads.next_multiple_of(WARP).min(DENSE_THREADS),
        };
        let loads = vectors.div_ceil(group);
        // A thread's rows take 64 registers, or half that beside an origin or a long share of the model.
        let bytes = if is_centred || loads * vector > 8 { 128 } else { 256 };
        let rows = 1 << (bytes / (loads * vector * precision.bytes())).clamp(1, 8).ilog2();
        Self { vector, loads, rows, group, block: if group > WARP { group } else { BLOCK } }
    }

    /// The rows in a tile.
    pub(super) fn height(&self) -> usize {
        self.block / self.group * self.rows
    }
}

impl GradientPlan {
    pub(super) fn new(room: Room, shape @ Shape { width, sets }: Shape, loss: Loss) -> Self {
        let Room { task: task @ RowTask { kind, precision, centred, .. }, multiprocessors } = room;
        let (afford, warps) = (|wanted, elements| room.afford(wanted, elements), BLOCK / WARP);
        let (blocks, method) = if kind == Kind::Sparse {
            let copies = room.copies(shape.coefficients(), integers_in_sum(&task));
            (afford(room.sparse_blocks(), warps * (2 * sets + 1)), Method::Sparse { copies })
        } else if sets == 1 && width <= WIDEST_FUSED {
            let fused = Fused::new(width, precision, centred > 0);
            let blocks = multiprocessors * (DENSE_THREADS / fused.block);
            (afford(blocks, shape.sums()), Method::Fused(fused))
        } else {
            let blocks = multiprocessors * DENSE_THREADS / BLOCK;
            let bands = sets.div_ceil(8).min(3);
            let patches = (width / WARP + 1) * sets.div_ceil(8 * bands);
            let splits = afford(blocks * warps / patches, 2 * shape.sums());
            let tiles = afford(4 * blocks * warps, sets * WARP);
            (afford(blocks, 2 * warps), Method::Dense(Dense { bands, patches, splits, tiles }))
        };
        Self { shape, loss, task, blocks, method }
    }

    /// Those of a grid of blocks of the usual size.
    pub(super) fn warps(&self) -> usize {
        self.blocks * BLOCK / WARP
    }

    /// The lanes that share a sparse row, or that share its sets.
    pub(super) fn sparse_group(&self, values_per_row: usize) -> usize {
        let wanted =
            if self.shape.sets == 1 { values_per_row.div_ceil(4) } else { self.shape.sets };
        wanted.next_power_of_two().clamp(2, WARP)
    }

    pub(super) fn program(&self, values_per_row: usize) -> Program {
        let (file, block, threads, mut macros) = match &self.method {
            &Method::Fused(Fused { vector, loads, rows, group, block }) => {
                let macros =
                    [("VECTOR", vector), ("LOADS", loads), ("ROWS", rows), ("GROUP", group)];
                (File::GradientFused(self.task.precision), block, DENSE_THREADS, macros.to_vec())
            }
            Method::Dense(dense) => {
                let macros = vec![("BANDS", dense.bands)];
                (File::GradientDense(self.task.precision), BLOCK, DENSE_THREADS, macros)
            }
            Method::Sparse { .. } => {
                let macros = vec![
                    ("GROUP", self.sparse_group(values_per_row)),
                    ("FINE", integers_in_sum(&self.task) - 1),
                ];
                (File::GradientSparse(self.task.precision), BLOCK, SPARSE_THREADS, macros)
            }
        };
        macros.extend([
            ("BLOCK", block),
            ("BLOCKS_AT_ONCE", threads / block),
            ("CENTRED", usize::from(self.task.centred > 0)),
            ("LOSS", self.loss as usize),
        ]);
        Program { file, macros }
    }
}
