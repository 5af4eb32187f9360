//! Plans and queues the search for nearest centres, and the sums of their clusters.

use firesteel_core::Result;
use firesteel_core::pass::{Clustering, ModelParts};
use firesteel_core::rows::Kind;

use super::launcher::Placed;
use super::{BLOCK, Launcher, Plan, Room, WARP};
use crate::kernels::{File, Program, arguments, narrow};

/// The rows in a tile of `clusters_gather.cu`, and the columns that each lane takes.
const GATHERED_ROWS: usize = 128;
const GATHERED_COLUMNS: usize = 8;
const GATHERERS_AT_ONCE: usize = 4;
/// Clusters differ in size, so their blocks come in several waves.
const GATHERING_WAVES: usize = 3;

/// The threads in a block of `clusters_dense.cu`, and the rows that they take.
const SWEEP_THREADS: usize = 128;
const SWEPT_ROWS: usize = 64;

/// Its other macros.
#[derive(Clone, Copy)]
struct Sweep {
    bands: usize,
    blocks_at_once: usize,
}

impl Sweep {
    /// Each has its own program, so there are few. Wider ones need more registers.
    const ALL: [Self; 4] = [
        Self { bands: 13, blocks_at_once: 2 },
        Self { bands: 8, blocks_at_once: 3 },
        Self { bands: 4, blocks_at_once: 4 },
        Self { bands: 2, blocks_at_once: 4 },
    ];

    /// The one with the least work, counting a sweep's reading of the rows as three bands.
    fn for_centres(count: usize) -> Self {
        let work = |sweep: &Self| count.div_ceil(8 * sweep.bands) * (sweep.bands + 3);
        Self::ALL.into_iter().min_by_key(work).expect("there are some")
    }
}

pub(super) struct ClusterPlan {
    room: Room,
    size: Clustering,
    /// `None` for sparse rows.
    sweep: Option<Sweep>,
    /// Those of the integer sums of sparse rows, if they are summed.
    copies: usize,
    /// The clusters as they are gathered, which leaves out sparse rows' values.
    gathered: Clustering,
    /// Shares of the rows, each with its own gathered sums. There are none for a search alone.
    splits: usize,
}

impl ClusterPlan {
    pub(super) fn new(room: Room, size: Clustering, has_sums: bool) -> Self {
        let is_dense = room.task.kind == Kind::Dense;
        let is_scattered = has_sums && !is_dense && size.summed > 0;
        let gathered = if is_dense { size } else { Clustering { summed: 0, ..size } };
        let wanted =
            room.multiprocessors * GATHERERS_AT_ONCE * GATHERING_WAVES / blocks_each(gathered);
        let useful = room.task.slots.div_ceil(GATHERED_ROWS * BLOCK / WARP);
        Self {
            sweep: is_dense.then(|| Sweep::for_centres(size.count)),
            copies: if is_scattered { room.copies(size.count * size.summed, 1) } else { 0 },
            splits: if has_sums { room.afford(wanted.min(useful), gathered.sums()) } else { 0 },
            room,
            size,
            gathered,
        }
    }

    fn search_program(&self) -> Program {
        let precision = self.room.task.precision;
        let Some(Sweep { bands, blocks_at_once }) = self.sweep else {
            return Program {
                file: File::ClustersSparse(precision),
                macros: vec![
                    ("ANCHORED", usize::from(self.size.anchored.is_some())),
                    ("BLOCK", BLOCK),
                ],
            };
        };
        let macros =
            [("BANDS", bands), ("BLOCK", SWEEP_THREADS), ("BLOCKS_AT_ONCE", blocks_at_once)];
        Program { file: File::ClustersDense(precision), macros: macros.into() }
    }

    fn gather_program(&self) -> Program {
        let macros = vec![
            ("ANCHORED", usize::from(self.gathered.summed > 0 && self.size.anchored.is_some())),
            ("GROUP", group(self.gathered)),
            ("BLOCK", BLOCK),
            ("BLOCKS_AT_ONCE", GATHERERS_AT_ONCE),
        ];
        Program { file: File::ClustersGather(self.room.task.precision), macros }
    }

    /// `Model` of `nearest.cuh`.
    fn model(&self, on: &Launcher<'_>) -> [u64; 8] {
        let ModelParts { scales, values, leading, anchors, anchored, .. } =
            self.size.model_parts(self.room.task.kind);
        let at = |start: usize| on.model + 8 * start as u64;
        let (length, most) = (self.size.leading as u64, self.size.anchored.unwrap_or(0) as u64);
        [at(0), at(scales), at(values), at(leading), at(anchors), at(anchored), length, most]
    }

    /// Whether each call's sparse rows are summed with scales of their own.
    fn is_rescaled(&self) -> bool {
        self.copies > 0 && self.size.anchored.is_some()
    }

    /// `Sizes` of `clusters_sparse.cu`.
    fn sizes(&self, on: &Launcher<'_>) -> [u64; 2] {
        [on.scratch[5], on.sum(self.size.count * self.size.summed)]
    }

    fn total_gathered(&self, on: &Launcher<'_>) -> Result<()> {
        let (gathered, scattered) = (self.gathered.sums(), self.size.sums() - self.gathered.sums());
        // SAFETY: the sizes are those of `arrays`.
        unsafe { on.sum_columns(on.scratch[4], [self.splits, gathered], on.sum(scattered)) }
    }

    /// Adds sparse rows to their clusters' sums, once they have been gathered.
    fn add_rescaled(&self, on: &Launcher<'_>, chunks: &[Placed<'_>], is_first: u32) -> Result<()> {
        self.total_gathered(on)?;
        let (found, fixed) = ([0, 1, 2].map(|it| on.scratch[it]), on.scratch[3]);
        let (tiled, width, model, sizes) =
            (on.tiled(chunks, 1), on.width, self.model(on), self.sizes(on));
        let [count, copies] = [self.size.count, self.copies].map(narrow);
        let arguments = arguments![tiled, width, count, model, found, sizes, fixed, copies];
        let grid = (self.room.sparse_blocks(), BLOCK);
        // SAFETY: the arguments are the kernel's, and see `Launcher`.
        unsafe { on.launch((&self.search_program(), c"add_rows"), grid, arguments)? };
        self.unscale(on, is_first)
    }

    fn unscale(&self, on: &Launcher<'_>, is_first: u32) -> Result<()> {
        let (fixed, width, model, sizes) =
            (on.scratch[3], on.width, self.model(on), self.sizes(on));
        let ([count, copies], totals) = ([self.size.count, self.copies].map(narrow), on.sum(0));
        let arguments = arguments![fixed, copies, width, count, model, sizes, totals, is_first];
        let grid = ((self.size.count * self.size.width).div_ceil(BLOCK), BLOCK);
        // SAFETY: the arguments are the kernel's, and the sizes those of `arrays`.
        unsafe { on.launch((&self.search_program(), c"unscale"), grid, arguments) }
    }
}

/// The lanes that gather one row.
fn group(gathered: Clustering) -> usize {
    [2, 8].into_iter().find(|lanes| gathered.summed <= GATHERED_COLUMNS * lanes).unwrap_or(WARP)
}

/// The gathering blocks in one share of the rows.
fn blocks_each(gathered: Clustering) -> usize {
    gathered.count * gathered.summed.div_ceil(GATHERED_COLUMNS * group(gathered)).max(1)
}

impl Plan for ClusterPlan {
    /// The three arrays of `Found`, the integer sums, the gathered ones, and the clusters' largest terms.
    fn arrays(&self) -> Vec<usize> {
        let (slots, scattered) = (self.room.task.slots, self.size.count * self.size.summed);
        vec![
            slots,
            slots.div_ceil(2),
            slots,
            self.copies * scattered,
            self.splits * self.gathered.sums(),
            self.size.count,
        ]
    }

    fn add(&self, on: &Launcher<'_>, chunks: &[Placed<'_>], is_first: bool) -> Result<()> {
        let (width, model, origin) = (on.width, self.model(on), on.origin.values);
        let (found, partials) = ([0, 1, 2].map(|it| on.scratch[it]), on.scratch[4]);
        let [count, summed, splits] =
            [self.size.count, self.gathered.summed, self.splits].map(narrow);
        let (is_cosine, is_first) = (u32::from(self.size.is_cosine), u32::from(is_first));

        let tiled = on.tiled(chunks, self.sweep.map_or(1, |_| SWEPT_ROWS));
        let sparse_grid = (self.room.sparse_blocks(), BLOCK);
        let grid = self.sweep.map_or(sparse_grid, |_| (tiled.tiles as usize, SWEEP_THREADS));
        let (fixed, largest, copies) = (on.scratch[3], on.scratch[5], narrow(self.copies));
        let sums = if self.is_rescaled() { largest } else { fixed };
        let arguments =
            arguments![tiled, width, count, is_cosine, model, origin, found, sums, copies];
        // SAFETY: the arguments are the kernels', the sizes those of `arrays`, and see `Launcher`.
        unsafe {
            if self.is_rescaled() {
                on.clear(largest, self.size.count)?;
            }
            if self.is_rescaled() || (is_first == 1 && copies > 0) {
                on.clear(fixed, self.arrays()[3])?;
            }
            on.launch((&self.search_program(), c"nearest"), grid, arguments)?;
        }
        if splits == 0 {
            return Ok(());
        }
        let (tiled, grid) =
            (on.tiled(chunks, GATHERED_ROWS), (self.splits * blocks_each(self.gathered), BLOCK));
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
        vec![self.search_program(), self.gather_program()]
    }
}
