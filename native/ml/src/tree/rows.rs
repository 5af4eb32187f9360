//! The solver's view of the binned rows: its passes, and the memory that those may take.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use firesteel_core::passes::{HistogramSums, Histograms, Registered, Request};
use firesteel_core::tree::{Setup, Stage};
use firesteel_core::{Error, Result};

use super::Trees;
use crate::traits::reserve;
use crate::{Algebra, Passes, Reservation, Summary};

/// A pass sums no more integers than this, unless one node has more. The allocator reuses the memory
/// of a result of this size, and would have a larger one's pages faulted in afresh.
const MOST_WORDS: usize = 2 << 20;
/// Nor do they take more than one part in this many of the smallest limit.
const PASS_SHARE: usize = 64;
/// The parents' histograms take no more than this many passes' integers.
const KEPT_PASSES: usize = 4;
/// The nodes take no more than one part in this many of the host limit.
const NODES_SHARE: usize = 4;
/// What a node takes while it grows and in the model, and what each of its statistics adds to that.
const NODE_NUMBERS: [usize; 2] = [40, 3];

pub(super) struct BinnedRows<'a> {
    pub(super) passes: &'a mut dyn Passes,
    pub(super) setup: Arc<Setup>,
    fit: u64,
    stages: Vec<Arc<Stage>>,
    /// How many stages the partitions have, once they have the setup.
    sent: Option<usize>,
    /// The weighted losses of the training and the validation rows, as of the last pass.
    pub(super) losses: [f64; 2],
    /// The most integers in a pass.
    pub(super) pass_words: usize,
    /// The most integers of parents' histograms to keep.
    pub(super) kept_words: usize,
    pub(super) most_nodes: usize,
    _room: Reservation,
}

impl<'a> BinnedRows<'a> {
    pub(super) fn new(
        problem: &Trees,
        summary: &Summary,
        setup: Arc<Setup>,
        algebra: &dyn Algebra,
        passes: &'a mut dyn Passes,
    ) -> Result<Self> {
        let (words, node_words) = (setup.statistic.words(), setup.node_words);
        // A bag may have a row many times, and each of them counts towards a leaf's minimum.
        let instances =
            summary.rows.saturating_mul(if problem.bootstrap { u8::MAX.into() } else { 1 });
        let leaves = (instances / problem.min_instances_per_node.max(1))
            .min(summary.rows)
            .clamp(1, 1 << problem.max_depth);
        let affordable = MOST_WORDS.min(algebra.smallest_limit() / PASS_SHARE / 8);
        let pass_words =
            node_words.saturating_mul(leaves * problem.at_once()).min(affordable).max(node_words);
        let kept_words = if problem.features_per_node == summary.width {
            KEPT_PASSES * pass_words.min(affordable)
        } else {
            0
        };
        let node_numbers = NODE_NUMBERS[0] + NODE_NUMBERS[1] * words;
        let most_nodes = (2 * leaves)
            .saturating_mul(problem.trees)
            .min(algebra.host_limit() / NODES_SHARE / 8 / node_numbers);
        let numbers = 2 * pass_words + 2 * kept_words + most_nodes * node_numbers;
        let room = reserve(algebra, passes, numbers, pass_words, "the trees and their histograms")?;
        Ok(Self {
            passes,
            setup,
            // Solvers in several processes may fit the same rows, so a count would not do.
            fit: RandomState::new().hash_one(()),
            stages: Vec::new(),
            sent: None,
            losses: [0.0; 2],
            pass_words,
            kept_words,
            most_nodes,
            _room: room,
        })
    }

    /// Has the next pass add a round to the margins first.
    pub(super) fn add_stage(&mut self, stage: Stage) {
        self.stages.push(Arc::new(stage));
    }

    /// Sums the nodes of a request. A partition that has lost its columns gets all that it needs to
    /// derive them again.
    pub(super) fn sum(&mut self, nodes: &Histograms) -> Result<Vec<i64>> {
        loop {
            let first_stage = self.sent.unwrap_or(0);
            let request = Request::from(Histograms {
                fit: self.fit,
                setup: self.sent.is_none().then(|| Arc::clone(&self.setup)),
                first_stage,
                stages: self.stages[first_stage..].to_vec(),
                ..nodes.clone()
            });
            if let Some(HistogramSums { words, losses }) =
                Histograms::output_of(self.passes.run_any(request)?)
            {
                (self.sent, self.losses) = (Some(self.stages.len()), losses.map(|it| it[0]));
                return Ok(words);
            }
            self.sent.take().ok_or_else(|| Error::Internal("a pass has no result".into()))?;
        }
    }
}
