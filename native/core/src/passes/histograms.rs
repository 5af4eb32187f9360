//! The histograms of some nodes of some trees.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Pass, Sizes, Total};
use crate::Result;
use crate::message::packed;
use crate::tree::{Frame, Router, Setup, Stage, short_words};

/// Sums the rows of each node, in all and in each bin of its features.
///
/// A partition derives bins, bags and margins from its rows, and keeps them for the fit's next pass.
/// If it has lost them and the request cannot rebuild them, the result is
/// [`ColumnLost`](super::Output::ColumnLost).
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Histograms {
    /// Names the fit.
    pub fit: u64,
    /// It comes with the fit's first pass, and again after a loss.
    pub setup: Option<Arc<Setup>>,
    /// How many rounds of boosting precede the stages below.
    pub first_stage: usize,
    /// The finished rounds that the margins may not include yet.
    pub stages: Vec<Arc<Stage>>,
    /// Leads each row of a tree to the index of its node in this request.
    pub router: Router,
    /// The trees that have nodes in this pass.
    #[serde(with = "packed")]
    pub trees: Vec<TreeRequest>,
    /// The nodes, tree by tree.
    #[serde(with = "packed")]
    pub nodes: Vec<NodeRequest>,
    /// The binned features of each node that lacks some, in turn. Each node's features rise.
    #[serde(with = "packed")]
    pub subsets: Vec<u32>,
}

/// A tree's part in a pass. `histograms.cu` has the same fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TreeRequest {
    /// Which of a row's counts is this tree's.
    pub bag: u32,
    /// Where the router starts.
    pub root: i32,
    /// The index of its first node.
    pub first_node: u32,
    /// How many nodes it has.
    pub nodes: u32,
}

/// A node's part in a pass.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct NodeRequest {
    /// How its rows' terms become integers.
    pub frame: Frame,
    /// How many binned features it has. With none, only its total is summed.
    pub features: u32,
    /// Its share of its tree's rows, by which a back end may divide its work.
    pub share: f32,
}

/// The result of [`Histograms`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HistogramSums {
    /// The nodes' cells, as [`Job`](crate::tree::Job) lays them out.
    #[serde(with = "short_words")]
    pub words: Vec<i64>,
    /// The weighted loss of the training rows' margins, and that of the validation rows'. Each has
    /// a high and a low part.
    pub losses: [[f64; 2]; 2],
}

impl Pass for Histograms {
    type Output = HistogramSums;

    /// The request is checked against the fit's setup, when it becomes a [`Job`](crate::tree::Job).
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn sizes(&self) -> Sizes {
        Sizes::default()
    }

    fn merge(total: &mut HistogramSums, mut other: HistogramSums) {
        // Rows that only validate have no words.
        if total.words.is_empty() {
            std::mem::swap(&mut total.words, &mut other.words);
        }
        total.words.iter_mut().zip(other.words).for_each(|(sum, it)| *sum = sum.wrapping_add(it));
        total.losses = [0, 1].map(|at| Total::add_pair(total.losses[at], other.losses[at]));
    }
}
