//! Gradient boosting: each tree is fitted to the slopes of the loss that the earlier ones leave.

use firesteel_core::passes::Histograms;
use firesteel_core::tree::{BoostingLoss, Router, Stage};
use firesteel_core::{Result, require};

use super::forest::Forest;
use super::grower::Grower;
use super::node::route;
use super::totals::Bounds;
use super::{Boosting, Trees};
use crate::Summary;

/// Under this validation error, the tolerance is a share of this and not of the error.
const LEAST_ERROR: f64 = 0.01;

impl Boosting {
    /// A round's losses come with the first pass of the next, which spares each round a pass. So a
    /// fit that its validation ends has grown one tree more than it judged.
    pub(super) fn boost(
        self,
        problem: &Trees,
        summary: &Summary,
        grower: &mut Grower<'_>,
        forest: &mut Forest,
    ) -> Result<()> {
        let weight = summary.moments.weight;
        let mut bounds =
            Bounds::of_targets(summary, summary.label_range.map(|it| self.loss.first_target(it)));
        let mut best = None;
        for round in 0..=problem.trees {
            let is_last = round == problem.trees;
            if is_last {
                grower.rows.sum(&Histograms::default())?;
            } else {
                grower.grow(1, problem.seed.wrapping_add(round as i64), bounds, round == 0)?;
            }
            let [loss, validation_loss] = grower.rows.losses;
            require!(loss.is_finite(), "the loss overflows after {round} rounds");
            forest.history.push(loss / weight);
            grower.rows.passes.report(round, loss / weight)?;
            if problem.validating.is_some() && round > 0 {
                let error = validation_loss / self.validation_weight;
                match best {
                    Some((_, least))
                        if least - error < self.validation_tol * error.max(LEAST_ERROR) =>
                    {
                        break;
                    }
                    Some((_, least)) if least <= error => {}
                    _ => best = Some((round, error)),
                }
            }
            if is_last {
                break;
            }

            let tree_weight = if round == 0 { 1.0 } else { self.step_size };
            forest.add(grower, 0, tree_weight);
            let stage = stage_of(grower, tree_weight);
            let longest = stage.steps.iter().fold(0.0, |longest, step| step.abs().max(longest));
            grower.rows.add_stage(stage);
            bounds = match self.loss {
                BoostingLoss::Logistic => Bounds::of_targets(summary, [-4.0, 4.0]),
                BoostingLoss::Absolute => Bounds::of_targets(summary, [-1.0, 1.0]),
                BoostingLoss::Squared => {
                    // The squares in the loss may have underflowed.
                    let before = (loss + summary.rows as f64 * f64::MIN_POSITIVE).sqrt();
                    Bounds { norm: 2.0 * (before + weight.sqrt() * longest), ..bounds }
                }
            };
        }
        if let Some((trees, _)) = best {
            forest.truncate(trees);
            forest.history.truncate(trees + 1);
        }
        Ok(())
    }
}

/// The tree that has just grown, as passes add it to the margins.
fn stage_of(grower: &Grower<'_>, weight: f64) -> Stage {
    let leaves: Vec<_> =
        (0..grower.nodes.len()).filter(|&node| grower.nodes[node].branch.is_none()).collect();
    let mut router = Router::default();
    let root = route(
        &mut router,
        &grower.features.binning,
        &grower.nodes,
        leaves.iter().copied().zip(0..),
    );
    let step = |&leaf: &usize| grower.nodes[leaf].totals.prediction(grower.rules.impurity) * weight;
    Stage { router, root, steps: leaves.iter().map(step).collect() }
}
