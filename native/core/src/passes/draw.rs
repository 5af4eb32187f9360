//! The random draws of k-means||.

use serde::{Deserialize, Serialize};

use super::{ChunkView, DerivedColumn, Pass, RowId, Sizes, Total};
use crate::kmeans::Centres;
use crate::random::Generator;
use crate::{Error, Result};

/// Draws each row with the probability `expected` times its share of all rows' distances. A back
/// end computes each row's distance from the nearest of the centres.
#[derive(Serialize, Deserialize)]
pub struct Draw {
    /// The centres that the derived column does not cover yet.
    pub centres: Centres,
    /// Each row's distance from the centres of earlier draws. Its version counts those centres.
    pub distances: DerivedColumn,
    /// About how many rows to draw.
    pub expected: f64,
    /// The generator of each partition, which gives its rows a number each, in turn.
    pub generators: Vec<Generator>,
}

/// The rows that may be drawn. No partition knows the total distance, so it cannot decide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Drawn {
    /// The sum of the rows' distances.
    pub total: f64,
    /// What rounding has taken from the total.
    low: f64,
    /// The request's [`expected`](Draw::expected).
    expected: f64,
    /// Rows, each with a key. A row is drawn if its key is under `expected` over the whole total.
    pub candidates: Vec<(RowId, f64)>,
    /// How far dense and sparse rows have come, while a partition is read.
    #[serde(skip)]
    progress: [Progress; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Progress {
    /// The generator, and the number of the row that its next number belongs to.
    next: Option<(Generator, usize)>,
    total: f64,
}

impl Drawn {
    /// The rows that are drawn, in order, once every partition has been merged.
    pub fn rows(self, expected: f64) -> Vec<RowId> {
        let drawn = self.candidates.into_iter().filter(|(_, key)| *key < expected / self.total);
        drawn.map(|(row, _)| row).collect()
    }

    /// Drops the candidates that have no chance, since the whole total will be no less.
    fn prune(&mut self) {
        self.candidates.retain(|(_, key)| *key < self.expected / self.total);
    }
}

impl Pass for Draw {
    type Output = Drawn;

    fn check(&self) -> Result<()> {
        self.centres.check()
    }

    fn sizes(&self) -> Sizes {
        self.centres.sizes()
    }

    fn origin(&self) -> &[f64] {
        &self.centres.origin
    }

    fn column(&self) -> Option<DerivedColumn> {
        Some(self.distances)
    }

    fn take_chunk(&self, output: &mut Drawn, chunk: ChunkView<'_>) -> Result<()> {
        let ChunkView { partition, layout, numbers, values, column, .. } = chunk;
        let distances = column.map_or(values, |column| {
            for (kept, &new) in column.iter_mut().zip(values) {
                *kept = if self.distances.needs > 0 { kept.min(new) } else { new };
            }
            column
        });
        let first = *self.generators.get(partition).ok_or_else(|| {
            Error::InvalidArgument(format!("partition {partition} has no generator"))
        })?;
        let progress = &mut output.progress[layout.kind as usize];
        // Another device's chunks start again from the partition's first rows.
        let (mut generator, mut next) =
            progress.next.filter(|&(_, next)| next <= numbers.get(0)).unwrap_or((first, 0));
        progress.total += distances.iter().sum::<f64>();
        // The whole total will be no less, so a row that misses this threshold has no chance.
        let threshold = self.expected / progress.total;
        for (index, distance) in distances.iter().enumerate() {
            let row = numbers.get(index);
            (next..row).for_each(|_| _ = generator.uniform());
            next = row + 1;
            let key = generator.uniform() / distance;
            if key < threshold {
                output.candidates.push((RowId { partition, row }, key));
            }
        }
        progress.next = Some((generator, next));
        Ok(())
    }

    fn end_partition(&self, output: &mut Drawn) {
        let [dense, sparse] = std::mem::take(&mut output.progress);
        (output.total, output.expected) = (dense.total + sparse.total, self.expected);
        output.prune();
    }

    fn merge(drawn: &mut Drawn, other: Drawn) {
        [drawn.total, drawn.low] =
            Total::add_pair([drawn.total, drawn.low], [other.total, other.low]);
        drawn.candidates.extend(other.candidates);
        drawn.prune();
    }

    fn finish(&self, output: &mut Drawn, _: Vec<f64>) {
        output.candidates.sort_by_key(|(row, _)| *row);
    }
}
