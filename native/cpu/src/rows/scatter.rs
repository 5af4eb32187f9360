//! The products of all pairs of features over one chunk.

use faer::MatRef;
use firesteel_core::pass::{Scatter, add, add_scaled, triangle};
use firesteel_core::rows::{Chunk, Kind};
use firesteel_core::{Element, ranges};

use super::centring::{CentredRow, centre};
use super::sums::multiply;
use super::vectorized;

/// The values of dense rows taken together, which stay in the cache, unless that is too few rows.
const TILE_ELEMENTS: usize = 48 << 10;
const FEWEST_ROWS: usize = 128;
/// The rows of the triangle in one product. What that has above the diagonal is wasted.
const PANEL: usize = 64;

pub(super) fn add_scatter<T: Element>(
    chunk: Chunk<'_>,
    scatter: &Scatter<'_>,
    origin_entries: &[(u32, f64)],
    sums: &mut [f64],
) {
    let Scatter { origin, label_origin, .. } = *scatter;
    let (pairs, rest) = sums.split_at_mut(triangle(origin.len()));
    let (singles, labelled) = rest.split_at_mut(origin.len());
    let mut pass = Pass { origin, label_origin, pairs, singles, labelled };
    match chunk.layout.kind {
        Kind::Dense => vectorized!(pass.add_dense::<T>(chunk)),
        Kind::Sparse => pass.add_sparse::<T>(chunk, origin_entries),
    }
}

struct Pass<'a> {
    origin: &'a [f64],
    label_origin: f64,
    pairs: &'a mut [f64],
    singles: &'a mut [f64],
    labelled: &'a mut [f64],
}

impl Pass<'_> {
    #[inline(always)]
    fn add_dense<T: Element>(&mut self, chunk: Chunk<'_>) {
        let (width, mut targets) = (self.origin.len(), chunk.targets());
        let height = (TILE_ELEMENTS / width).max(FEWEST_ROWS).min(chunk.layout.rows);
        let (mut tile, mut room) = (vec![0.0; height * width], vec![0.0; PANEL * width]);
        for stored in chunk.values::<T>().chunks(height * width) {
            let rows = stored.chunks_exact(width).zip(tile.chunks_exact_mut(width));
            for ((stored, row), (label, weight)) in rows.zip(&mut targets) {
                let root = weight.sqrt();
                centre(stored, self.origin, root, row);
                add_scaled(root, row, self.singles);
                add_scaled(root * (label - self.label_origin), row, self.labelled);
            }
            let rows =
                MatRef::from_row_major_slice(&tile[..stored.len()], stored.len() / width, width);
            for panel in ranges(0..width, PANEL) {
                let left = rows.subcols(panel.start, panel.len()).transpose();
                let products = multiply(left, rows.subcols(0, panel.end), &mut room);
                for (products, feature) in products.chunks_exact(panel.end).zip(panel) {
                    add(products, &mut self.pairs[triangle(feature)..=triangle(feature) + feature]);
                }
            }
        }
    }

    fn add_sparse<T: Element>(&mut self, chunk: Chunk<'_>, origin: &[(u32, f64)]) {
        let mut centred = CentredRow::default();
        for (span, (label, weight)) in chunk.spans().zip(chunk.targets()) {
            centred.set(&chunk.columns()[span.clone()], &chunk.values::<T>()[span], origin);
            let CentredRow { columns, values: row } = &centred;
            for (last, (&column, value)) in columns.iter().zip(row).enumerate() {
                let (feature, weighted) = (column as usize, weight * value);
                self.singles[feature] += weighted;
                self.labelled[feature] += weighted * (label - self.label_origin);
                // A row's columns rise, so these lie in the triangle.
                let pairs = &mut self.pairs[triangle(feature)..];
                for (&other, value) in columns[..=last].iter().zip(row) {
                    pairs[other as usize] += weighted * value;
                }
            }
        }
    }
}
