//! First centres, chosen among the rows. As in MLlib, weights play no part in that.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::passes::{DerivedColumn, Draw, Fetch, Fetched, Generator, RowId};
use firesteel_core::{Result, require};

use super::reduction::reduce;
use super::{Space, sizes};
use crate::Passes;

/// The name of the next fit's column of distances.
static NEXT_COLUMN: AtomicU64 = AtomicU64::new(0);

/// Rows in the order in which they were chosen, with no two alike.
#[derive(Default)]
struct Candidates {
    values: Vec<f64>,
    /// Where the rows with each hash start.
    starts: HashMap<u64, Vec<usize>>,
}

impl Candidates {
    fn fetch(&mut self, width: usize, rows: Vec<RowId>, passes: &mut dyn Passes) -> Result<()> {
        let wanted = rows.len();
        let found = passes.run(Fetch { width, rows })?;
        require!(found.len() == wanted, "a pass found {} of {wanted} rows", found.len());
        for Fetched { values, .. } in found {
            passes.poll()?;
            let (row, mut hasher) = (&values[..], DefaultHasher::new());
            for (feature, value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                hasher.write_usize(feature);
                hasher.write_u64(value.to_bits());
            }
            let starts = self.starts.entry(hasher.finish()).or_default();
            if starts.iter().all(|&start| self.values[start..][..width] != *row) {
                starts.push(self.values.len());
                self.values.extend(row);
            }
        }
        Ok(())
    }
}

pub(super) fn distinct(
    width: usize,
    rows: Vec<RowId>,
    passes: &mut dyn Passes,
) -> Result<Vec<f64>> {
    let mut candidates = Candidates::default();
    candidates.fetch(width, rows, passes).map(|()| candidates.values)
}

/// The k-means|| of Bahmani and others: each step draws about 2 k rows, far ones more likely, and
/// those are then clustered in memory.
pub(super) fn parallel(
    space: Space<'_>,
    first: RowId,
    steps: Vec<Vec<Generator>>,
    k: usize,
    passes: &mut dyn Passes,
) -> Result<Vec<f64>> {
    let (width, expected, mut candidates) =
        (space.summary.width, 2.0 * k as f64, Candidates::default());
    candidates.fetch(width, vec![first], passes)?;
    let id = NEXT_COLUMN.fetch_add(1, Relaxed);
    // This counts the candidates that the kept distances cover, until a partition loses them.
    let mut measured = Some(0);
    for (step, generators) in steps.iter().enumerate() {
        let count = candidates.values.len() / width;
        // The first step has one centre, which costs less to measure again than to remember.
        let is_kept = step > 0 && step + 1 < steps.len() && measured.is_some();
        let draw = |needs: usize, is_kept| -> Result<Draw> {
            Ok(Draw {
                centres: space.centres(&candidates.values[needs * width..])?,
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
            candidates.fetch(width, drawn, passes)?;
        }
    }
    if candidates.values.len() <= k * width {
        return Ok(candidates.values);
    }
    reduce(&candidates.values, &sizes(space, &candidates.values, passes)?, k, passes)
}
