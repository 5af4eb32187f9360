//! First centres, chosen among the rows. As in MLlib, weights play no part in that.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::pass::{Draw, Generator, List, Question, RowId};
use firesteel_core::{Result, require};

use super::Rows;
use super::reduction::reduce;

/// The next [series](Draw::series) of draws.
static NEXT_SERIES: AtomicU32 = AtomicU32::new(0);

/// Rows in the order in which they were chosen, with no two alike.
#[derive(Default)]
struct Candidates {
    values: Vec<f64>,
    /// Where the rows with each hash start.
    starts: HashMap<u64, Vec<usize>>,
}

impl Candidates {
    fn fetch(&mut self, rows: &mut Rows<'_>, ids: &[RowId]) -> Result<()> {
        let width = rows.width();
        let answer = rows.passes.ask(&Question::List(List::Rows(width, ids)))?;
        let mut records: Vec<_> = answer.chunks_exact(width + 1).collect();
        require!(
            records.len() == ids.len(),
            "a pass found {} of {} rows",
            records.len(),
            ids.len()
        );
        records.sort_by(|left, right| left[0].total_cmp(&right[0]));
        for record in records {
            rows.passes.poll()?;
            let (row, mut hasher) = (&record[1..], DefaultHasher::new());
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

pub(super) fn distinct(rows: &mut Rows<'_>, ids: &[RowId]) -> Result<Vec<f64>> {
    let mut candidates = Candidates::default();
    candidates.fetch(rows, ids).map(|()| candidates.values)
}

/// The k-means|| of Bahmani and others: each step draws about 2 k rows, far ones more likely, and
/// those are then clustered in memory.
pub(super) fn parallel(
    rows: &mut Rows<'_>,
    first: RowId,
    steps: &[Vec<Generator>],
    k: usize,
) -> Result<Vec<f64>> {
    let mut candidates = Candidates::default();
    candidates.fetch(rows, &[first])?;
    let series = NEXT_SERIES.fetch_add(1, Relaxed) as usize;
    // How many candidates the partitions have kept distances to, unless one has ever lacked them.
    let (width, mut measured) = (rows.width(), Some(0));
    for (step, generators) in steps.iter().enumerate() {
        let states: Vec<_> = generators.iter().map(|generator| generator.halves()).collect();
        // The first step has one centre, which costs less to measure again than to remember.
        let is_followed = step > 0 && step + 1 < steps.len();
        let terms =
            Draw { series, omitted: 0, is_followed, expected: 2.0 * k as f64, states: &states };
        let count = candidates.values.len() / width;
        let omitted = measured.unwrap_or(0).min(count - 1);
        let mut drawn =
            draw(rows, &candidates.values[omitted * width..], Draw { omitted, ..terms })?;
        measured =
            measured.filter(|_| drawn.is_some()).map(|_| if is_followed { count } else { 0 });
        if drawn.is_none() {
            drawn = draw(rows, &candidates.values, terms)?;
        }
        let drawn = drawn.unwrap_or_default();
        if !drawn.is_empty() {
            candidates.fetch(rows, &drawn)?;
        }
    }
    if candidates.values.len() <= k * rows.width() {
        return Ok(candidates.values);
    }
    let sizes = rows.sizes(&candidates.values)?;
    reduce(&candidates.values, &sizes, k, rows.passes)
}

/// `None` if a partition needs the omitted centres.
fn draw(rows: &mut Rows<'_>, centres: &[f64], draw: Draw<'_>) -> Result<Option<Vec<RowId>>> {
    let answer = rows
        .with(centres, |passes, centres| passes.ask(&Question::List(List::Draws(centres, draw))))?;
    let (parts, keyed): (Vec<[f64; 3]>, Vec<_>) =
        answer.as_chunks().0.iter().partition(|[_, number, _]| *number < 0.0);
    let total: f64 = parts.iter().map(|part| part[2]).sum();
    let threshold = draw.expected / total;
    let under = keyed.into_iter().filter(|[.., key]| *key < threshold);
    let mut drawn: Vec<_> = under.map(|[partition, number, _]| [partition, number]).collect();
    drawn.sort_by_key(|id| id.map(|part| part as u64));
    Ok((!total.is_nan()).then_some(drawn))
}
