//! The sums of each cluster. A search comes first. Dense rows and the tallies are then gathered,
//! while sparse rows are scattered into integer sums.

use firesteel_core::Result;
use firesteel_core::passes::{Clusters, Tally};
use firesteel_core::rows::Kind;

use super::search::{self, Search, found};
use super::{BLOCK, CudaPass, Launcher, Placed, Plan, Target, WARP};
use crate::kernels::{Program, arguments, narrow, source};

/// The rows in a tile of `clusters_gather.cu`, and the columns that each lane takes.
const GATHERED_ROWS: usize = 128;
const GATHERED_COLUMNS: usize = 8;
const GATHERERS_AT_ONCE: usize = 4;
/// Clusters differ in size, so their blocks come in several waves.
const GATHERING_WAVES: usize = 3;

impl CudaPass for Clusters {
    fn inputs(&self, kind: Kind) -> Vec<f64> {
        search::inputs(&self.centres, [&self.bounds, &self.anchors], kind)
    }

    fn slot_bytes(&self) -> usize {
        search::SLOT_BYTES
    }

    fn plan(&self, target: Target) -> Box<dyn Plan> {
        Box::new(ClusterPlan::new(target, self))
    }

    #[cfg(test)]
    fn samples() -> Vec<Self> {
        let sample = |size, anchors| Self {
            centres: search::sample(size),
            is_summed: true,
            bounds: Vec::new(),
            anchors,
        };
        (1..=130).flat_map(|size| [sample(size, Vec::new()), sample(size, vec![1.0])]).collect()
    }
}

struct ClusterPlan {
    search: Search,
    /// The sums of sparse rows' values, which are scattered.
    scattered: usize,
    /// The copies of those sums.
    copies: usize,
    /// The features of a dense row that are gathered: all or none.
    gathered: usize,
    /// Shares of the rows, each with its own gathered sums.
    splits: usize,
}

impl ClusterPlan {
    fn new(target: Target, pass: &Clusters) -> Self {
        let search = Search::new(target, &pass.centres, &pass.anchors);
        let (gathered, scattered) = match target.task.kind {
            Kind::Dense => (pass.summed(), 0),
            Kind::Sparse => (0, search.count * pass.summed()),
        };
        let copies = if scattered > 0 { target.copies(scattered, 1) } else { 0 };
        let plan = Self { search, scattered, copies, gathered, splits: 0 };
        let wanted =
            target.multiprocessors * GATHERERS_AT_ONCE * GATHERING_WAVES / plan.blocks_each();
        let useful = target.task.slots.div_ceil(GATHERED_ROWS * BLOCK / WARP);
        Self { splits: target.afford(wanted.min(useful), plan.gathered_sums()), ..plan }
    }

    fn gathered_sums(&self) -> usize {
        self.search.count * (self.gathered + Tally::LENGTH)
    }

    /// The lanes that gather one row.
    fn group(&self) -> usize {
        [2, 8].into_iter().find(|lanes| self.gathered <= GATHERED_COLUMNS * lanes).unwrap_or(WARP)
    }

    /// The gathering blocks in one share of the rows.
    fn blocks_each(&self) -> usize {
        self.search.count * self.gathered.div_ceil(GATHERED_COLUMNS * self.group()).max(1)
    }

    fn gather_program(&self) -> Program {
        self.search.file(source!("clusters_gather.cu")).with([
            ("ANCHORED", usize::from(self.gathered > 0 && self.search.is_anchored())),
            ("GROUP", self.group()),
            ("BLOCK", BLOCK),
            ("BLOCKS_AT_ONCE", GATHERERS_AT_ONCE),
        ])
    }

    /// Whether each call's sparse rows are summed with scales of their own.
    fn is_rescaled(&self) -> bool {
        self.copies > 0 && self.search.is_anchored()
    }

    /// `Sizes` of `clusters_sparse.cu`.
    fn sizes(&self, on: &Launcher<'_>) -> [u64; 2] {
        [on.scratch[5], on.sum(self.scattered)]
    }

    fn total_gathered(&self, on: &Launcher<'_>) -> Result<()> {
        let shape = [self.splits, self.gathered_sums()];
        // SAFETY: the sizes are those of `arrays`.
        unsafe { on.sum_columns(on.scratch[4], shape, on.sum(self.scattered)) }
    }

    /// Adds sparse rows to their clusters' sums, once they have been gathered.
    fn add_rescaled(&self, on: &Launcher<'_>, chunks: &[Placed<'_>], is_first: u32) -> Result<()> {
        self.total_gathered(on)?;
        let (found, fixed, sizes) = (found(on), on.scratch[3], self.sizes(on));
        let (tiled, width, model) = (on.tiled(chunks, 1), on.width, self.search.model(on));
        let [count, copies] = [self.search.count, self.copies].map(narrow);
        let arguments = arguments![tiled, width, count, model, found, sizes, fixed, copies];
        let grid = (self.search.target.sparse_blocks(), BLOCK);
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe { on.launch((&self.search.program(), c"add_rows"), grid, arguments)? };
        self.unscale(on, is_first)
    }

    fn unscale(&self, on: &Launcher<'_>, is_first: u32) -> Result<()> {
        let (fixed, width, model, sizes) =
            (on.scratch[3], on.width, self.search.model(on), self.sizes(on));
        let ([count, copies], totals) = ([self.search.count, self.copies].map(narrow), on.sum(0));
        let arguments = arguments![fixed, copies, width, count, model, sizes, totals, is_first];
        let grid = (self.scattered.div_ceil(BLOCK), BLOCK);
        // SAFETY: the arguments are the kernel's, and the sizes those of `arrays`.
        unsafe { on.launch((&self.search.program(), c"unscale"), grid, arguments) }
    }
}

impl Plan for ClusterPlan {
    /// The search's arrays, the integer sums, the gathered ones, and the clusters' largest terms.
    fn arrays(&self) -> Vec<usize> {
        let own =
            [self.copies * self.scattered, self.splits * self.gathered_sums(), self.search.count];
        [&self.search.arrays()[..], &own].concat()
    }

    fn add(&self, on: &Launcher<'_>, chunks: &[Placed<'_>], is_first: bool) -> Result<()> {
        let [fixed, partials, largest] = [3, 4, 5].map(|index| on.scratch[index]);
        let sums = if self.is_rescaled() { largest } else { fixed };
        // SAFETY: the sizes are those of `arrays`.
        unsafe {
            if self.is_rescaled() {
                on.clear(largest, self.search.count)?;
            }
            if self.is_rescaled() || (is_first && self.copies > 0) {
                on.clear(fixed, self.copies * self.scattered)?;
            }
            self.search.queue(on, chunks, (sums, narrow(self.copies)))?;
        }
        let (tiled, model, found) =
            (on.tiled(chunks, GATHERED_ROWS), self.search.model(on), found(on));
        let [count, summed, splits] = [self.search.count, self.gathered, self.splits].map(narrow);
        let (grid, is_first) = ((self.splits * self.blocks_each(), BLOCK), u32::from(is_first));
        let arguments = arguments![tiled, summed, count, model, found, splits, partials, is_first];
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe { on.launch((&self.gather_program(), c"gather"), grid, arguments)? };
        if self.is_rescaled() { self.add_rescaled(on, chunks, is_first) } else { Ok(()) }
    }

    fn total(&self, on: &Launcher<'_>) -> Result<()> {
        if self.copies > 0 && !self.is_rescaled() {
            self.unscale(on, 1)?;
        }
        self.total_gathered(on)
    }

    fn programs(&self, _: usize) -> Vec<Program> {
        vec![self.search.program(), self.gather_program()]
    }
}
