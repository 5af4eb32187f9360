//! Adds a page's rows to their nodes' histograms.
//!
//! The rows are sorted by node first, so that one node's cells stay in the cache while its rows go by.

use bytemuck::cast_slice;
use firesteel_core::passes::TreeRequest;
use firesteel_core::tree::{Column, Job, Node, Page, StateLayout, Statistic};
use parking_lot::Mutex;

use super::routing::{Bin, Bins};
use crate::simd::{prefetch_near, vectorized};

/// The rows whose terms are computed together. Their bins stay in the first level of the cache.
const BATCH: usize = 128;
/// The cells that a batch is added to at a time take about this much of that cache.
const BLOCK_BYTES: usize = 16 << 10;
/// A thread sums a node apart, and so need not keep others waiting, if it has this many additions
/// for each of the node's integers.
const WORTH_A_COPY: usize = 2;
/// The integers in a line of the cache.
const LINE: usize = 8;

/// The result of a pass, to which many threads add. Each node has a lock of its own.
pub struct SharedSums<'a>(Vec<Mutex<&'a mut [i64]>>);

impl<'a> SharedSums<'a> {
    /// Divides the result among a job's nodes.
    pub fn new(job: &Job<'_>, mut words: &'a mut [i64]) -> Self {
        let own = |node: &Node| words.split_off_mut(..node.words as usize).expect("the job fits");
        Self(job.nodes.iter().map(own).map(Mutex::new).collect())
    }
}

/// One page, ready to be added to the sums of any tree.
pub struct Adder<'a> {
    job: &'a Job<'a>,
    page: Page<'a>,
    targets: &'a [f64],
    weights: &'a [f64],
    bags: usize,
    counts: &'a [u8],
}

/// What one row adds to a cell.
#[derive(Clone, Copy, Default)]
struct Term {
    row: usize,
    class: usize,
    sums: [i64; 4],
}

impl<'a> Adder<'a> {
    /// `state` has the columns that the fit has derived for the page.
    pub fn new(job: &'a Job<'a>, page: Page<'a>, layout: StateLayout, state: &'a [u8]) -> Self {
        let (parts, [_, targets, counts]) = (page.layout.parts(), layout.parts());
        let targets =
            if layout.is_boosted { cast_slice(&state[targets]) } else { page.part(parts.labels) };
        let (weights, counts) = (page.part(parts.weights), &state[counts]);
        Self { job, page, targets, weights, bags: layout.bags, counts }
    }

    /// Adds some of the page's rows to the nodes of some trees.
    pub fn add(&self, trees: &[TreeRequest], rows: std::ops::Range<usize>, sums: &SharedSums<'_>) {
        for tree in trees {
            let mut bag = vec![0; rows.len()];
            let mut taken = 0usize;
            for row in rows.clone() {
                bag[taken] = row as u32;
                taken = taken.wrapping_add(usize::from(self.count(tree, row) > 0));
            }
            if self.page.layout.bin_bytes == 1 {
                self.add_tree::<u8>(tree, &mut bag[..taken], sums);
            } else {
                self.add_tree::<u16>(tree, &mut bag[..taken], sums);
            }
        }
    }

    #[inline(always)]
    fn count(&self, tree: &TreeRequest, row: usize) -> i64 {
        let at = row.wrapping_mul(self.bags).wrapping_add(tree.bag as usize);
        self.counts.get(at).map_or(1, |&count| count.into())
    }

    fn add_tree<B: Bin>(&self, tree: &TreeRequest, bag: &mut [u32], sums: &SharedSums<'_>) {
        let (bins, mut copy) = (Bins::<B>::new(&self.job.setup.binning, self.page), Vec::new());
        let per_row = self.page.layout.entries / self.page.layout.rows;
        for (index, places) in bins.route(&self.job.request.router, tree.root, bag) {
            let (node, rows) = (&self.job.nodes[index], &bag[places]);
            let words = node.words as usize;
            if rows.len() * (1 + per_row.min(node.columns as usize)) < WORTH_A_COPY * words {
                self.add_node(&bins, (tree, node), rows, &mut sums.0[index].lock());
                continue;
            }
            copy.clear();
            copy.resize(words + LINE, 0i64);
            let start = copy.as_ptr().align_offset(8 * LINE) % LINE;
            let own = &mut copy[start..][..words];
            self.add_node(&bins, (tree, node), rows, own);
            let shared = &mut sums.0[index].lock();
            vectorized!(
                shared.iter_mut().zip(&*own).for_each(|(sum, &it)| *sum = sum.wrapping_add(it))
            );
        }
    }

    fn add_node<B: Bin>(
        &self,
        bins: &Bins<'_, B>,
        of: (&TreeRequest, &Node),
        rows: &[u32],
        cells: &mut [i64],
    ) {
        fn add(sum: &mut i64, term: i64) {
            *sum = sum.wrapping_add(term);
        }
        match self.job.setup.statistic {
            Statistic::Counts(classes) => vectorized!(self.walk::<B, false>(
                bins,
                of,
                rows,
                #[inline(always)]
                |cell, term| {
                    add(
                        &mut cells[cell.wrapping_mul(classes).wrapping_add(term.class)],
                        term.sums[0],
                    );
                }
            )),
            Statistic::Weights(classes) => vectorized!(self.walk::<B, true>(
                bins,
                of,
                rows,
                #[inline(always)]
                |cell, term| {
                    let first = cell.wrapping_mul(classes.wrapping_add(1));
                    add(&mut cells[first], term.sums[0]);
                    add(&mut cells[first.wrapping_add(term.class).wrapping_add(1)], term.sums[1]);
                }
            )),
            Statistic::Moments { .. } => {
                let cells = cells.as_chunks_mut::<4>().0;
                vectorized!(self.walk::<B, true>(
                    bins,
                    of,
                    rows,
                    #[inline(always)]
                    move |cell, term| {
                        let sums = &mut cells[cell];
                        *sums = std::array::from_fn(|at| sums[at].wrapping_add(term.sums[at]));
                    }
                ));
            }
        }
    }

    /// Calls `add` with each cell of a node that each of its rows belongs to.
    #[inline(always)]
    fn walk<B: Bin, const HAS_TERMS: bool>(
        &self,
        bins: &Bins<'_, B>,
        (tree, node): (&TreeRequest, &Node),
        rows: &[u32],
        mut add: impl FnMut(usize, Term),
    ) {
        let (columns, stride) = (self.job.columns_of(node), bins.binning.features.len());
        let block = (BLOCK_BYTES * columns.len() / (8 * node.words as usize)).max(8);
        let is_weighted = self.job.setup.statistic != Statistic::Moments { is_weighted: false };
        let (is_whole, mut terms) = (columns.len() == stride, Vec::with_capacity(BATCH));
        for batch in rows.chunks(BATCH) {
            terms.clear();
            for row in batch.iter().map(|&row| row as usize) {
                prefetch_near(bins.bins.as_ptr().wrapping_add(row.wrapping_mul(stride)));
                let (count, target) = (self.count(tree, row), self.targets[row]);
                let mut term = Term { row, class: target as i32 as usize, sums: [count, 0, 0, 0] };
                if HAS_TERMS {
                    let weight =
                        self.weights.get(row).filter(|_| is_weighted).copied().unwrap_or(1.0);
                    let [weight, sum, square] = node.frame.terms(target, weight);
                    let weight = if is_weighted { weight } else { 0 };
                    term.sums = [1, weight, sum, square].map(|it| it.wrapping_mul(count));
                }
                add(0, term);
                terms.push(term);
            }
            if !bins.pointers.is_empty() {
                terms.iter().for_each(
                    #[inline(always)]
                    |&term| add_sparse(bins, columns, term, &mut add),
                );
                continue;
            }
            for columns in columns.chunks(block) {
                let cell =
                    |column: &Column, bin: B| (column.first_cell as usize).wrapping_add(bin.into());
                for &term in &terms {
                    let own = &bins.bins[term.row.wrapping_mul(stride)..][..stride];
                    if is_whole {
                        for (column, &bin) in
                            columns.iter().zip(&own[columns[0].feature as usize..])
                        {
                            add(cell(column, bin), term);
                        }
                    } else {
                        for column in columns {
                            add(cell(column, own[column.feature as usize]), term);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_sparse<B: Bin>(
    bins: &Bins<'_, B>,
    columns: &[Column],
    term: Term,
    add: &mut impl FnMut(usize, Term),
) {
    let (span, is_whole) =
        (bins.span(term.row as u32), columns.len() == bins.binning.features.len());
    for (&feature, &bin) in bins.features[span.clone()].iter().zip(&bins.bins[span]) {
        let place = if is_whole {
            Ok(feature as usize)
        } else {
            columns.binary_search_by_key(&feature, |it| it.feature)
        };
        if let Ok(place) = place {
            add(columns[place].first_cell as usize + bin.into(), term);
        }
    }
}
