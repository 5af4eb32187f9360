//! Chooses how each tree's histograms are summed: in windows of shared memory, or directly.

use bytemuck::{Pod, Zeroable};
use firesteel_core::passes::TreeRequest;
use firesteel_core::ranges;
use firesteel_core::tree::{Job, PlacedPage, Statistic, TILE_ROWS};

use super::Field::{self, Input, Number, Results, Scratch};
use super::Planner;
use super::tiles::{Tile, on_tiles};
use crate::kernels::{Program, narrow, source};
use crate::resources::DeviceMemory;

const BLOCK: usize = 256;
const BLOCKS_AT_ONCE: usize = 4;
/// The 32-bit integers in a window. With the queues, they fit the shared memory of any GPU.
const WINDOW_HALVES: usize = 10 << 10;
/// A queue's entry has 12 bits for a node.
const MOST_WINDOW_NODES: usize = 1 << 12;
/// Every window scans all rows' slots. With more windows for each feature, that costs more than
/// adding to global memory would.
const MOST_SCANS: usize = 64;
/// A count is at most 255, so this many tiles cannot overflow one in a window.
const MOST_TILES_PER_BLOCK: usize = (1 << 23) / TILE_ROWS;
/// With many windows the blocks cannot be made equal, and this many waves of them even that out.
const WAVES: usize = 4;
/// What scanning a row's slot costs, beside adding the row to a warp's worth of features.
const SCAN_COST: f32 = 0.04;

/// `Window` of `histograms.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Window {
    tree: u32,
    first_node: u32,
    nodes: u32,
    first_column: u32,
    lanes: u32,
    bins: u32,
    part: u32,
    parts: u32,
}

pub(super) fn program(statistic: Statistic, bin_bytes: usize) -> Program {
    let (has_classes, is_weighted) = match statistic {
        Statistic::Counts(_) => (true, false),
        Statistic::Weights(_) => (true, true),
        Statistic::Moments { is_weighted } => (false, is_weighted),
    };
    on_tiles(source!("histograms.cu"), bin_bytes).with([
        ("HAS_CLASSES", has_classes.into()),
        ("IS_WEIGHTED", is_weighted.into()),
        ("BLOCK", BLOCK),
        ("BLOCKS_AT_ONCE", BLOCKS_AT_ONCE),
        ("WINDOW_HALVES", WINDOW_HALVES),
    ])
}

/// The 32-bit integers in a window's cell.
fn cell_halves(statistic: Statistic) -> usize {
    match statistic {
        Statistic::Counts(classes) => classes,
        Statistic::Weights(classes) => 1 + 2 * classes,
        Statistic::Moments { is_weighted } => 5 + 2 * usize::from(is_weighted),
    }
}

/// A tree's windows, or `None` if it is better summed directly.
fn windows(job: &Job<'_>, tree: &TreeRequest, bins: usize) -> Option<Vec<Window>> {
    let all = tree.first_node as usize..(tree.first_node + tree.nodes) as usize;
    let counts = job.nodes[all.clone()].iter().map(|node| node.columns as usize);
    // A kernel finds a bin within its tile by 32 bits.
    u32::try_from(TILE_ROWS * job.setup.binning.features.len()).ok()?;
    // A window takes a node's total from its first feature.
    let columns = counts.clone().max().filter(|_| counts.min() > Some(0))?;
    let room = WINDOW_HALVES / (bins * cell_halves(job.setup.statistic));
    let lanes = columns.next_power_of_two().min(32).min(1 << room.checked_ilog2()?);
    let parts = ranges(all, (room / lanes).min(MOST_WINDOW_NODES));
    let window = |nodes: std::ops::Range<usize>, first_column| {
        let [first_node, nodes, first_column, lanes, bins] =
            [nodes.start, nodes.len(), first_column, lanes, bins].map(narrow);
        Window { tree: 0, first_node, nodes, first_column, lanes, bins, part: 0, parts: 1 }
    };
    let all = parts
        .clone()
        .flat_map(|nodes| (0..columns).step_by(lanes).map(move |it| window(nodes.clone(), it)));
    (parts.count() <= MOST_SCANS).then(|| all.collect())
}

/// Gives each window of some trees blocks in proportion to its work, on up to so many tiles. A block
/// pays to clear and flush its window, so where they can be made equal there is one `wave` of them.
fn blocks(
    job: &Job<'_>,
    trees: &[(TreeRequest, Vec<Window>)],
    wave: usize,
    tiles: usize,
) -> Vec<Window> {
    let cost = |window: &Window| {
        let nodes = &job.request.nodes[window.first_node as usize..][..window.nodes as usize];
        let share = nodes.iter().map(|node| node.share).sum::<f32>().clamp(0.0, 1.0);
        SCAN_COST + share * window.lanes as f32 / 32.0
    };
    let windows = || {
        (0..).zip(trees).flat_map(|(tree, it)| it.1.iter().map(move |it| Window { tree, ..*it }))
    };
    let wanted = if 8 * windows().count() <= wave { wave } else { WAVES * wave };
    let per_cost = wanted as f32 / windows().map(|it| cost(&it)).sum::<f32>();
    let parts = windows().flat_map(|window| {
        let parts = ((per_cost * cost(&window)) as usize)
            .min(4 * tiles)
            .max(tiles.div_ceil(MOST_TILES_PER_BLOCK));
        (0..narrow(parts)).map(move |part| Window { part, parts: narrow(parts), ..window })
    });
    parts.collect()
}

impl Planner {
    pub(super) fn sum(
        &mut self,
        job: &Job<'_>,
        pages: &[PlacedPage<'_, DeviceMemory>],
        budget: usize,
        multiprocessors: usize,
    ) {
        let (binning, statistic, request) = (&*job.setup.binning, job.setup.statistic, job.request);
        let tiles = self.tiles(binning, pages);
        let (dense, sparse): (Vec<Tile>, Vec<Tile>) = tiles.iter().partition(|it| it.pointers == 0);
        let (mut windowed, mut direct, bins) = (Vec::new(), Vec::new(), binning.most_bins());
        for tree in &request.trees {
            match windows(job, tree, bins) {
                Some(windows) => windowed.push((*tree, windows)),
                None => direct.push(*tree),
            }
        }
        let (program, router) =
            (program(statistic, binning.bin_bytes()), self.router(binning, &request.router));
        let [nodes, columns] = [self.table(&job.nodes), self.table(&job.columns)].map(Input);
        let sums = [nodes, columns, Results, Number(statistic.words())];
        let [dense_at, sparse_at] = [&dense, &sparse].map(|tiles| self.table(tiles));
        for (at, count, trees) in
            [(dense_at, dense.len(), &direct), (sparse_at, sparse.len(), &request.trees)]
        {
            let arguments: [&[_]; 5] =
                [&[Input(at)], &[Input(self.table(trees))], &[Number(trees.len())], &router, &sums];
            self.launch(
                (program.clone(), c"add_directly"),
                (count * trees.len(), BLOCK),
                &arguments,
            );
        }

        // The slots of as many tiles and trees as the budget has room for are written at a time.
        let room = (budget / (4 * TILE_ROWS)).max(1);
        for batch in windowed.chunks((room / dense.len().max(1)).max(1)) {
            let trees: Vec<_> = batch.iter().map(|it| it.0).collect();
            let blocks =
                blocks(job, batch, BLOCKS_AT_ONCE * multiprocessors, dense.len().min(room));
            let [trees_at, blocks_at] = [self.table(&trees), self.table(&blocks)].map(Input);
            for tiles in ranges(0..dense.len(), room) {
                let (first, count) =
                    (Input(dense_at + size_of::<Tile>() * tiles.start), tiles.len());
                self.scratch = self.scratch.max(4 * TILE_ROWS * count * trees.len());
                let arguments: [&[_]; 5] =
                    [&[first], &[trees_at], &[Number(trees.len())], &router, &[Scratch]];
                self.launch(
                    (program.clone(), c"route"),
                    (count * TILE_ROWS / BLOCK, BLOCK),
                    &arguments,
                );

                let arguments: [&[Field]; 7] = [
                    &[first],
                    &[Number(count)],
                    &[blocks_at],
                    &[Number(cell_halves(statistic))],
                    &[Number(binning.features.len())],
                    &[Scratch],
                    &sums,
                ];
                let grid = (blocks.len(), BLOCK);
                self.launch((program.clone(), c"add_in_windows"), grid, &arguments);
            }
        }
    }
}
