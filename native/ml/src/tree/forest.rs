//! The fitted trees, pruned and laid out for Java.

use std::collections::VecDeque;

use firesteel_core::Result;
use firesteel_core::message::packed;
use serde::Serialize;

use super::grower::Grower;
use super::split::Test;
use crate::traits::check_model;

/// Spark gives this impurity to a leaf for which it found no allowed split.
const STUCK: f64 = -1.0;

/// Java's `Forest` has the same fields, and describes them.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Forest {
    width: usize,
    classes: usize,
    #[serde(skip)]
    prunes: bool,
    #[serde(with = "packed")]
    roots: Vec<u32>,
    #[serde(with = "packed")]
    tree_weights: Vec<f64>,
    #[serde(with = "packed")]
    lefts: Vec<u32>,
    #[serde(with = "packed")]
    features: Vec<u32>,
    #[serde(with = "packed")]
    thresholds: Vec<f64>,
    #[serde(with = "packed")]
    arities: Vec<u32>,
    #[serde(with = "packed")]
    category_starts: Vec<u32>,
    #[serde(with = "packed")]
    categories: Vec<u32>,
    #[serde(with = "packed")]
    predictions: Vec<f64>,
    #[serde(with = "packed")]
    impurities: Vec<f64>,
    #[serde(with = "packed")]
    gains: Vec<f64>,
    #[serde(with = "packed")]
    counts: Vec<f64>,
    #[serde(with = "packed")]
    statistics: Vec<f64>,
    #[serde(with = "packed")]
    pub(super) history: Vec<f64>,
}

impl Forest {
    pub(super) fn new(width: usize, classes: usize, prunes: bool) -> Self {
        Self { width, classes, prunes, category_starts: vec![0], ..Self::default() }
    }

    /// What a node predicts, if it is a leaf once the tree is pruned.
    fn leaf_value(&self, grower: &Grower<'_>, node: usize) -> Option<f64> {
        let Some((_, left)) = grower.nodes[node].branch else {
            return Some(grower.nodes[node].totals.prediction(grower.rules.impurity));
        };
        let value = self.prunes.then(|| self.leaf_value(grower, left))??;
        self.leaf_value(grower, left + 1).filter(|&right| right == value)
    }

    /// Adds a grown tree, level by level.
    pub(super) fn add(&mut self, grower: &Grower<'_>, root: usize, weight: f64) {
        let (binning, impurity) = (&grower.features.binning, grower.rules.impurity);
        self.roots.push(self.lefts.len() as u32);
        self.tree_weights.push(weight);
        let mut open = VecDeque::from([root]);
        while let Some(index) = open.pop_front() {
            let (node, value) = (&grower.nodes[index], self.leaf_value(grower, index));
            let (mut left, mut column, mut threshold, mut arity, mut gain) = (0, 0, 0.0, 0, 0.0);
            if let Some((split, child)) = node.branch.as_ref().filter(|_| value.is_none()) {
                let feature = &binning.features[split.feature];
                (left, column, gain) =
                    (self.lefts.len() + open.len() + 1, feature.column, split.gain);
                open.extend([*child, child + 1]);
                match &split.test {
                    Test::UpTo(bin) => threshold = binning.thresholds_of(feature)[*bin],
                    Test::Among(categories) => {
                        arity = feature.bins;
                        self.categories.extend(categories.iter().map(|&it| it as u32));
                    }
                }
            }
            self.lefts.push(left as u32);
            self.features.push(column);
            self.thresholds.push(threshold);
            self.arities.push(arity);
            self.category_starts.push(self.categories.len() as u32);
            self.predictions.push(value.unwrap_or_else(|| node.totals.prediction(impurity)));
            self.impurities.push(if node.is_stuck {
                STUCK
            } else {
                impurity.of(&node.totals.statistics)[1]
            });
            self.gains.push(gain);
            self.counts.push(node.totals.rows as f64);
            self.statistics.extend(node.totals.about_zero(impurity));
        }
    }

    /// Leaves only the first trees.
    pub(super) fn truncate(&mut self, trees: usize) {
        let Some(&end) = self.roots.get(trees) else { return };
        let (end, each) = (end as usize, self.statistics.len() / self.lefts.len());
        self.roots.truncate(trees);
        self.tree_weights.truncate(trees);
        self.categories.truncate(self.category_starts[end] as usize);
        self.category_starts.truncate(end + 1);
        self.statistics.truncate(each * end);
        [&mut self.lefts, &mut self.features, &mut self.arities]
            .into_iter()
            .for_each(|it| it.truncate(end));
        let Self { thresholds, predictions, impurities, gains, counts, .. } = self;
        [thresholds, predictions, impurities, gains, counts]
            .into_iter()
            .for_each(|it| it.truncate(end));
    }

    /// Refuses trees that would not fit the message that returns them.
    pub(super) fn checked(self) -> Result<Self> {
        let numbers = 7 * self.lefts.len() + self.statistics.len() + self.categories.len() / 2;
        check_model(numbers, &format!("{} trees", self.roots.len())).map(|()| self)
    }
}
