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
    if stage.is_none() {
        targets
            .iter_mut()
            .zip(labels)
            .for_each(|(target, &label)| *target = loss.first_target(label));
    } else {
        vectorized!(set_targets(loss, labels, margins, targets));
    }
    let of_row = |row: usize| match weights.get(row).copied().unwrap_or(1.0) {
        // The loss of a row that has no weight may overflow.
        0.0 => 0.0,
        weight => weight * loss.of(labels[row], margins[row]),
    };
    ranges(0..rows, TILE_ROWS).map(|tile| tile.map(of_row).sum()).collect()
}

fn add_steps<B: Bin>(bins: &Bins<'_, B>, stage: &Stage, margins: &mut [f64]) {
    let mut rows: Vec<_> = (0..margins.len() as u32).collect();
    for (leaf, places) in bins.route(&stage.router, stage.root, &mut rows) {
        rows[places].iter().for_each(|&row| margins[row as usize] += stage.steps[leaf]);
    }
}

#[inline(always)]
fn set_targets(loss: BoostingLoss, labels: &[f64], margins: &[f64], targets: &mut [f64]) {
    let rows = targets.iter_mut().zip(labels).zip(margins);
    // A loop that knows its loss is vectorised, which only the exponential needs.
    if loss == BoostingLoss::Logistic {
        rows.for_each(|((to, &label), &margin)| *to = BoostingLoss::Logistic.target(label, margin));
    } else {
        rows.for_each(|((to, &label), &margin)| *to = loss.target(label, margin));
    }
}
