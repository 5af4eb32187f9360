//! First centres, chosen among the rows. As in MLlib, weights play no part in that.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::Result;
use firesteel_core::passes::{DerivedColumn, Draw, RowId};
use firesteel_core::random::Generator;

use super::candidates::Candidates;
use super::reduction::reduce;
use super::{Room, Space, sizes};
use crate::Passes;

/// The name of the next fit's column of distances.
static NEXT_COLUMN: AtomicU64 = AtomicU64::new(0);

pub(super) fn distinct(
    space: Space<'_>,
    rows: Vec<RowId>,
    passes: &mut dyn Passes,
) -> Result<Vec<f64>> {
    let mut candidates = Candidates::new(space);
    candidates.fetch(rows, passes)?;
    candidates.widen(candidates.values(0)?)
}

/// The k-means|| of Bahmani and others: each step draws about 2 k rows, far ones more likely, and
/// those are then clustered in memory.
pub(super) fn parallel(
    space: Space<'_>,
    first: RowId,
    steps: Vec<Vec<Generator>>,
    (k, room): (usize, &mut Room<'_>),
    passes: &mut dyn Passes,
) -> Result<Vec<f64>> {
    let (expected, mut candidates) = (2.0 * k as f64, Candidates::new(space));
    candidates.fetch(vec![first], passes)?;
    let id = NEXT_COLUMN.fetch_add(1, Relaxed);
    // This counts the candidates that the kept distances cover, until a partition loses them.
    let mut measured = Some(0);
    for (step, generators) in steps.iter().enumerate() {
        let count = candidates.count();
        // The first step has one centre, which costs less to measure again than to remember.
        let is_kept = step > 0 && step + 1 < steps.len() && measured.is_some();
        let draw = |needs: usize, is_kept| -> Result<Draw> {
            Ok(Draw {
                centres: candidates.centres(needs)?,
                distances: DerivedColumn { id, needs, makes: count, is_kept },
                expected,
                generators: generators.clone(),
            })
        };
        let drawn =
            passes.run_if_column_kept(draw(measured.unwrap_or(0).min(count - 1), is_kept)?)?;
        measured = measured.filter(|_| drawn.is_some()).map(|_| if is_kept { count } else { 0 });
        let drawn = drawn.map_or_else(|| passes.run(draw(0, false)?), Ok)?.rows(expected);
        if !drawn.is_empty() {
            candidates.fetch(drawn, passes)?;
            room.allow(candidates.count(), candidates.length(), passes)?;
        }
    }
    if candidates.count() <= k {
        return candidates.widen(candidates.values(0)?);
    }
    let weights = sizes(space, candidates.centres(0)?, passes)?;
    candidates.widen(reduce(&candidates.values(0)?, &weights, k, passes)?)
}
