//! The nearest centres of one chunk's rows, and the sums of each cluster.

use faer::MatRef;
use firesteel_core::Element;
use firesteel_core::pass::{Clustering, Doubt, Nearest, add, add_scaled, dot, squared_distance};
use firesteel_core::rows::{Chunk, Kind};

use super::sums::{multiply, widen, widen_sparse};
use super::vectorized;

/// The dense rows and the centres in one product, so the memory grows with neither.
const ROWS: usize = 128;
const CENTRES: usize = 384;

/// A row as the search saw it.
pub(super) struct Seen<'a> {
    values: &'a [f64],
    /// `None` for a dense row.
    columns: Option<&'a [u32]>,
}

/// Hears each row in turn, its nearest centre, and its squared length.
type Visit<'a> = &'a mut dyn FnMut(Seen<'_>, Nearest, f64);

pub(super) struct Search<'a> {
    pub(super) chunk: Chunk<'a>,
    pub(super) size: Clustering,
    pub(super) norms: &'a [f64],
    /// Centre by centre for dense rows, and feature by feature for sparse ones.
    pub(super) values: &'a [f64],
    pub(super) offsets: &'a [f64],
}

pub(super) fn add_clusters<T: Element>(search: &Search<'_>, sums: &mut [f64]) {
    let Clustering { count, summed, is_cosine, .. } = search.size;
    let ((rows, tallies), mut targets) =
        (sums.split_at_mut(count * summed), search.chunk.targets());
    search.run::<T>(&mut |row, Nearest { centre, distance }, squares| {
        let (_, weight) = targets.next().expect("every row has a weight");
        add(&[weight, 1.0, weight * distance], &mut tallies[centre * Clustering::TALLIES..]);
        let factor = if is_cosine { weight * inverse_length(squares) } else { weight };
        let sums = &mut rows[centre * summed..][..summed];
        match row.columns {
            Some(columns) if summed > 0 => {
                for (&column, value) in columns.iter().zip(row.values) {
                    sums[column as usize] += factor * value;
                }
            }
            _ => vectorized!(add_scaled(factor, row.values, sums)),
        }
    });
}

/// A row that storing has rounded to zeros points nowhere.
fn inverse_length(squares: f64) -> f64 {
    if squares > 0.0 { squares.sqrt().recip() } else { 0.0 }
}

/// The two lowest values of |c|² - 2 z·c so far.
#[derive(Clone, Copy)]
struct Best {
    centre: usize,
    score: f64,
    second: f64,
}

impl Best {
    const NONE: Self = Self { centre: 0, score: f64::INFINITY, second: f64::INFINITY };

    #[inline(always)]
    fn consider(&mut self, first: usize, norms: &[f64], products: &[f64]) {
        for (index, (norm, product)) in norms.iter().zip(products).enumerate() {
            let score = norm - 2.0 * product;
            if score < self.score {
                *self = Self { centre: first + index, score, second: self.score };
            } else if score < self.second {
                self.second = score;
            }
        }
    }
}

impl Search<'_> {
    pub(super) fn run<T: Element>(&self, visit: Visit<'_>) {
        match self.chunk.layout.kind {
            Kind::Dense => vectorized!(self.run_dense::<T>(visit)),
            Kind::Sparse => vectorized!(self.run_sparse::<T>(visit)),
        }
    }

    #[inline(always)]
    fn nearest(&self, best: Best, squares: f64) -> Nearest {
        let distance = if self.size.is_cosine {
            1.0 + best.score / 2.0 * inverse_length(squares)
        } else {
            squares + best.score
        };
        Nearest { centre: best.centre, distance: distance.max(0.0) }
    }

    #[inline(always)]
    fn run_dense<T: Element>(&self, visit: Visit<'_>) {
        let (width, height) = (self.size.width, ROWS.min(self.chunk.layout.rows));
        let mut tile = vec![0.0; height * width];
        let mut room = vec![0.0; height * CENTRES.min(self.size.count)];
        for stored in self.chunk.values::<T>().chunks(height * width) {
            let (tile, mut bests) = (&mut tile[..stored.len()], [Best::NONE; ROWS]);
            for (stored, row) in stored.chunks_exact(width).zip(tile.chunks_exact_mut(width)) {
                widen(stored, self.offsets, 1.0, row);
            }
            let rows = MatRef::from_row_major_slice(tile, tile.len() / width, width);
            let blocks = self.norms.chunks(CENTRES).zip(self.values.chunks(CENTRES * width));
            for (block, (norms, values)) in blocks.enumerate() {
                let centres = MatRef::from_column_major_slice(values, width, norms.len());
                let products = multiply(rows, centres, &mut room).chunks_exact(norms.len());
                for (best, products) in bests.iter_mut().zip(products) {
                    best.consider(block * CENTRES, norms, products);
                }
            }
            for (values, best) in tile.chunks_exact(width).zip(bests) {
                let squares = dot(values, values);
                visit(Seen { values, columns: None }, self.settle(values, best, squares), squares);
            }
        }
    }

    #[inline(always)]
    fn settle(&self, row: &[f64], best: Best, squares: f64) -> Nearest {
        let mut nearest = self.nearest(best, squares);
        let doubted = match Doubt::of(squares, nearest.distance, best.second - best.score) {
            _ if self.size.is_cosine => return nearest,
            Doubt::None => return nearest,
            Doubt::Distance => best.centre..best.centre + 1,
            Doubt::Centre => 0..self.size.count,
        };
        nearest.distance = f64::INFINITY;
        for centre in doubted {
            let distance = squared_distance(row, &self.values[centre * row.len()..][..row.len()]);
            if distance < nearest.distance {
                nearest = Nearest { centre, distance };
            }
        }
        nearest
    }

    #[inline(always)]
    fn run_sparse<T: Element>(&self, visit: Visit<'_>) {
        let (count, mut row, mut products) = (self.size.count, vec![], vec![0.0; self.size.count]);
        for span in self.chunk.spans() {
            let columns = &self.chunk.columns()[span.clone()];
            widen_sparse(&self.chunk.values::<T>()[span], columns, self.offsets, &mut row);
            products.fill(0.0);
            for (&column, &value) in columns.iter().zip(&row) {
                add_scaled(value, &self.values[column as usize * count..][..count], &mut products);
            }
            let (mut best, squares) = (Best::NONE, dot(&row, &row));
            best.consider(0, self.norms, &products);
            let seen = Seen { values: &row, columns: Some(columns) };
            visit(seen, self.nearest(best, squares), squares);
        }
    }
}
