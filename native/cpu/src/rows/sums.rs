//! Answers a question about one chunk, on one thread.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use firesteel_core::Precision;
use firesteel_core::pass::{Centres, Nearest, Sums};
use firesteel_core::rows::Chunk;
use once_cell::sync::OnceCell;

use super::centring::entries_of;
use super::clusters::{CentreTables, Search};
use super::gradient::add_gradient;
use super::scatter::add_scatter;

/// What the chunks of one pass share.
#[derive(Default)]
pub struct Tables {
    origin: OnceCell<Vec<(u32, f64)>>,
    centres: OnceCell<CentreTables>,
}

impl Tables {
    /// Adds a chunk's terms to `sums`.
    pub fn add(&self, chunk: Chunk<'_>, question: &Sums<'_>, sums: &mut [f64]) {
        match (question, chunk.layout.precision) {
            (Sums::Gradient(point), _) => {
                add_gradient(chunk, point, self.origin(point.origin), sums);
            }
            (Sums::Scatter(it), Precision::Single) => {
                add_scatter::<f32>(chunk, it, self.origin(it.origin), sums);
            }
            (Sums::Scatter(it), Precision::Double) => {
                add_scatter::<f64>(chunk, it, self.origin(it.origin), sums);
            }
            (Sums::Clusters(it), Precision::Single) => self.search(chunk, it).add::<f32>(sums),
            (Sums::Clusters(it), Precision::Double) => self.search(chunk, it).add::<f64>(sums),
        }
    }

    /// Each row's nearest centre.
    pub fn nearest(&self, chunk: Chunk<'_>, centres: &Centres<'_>) -> Vec<Nearest> {
        let (search, mut all) = (self.search(chunk, centres), Vec::new());
        match chunk.layout.precision {
            Precision::Single => search.run::<f32>(&mut |nearest, _| all.push(nearest)),
            Precision::Double => search.run::<f64>(&mut |nearest, _| all.push(nearest)),
        }
        all
    }

    fn origin(&self, origin: &[f64]) -> &[(u32, f64)] {
        self.origin.get_or_init(|| entries_of(origin))
    }

    fn search<'a>(&'a self, chunk: Chunk<'a>, centres: &'a Centres<'a>) -> Search<'a> {
        let tables = self.centres.get_or_init(|| CentreTables::new(centres));
        Search { chunk, centres, tables, origin: self.origin(centres.origin) }
    }
}

/// Puts a row-major product at the start of `room`, and returns that part.
pub(super) fn multiply<'a>(
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
    room: &'a mut [f64],
) -> &'a [f64] {
    let room = &mut room[..left.nrows() * right.ncols()];
    let product = MatMut::from_row_major_slice_mut(room, left.nrows(), right.ncols());
    matmul(product, Accum::Replace, left, right, 1.0, Par::Seq);
    room
}
