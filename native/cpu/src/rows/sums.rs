//! Answers a question about one chunk, on one thread.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use firesteel_core::pass::{Centres, Nearest, Sums};
use firesteel_core::rows::{Chunk, Kind};
use firesteel_core::{Element, Precision};
use once_cell::sync::OnceCell;

use super::clusters::{Search, add_clusters};
use super::gradient::add_gradient;
use super::scatter::add_scatter;

/// What the chunks of one pass share. Each method's `input` is the
/// [one for the chunk's shift](firesteel_core::pass::Question::input_for).
#[derive(Default)]
pub struct Tables {
    centres_by_feature: OnceCell<Vec<f64>>,
}

impl Tables {
    /// Adds a chunk's terms to `sums`.
    pub fn add(&self, chunk: Chunk<'_>, question: &Sums<'_>, input: &[f64], sums: &mut [f64]) {
        match (question, chunk.layout.precision) {
            (Sums::Gradient(point), _) => add_gradient(chunk, point, input, sums),
            (Sums::Scatter(it), Precision::Single) => add_scatter::<f32>(chunk, it, input, sums),
            (Sums::Scatter(it), Precision::Double) => add_scatter::<f64>(chunk, it, input, sums),
            (Sums::Clusters(centres), precision) => {
                let search = self.search(chunk, centres, input);
                match precision {
                    Precision::Single => add_clusters::<f32>(&search, sums),
                    Precision::Double => add_clusters::<f64>(&search, sums),
                }
            }
        }
    }

    /// Each row's nearest centre.
    pub fn nearest(&self, chunk: Chunk<'_>, centres: &Centres<'_>, input: &[f64]) -> Vec<Nearest> {
        let (search, mut all) = (self.search(chunk, centres, input), Vec::new());
        match chunk.layout.precision {
            Precision::Single => search.run::<f32>(&mut |_, nearest, _| all.push(nearest)),
            Precision::Double => search.run::<f64>(&mut |_, nearest, _| all.push(nearest)),
        }
        all
    }

    fn search<'a>(
        &'a self,
        chunk: Chunk<'a>,
        centres: &Centres<'a>,
        offsets: &'a [f64],
    ) -> Search<'a> {
        let values = match chunk.layout.kind {
            Kind::Dense => centres.values,
            Kind::Sparse => self.centres_by_feature.get_or_init(|| centres.by_feature()),
        };
        Search { chunk, size: centres.clustering(), norms: centres.norms, values, offsets }
    }
}

/// Stored values as a pass sees them, times a factor.
#[inline(always)]
pub(super) fn widen<T: Element>(stored: &[T], offsets: &[f64], factor: f64, to: &mut [f64]) {
    for ((to, value), offset) in to.iter_mut().zip(stored).zip(offsets) {
        *to = (value.to_f64() + offset) * factor;
    }
}

/// Does as [`widen`] does for a sparse row's values.
pub(super) fn widen_sparse<T: Element>(
    stored: &[T],
    columns: &[u32],
    offsets: &[f64],
    to: &mut Vec<f64>,
) {
    to.clear();
    to.extend(stored.iter().zip(columns).map(|(value, &at)| value.to_f64() + offsets[at as usize]));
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
