//! Passes over resident rows.

mod clusters;
mod gradient;
mod gradient_plan;
mod launcher;
mod scatter;

use firesteel_core::Result;
use firesteel_core::device::{RowTask, Work};
use firesteel_core::rows::Kind;

pub(crate) use self::launcher::Launcher;
use self::launcher::Placed;
use crate::kernels::Program;

const WARP: usize = 32;
/// The threads in a block, unless a kernel needs another number.
const BLOCK: usize = 256;
/// The threads on a multiprocessor for sparse rows, which wait on scattered loads and need few
/// registers.
const SPARSE_THREADS: usize = 1024;
/// Integer sums are copied until there are about this many.
const SPREAD_ELEMENTS: usize = 1 << 18;

/// Which kernels take a task, in what grids, and with how much scratch memory.
pub(crate) trait Plan {
    /// The lengths of the arrays in scratch memory, in elements of 8 bytes.
    fn arrays(&self) -> Vec<usize>;

    /// Queues the adding of chunks to the partial sums.
    fn add(&self, launcher: &Launcher<'_>, chunks: &[Placed<'_>], is_first: bool) -> Result<()>;

    /// Queues the totalling of the partial sums.
    fn total(&self, launcher: &Launcher<'_>) -> Result<()>;

    /// The programs that it may use for rows of about this many values.
    fn programs(&self, values_per_row: usize) -> Vec<Program>;
}

pub(crate) fn plan(task: &RowTask, multiprocessors: usize) -> Box<dyn Plan> {
    let room = Room { task: *task, multiprocessors };
    match task.work {
        Work::Gradient(shape, loss) => {
            Box::new(gradient_plan::GradientPlan::new(room, shape, loss))
        }
        Work::Scatter(width) => Box::new(scatter::ScatterPlan::new(room, width)),
        Work::Clusters(size) => Box::new(clusters::ClusterPlan::new(room, size, true)),
        Work::Nearest(size) => Box::new(clusters::ClusterPlan::new(room, size, false)),
    }
}

/// The integers in a sum over sparse rows. Weighted rows have a second; see `chunks.cuh`.
fn integers_in_sum(task: &RowTask) -> usize {
    1 + usize::from(task.kind == Kind::Sparse && task.is_weighted)
}

/// A task, and the device that it has.
#[derive(Clone, Copy)]
struct Room {
    task: RowTask,
    multiprocessors: usize,
}

impl Room {
    /// How many things of this many elements to use, given half the budget.
    fn afford(&self, wanted: usize, elements: usize) -> usize {
        wanted.min(self.task.budget / 16 / elements).max(1)
    }

    /// How many copies of this many sums to use, each of which has some integers.
    fn copies(&self, sums: usize, integers: usize) -> usize {
        self.afford((SPREAD_ELEMENTS / sums).min(64), sums * integers)
    }

    fn sparse_blocks(&self) -> usize {
        self.multiprocessors * SPARSE_THREADS / BLOCK
    }
}
