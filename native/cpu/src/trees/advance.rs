//! Adds a round of boosting to a page's margins.

use bytemuck::cast_slice_mut;
use firesteel_core::ranges;
use firesteel_core::tree::{BoostingLoss, Page, Setup, Stage, TILE_ROWS};

use super::routing::{Bin, Bins};
use crate::simd::vectorized;

/// Does as [`TreeWork::Advance`](firesteel_core::tree::TreeWork::Advance) does, to a page whose
/// derived columns start with these bytes.
pub fn advance(setup: &Setup, stage: Option<&Stage>, page: Page<'_>, state: &mut [u8]) -> Vec<f64> {
    let (loss, rows) = (setup.loss.expect("the trees are boosted"), page.layout.rows);
    let (margins, targets) = cast_slice_mut(&mut state[..16 * rows]).split_at_mut(rows);
    match (stage, page.layout.bin_bytes) {
        (None, _) => margins.fill(0.0),
        (Some(stage), 1) => add_steps(&Bins::<u8>::new(&setup.binning, page), stage, margins),
        (Some(stage), _) => add_steps(&Bins::<u16>::new(&setup.binning, page), stage, margins),
    }
    let parts = page.layout.parts();
    let [labels, weights] = [parts.labels, parts.weights].map(|part| page.part::<f64>(part));
    // The targets' memory serves for the losses first.
    vectorized!(map_rows(loss, BoostingLoss::of, labels, margins, targets));
    let of_row = |row: usize| match weights.get(row).copied().unwrap_or(1.0) {
        // The loss of a row that has no weight may overflow.
        0.0 => 0.0,
        weight => weight * targets[row],
    };
    let losses = ranges(0..rows, TILE_ROWS).map(|tile| tile.map(of_row).sum()).collect();
    if stage.is_none() {
        map_rows(loss, |loss, label, _| loss.first_target(label), labels, margins, targets);
    } else {
        vectorized!(map_rows(loss, BoostingLoss::target, labels, margins, targets));
    }
    losses
}

fn add_steps<B: Bin>(bins: &Bins<'_, B>, stage: &Stage, margins: &mut [f64]) {
    let mut rows: Vec<_> = (0..margins.len() as u32).collect();
    for (leaf, places) in bins.route(&stage.router, stage.root, &mut rows) {
        rows[places].iter().for_each(|&row| margins[row as usize] += stage.steps[leaf]);
    }
}

#[inline(always)]
fn map_rows(
    loss: BoostingLoss,
    function: impl Fn(BoostingLoss, f64, f64) -> f64,
    labels: &[f64],
    margins: &[f64],
    results: &mut [f64],
) {
    let rows = results.iter_mut().zip(labels).zip(margins);
    // A loop that knows its loss is vectorised, which only the logistic one needs.
    if loss == BoostingLoss::Logistic {
        for ((result, &label), &margin) in rows {
            *result = function(BoostingLoss::Logistic, label, margin);
        }
    } else {
        rows.for_each(|((result, &label), &margin)| *result = function(loss, label, margin));
    }
}
