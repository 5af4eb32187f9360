//! A request for histograms, checked and laid out.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{Frame, Setup};
use crate::passes::Histograms;
use crate::{Result, require};

/// A kernel packs a node's index and a row's count into 32 bits.
const MOST_NODES: usize = (1 << 24) - 1;

/// Where each sum of a pass lies. A node has a cell for its total, and then one for each bin of each
/// of its features. Sparse pages add nothing to a feature's bin of the value 0, so the solver takes
/// that from the total.
pub struct Job<'a> {
    /// The fit.
    pub setup: &'a Setup,
    /// The pass.
    pub request: &'a Histograms,
    /// The request's nodes.
    pub nodes: Vec<Node>,
    /// The features of all nodes. Those that have every feature share one list.
    pub columns: Vec<Column>,
    /// The integers in the result.
    pub words: usize,
}

/// One node. `histograms.cu` has the same fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Node {
    /// How its rows' terms become integers.
    pub frame: Frame,
    /// Where its first cell starts in the result.
    pub first_word: u32,
    /// The integers in all its cells.
    pub words: u32,
    /// Where its features start among the job's columns.
    pub first_column: u32,
    /// How many features it has.
    pub columns: u32,
}

/// One feature of a node.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Column {
    /// The binned feature.
    pub feature: u32,
    /// The node's cell for its first bin.
    pub first_cell: u32,
}

impl Node {
    /// Where its cells are in the result.
    pub fn span(&self) -> Range<usize> {
        self.first_word as usize..self.first_word as usize + self.words as usize
    }
}

impl<'a> Job<'a> {
    /// Refuses a request that kernels could not take on trust.
    pub fn new(setup: &'a Setup, request: &'a Histograms) -> Result<Self> {
        let mut job = Self { setup, request, nodes: Vec::new(), columns: Vec::new(), words: 0 };
        job.check_trees()?;
        let (all, mut subsets, mut whole) =
            (setup.binning.features.len(), &request.subsets[..], None);
        for node in &request.nodes {
            let count = node.features as usize;
            let [first_column, cells] = if count == all {
                *whole.get_or_insert_with(|| job.list(0..all as u32))
            } else {
                let own = subsets.split_off(..count).filter(|own| {
                    own.is_sorted_by(|left, right| left < right)
                        && own.last().is_none_or(|&last| (last as usize) < all)
                });
                require!(own.is_some(), "a node's features are unsound");
                job.list(own.into_iter().flatten().copied())
            };
            let words = cells.saturating_mul(setup.statistic.words());
            require!(words <= i32::MAX as usize - job.words, "a pass has too many sums");
            let [first_word, words, first_column, columns] =
                [job.words, words, first_column, count].map(|it| it as u32);
            job.nodes.push(Node { frame: node.frame, first_word, words, first_column, columns });
            job.words += words as usize;
        }
        Ok(job)
    }

    fn check_trees(&self) -> Result<()> {
        let Histograms { trees, nodes, router, .. } = self.request;
        let (bags, mut next) = (self.setup.bagging.map_or(usize::MAX, |it| it.bags), 0);
        for tree in trees {
            require!(
                tree.first_node as usize == next && (tree.bag as usize) < bags,
                "a tree is unsound"
            );
            next += tree.nodes as usize;
        }
        require!(next == nodes.len() && next <= MOST_NODES, "a pass has {next} nodes");
        router.check(&self.setup.binning, trees.iter().map(|tree| tree.root), next, true)
    }

    /// Lists a node's features. Returns where they start, and the node's cells.
    fn list(&mut self, features: impl Iterator<Item = u32>) -> [usize; 2] {
        let (first, mut cells) = (self.columns.len(), 1);
        for feature in features {
            self.columns.push(Column { feature, first_cell: cells as u32 });
            cells += self.setup.binning.features[feature as usize].bins as usize;
        }
        [first, cells]
    }

    /// A node's features.
    #[inline]
    pub fn columns_of(&self, node: &Node) -> &[Column] {
        &self.columns[node.first_column as usize..][..node.columns as usize]
    }
}
