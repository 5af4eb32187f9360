//! The votes of fitted trees for each row.

use serde::{Deserialize, Serialize};

use super::{Pass, Sizes, check_length};
use crate::message::packed;
use crate::{Result, require};

/// Sums, tree by tree, the votes of the leaves that a row reaches. It is a prediction, so the values
/// go straight to the caller. Java's `Voter` has the same fields, and computes the same bits.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Votes {
    /// The features in a row.
    pub width: usize,
    /// How many numbers a vote has.
    pub outputs: usize,
    /// Each tree's first node.
    pub roots: Vec<usize>,
    /// The feature that each node tests.
    pub features: Vec<usize>,
    /// Each node's left child, which the right one follows, or 0 for a leaf.
    pub lefts: Vec<usize>,
    /// A row goes left if its value is no greater, unless the node lists categories.
    #[serde(with = "packed")]
    pub thresholds: Vec<f64>,
    /// Where each node's categories start, and where the last node's end.
    pub category_starts: Vec<usize>,
    /// A row whose value is listed goes left if the threshold is 0, and else right.
    #[serde(with = "packed")]
    pub categories: Vec<f64>,
    /// Each node's vote.
    #[serde(with = "packed")]
    pub votes: Vec<f64>,
}

impl Pass for Votes {
    type Output = ();

    fn check(&self) -> Result<()> {
        let (nodes, starts) = (self.lefts.len(), &self.category_starts);
        check_length("features", &self.features, &[nodes])?;
        check_length("thresholds", &self.thresholds, &[nodes])?;
        check_length("starts", starts, &[nodes + 1])?;
        check_length("categories", &self.categories, &[starts[nodes]])?;
        check_length("votes", &self.votes, &[nodes.saturating_mul(self.outputs)])?;
        let descends =
            |(node, &left): (usize, _)| left == 0 || (node + 1..nodes - 1).contains(&left);
        require!(
            self.outputs > 0
                && starts.is_sorted()
                && self.roots.iter().all(|&root| root < nodes)
                && self.features.iter().all(|&feature| feature < self.width)
                && self.lefts.iter().enumerate().all(descends),
            "the nodes do not make trees"
        );
        Ok(())
    }

    fn sizes(&self) -> Sizes {
        let request = 2 * (4 * self.lefts.len() + self.categories.len() + self.votes.len());
        Sizes { width: self.width, row_values: self.outputs, request, ..Sizes::default() }
    }
}
