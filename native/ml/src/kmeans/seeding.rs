//! First centres, chosen among the rows. As in MLlib, weights play no part in that.

use firesteel_core::pass::{Draw, Generator, List, Question, RowId};
use firesteel_core::{Result, require};

use super::Rows;
use super::reduction::{reduce, squared_distance_under};

/// Rows in the order in which they were chosen, with no two alike.
#[derive(Default)]
struct Candidates {
    values: Vec<f64>,
    /// How far storing may have moved each. Equal rows of two partitions can differ by that.
    blurs: Vec<f64>,
}

impl Candidates {
    fn fetch(&mut self, rows: &mut Rows<'_>, ids: &[RowId]) -> Result<()> {
        let width = rows.width();
        let answer = rows.passes.ask(&Question::List(List::Rows(width, ids)))?;
        let mut records: Vec<_> = answer.chunks_exact(width + 2).collect();
        require!(
            records.len() == ids.len(),
            "a pass found {} of {} rows",
            records.len(),
            ids.len()
        );
        records.sort_by(|left, right| left[0].total_cmp(&right[0]));
        for record in records {
            rows.passes.poll()?;
            let (blur, row) = (record[1], &record[2..]);
            let is_alike = |(other, other_blur): (&[f64], &f64)| {
                squared_distance_under(row, other, (blur + other_blur).powi(2)).is_some()
            };
            if !self.values.chunks_exact(width).zip(&self.blurs).any(is_alike) {
                self.values.extend(row);
                self.blurs.push(blur);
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
    for generators in steps {
        let drawn = draw(rows, &candidates.values, generators, 2.0 * k as f64)?;
        if !drawn.is_empty() {
            candidates.fetch(rows, &drawn)?;
        }
    }
    if candidates.blurs.len() <= k {
        return Ok(candidates.values);
    }
    let sizes = rows.sizes(&candidates.values)?;
    reduce(&candidates.values, &sizes, k, rows.passes)
}

fn draw(
    rows: &mut Rows<'_>,
    centres: &[f64],
    generators: &[Generator],
    expected: f64,
) -> Result<Vec<RowId>> {
    let states: Vec<_> = generators.iter().map(|generator| generator.halves()).collect();
    let draw = Draw { expected, states: &states };
    let answer = rows
        .with(centres, |passes, centres| passes.ask(&Question::List(List::Draws(centres, draw))))?;
    let (parts, keyed): (Vec<[f64; 3]>, Vec<_>) =
        answer.as_chunks().0.iter().partition(|[_, number, _]| *number < 0.0);
    let threshold = expected / parts.iter().map(|part| part[2]).sum::<f64>();
    let under = keyed.into_iter().filter(|[.., key]| *key < threshold);
    let mut drawn: Vec<_> = under.map(|[partition, number, _]| [partition, number]).collect();
    drawn.sort_by_key(|id| id.map(|part| part as u64));
    Ok(drawn)
}
