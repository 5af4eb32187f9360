//! The loss and gradient of a linear model over one chunk, on one thread.

use firesteel_core::pass::{Point, Shape, add, add_scaled};
use firesteel_core::rows::{Chunk, Kind};
use firesteel_core::{Element, Precision};

use super::centring::{CentredRow, centre};
use super::thin::{Left, add_product};
use super::{prefetch, vectorized};

/// Rows of one set taken together, which share each load of a coefficient or of the gradient.
const BAND: usize = 4;
/// Independent sums for each row, so that an addition need not wait for the last.
const LANES: usize = 8;
/// The values and margins of multinomial or centred rows taken together: they stay in the cache.
const TILE_ELEMENTS: usize = 24 << 10;

/// Adds a chunk's terms to `sums`.
pub(super) fn add_gradient(
    chunk: Chunk<'_>,
    point: &Point<'_>,
    origin: &[(u32, f64)],
    sums: &mut [f64],
) {
    let (gradient, rest) = sums.split_at_mut(point.shape.coefficients());
    let (residuals, loss) = rest.split_at_mut(point.shape.sets);
    let mut pass = Pass { point: *point, gradient, residuals, loss: 0.0 };
    match chunk.layout.precision {
        Precision::Single => pass.add::<f32>(chunk, origin),
        Precision::Double => pass.add::<f64>(chunk, origin),
    }
    loss[0] += pass.loss;
}

struct Pass<'a> {
    point: Point<'a>,
    gradient: &'a mut [f64],
    residuals: &'a mut [f64],
    loss: f64,
}

/// The labels and weights of the rows to come.
trait Targets: Iterator<Item = (f64, f64)> {}

impl<I: Iterator<Item = (f64, f64)>> Targets for I {}

impl Pass<'_> {
    fn add<T: Element>(&mut self, chunk: Chunk<'_>, origin: &[(u32, f64)]) {
        let (values, targets) = (chunk.values::<T>(), &mut chunk.targets());
        match (chunk.layout.kind, self.point.shape.sets) {
            (Kind::Dense, _) if origin.is_empty() => self.add_dense(values, targets),
            (Kind::Dense, _) => self.add_centred(values, targets),
            // A constant count of sets unrolls the inner loops.
            (Kind::Sparse, 1) => self.add_sparse::<T>(chunk, origin, &mut [0.0]),
            (Kind::Sparse, sets) => {
                vectorized!(self.add_sparse::<T>(chunk, origin, &mut vec![0.0; sets]));
            }
        }
    }

    fn add_dense<T: Element>(&mut self, values: &[T], targets: &mut impl Targets) {
        match self.point.shape.sets {
            1 => vectorized!(self.add_single(values, targets)),
            _ => self.add_multinomial(values, targets),
        }
    }

    fn add_centred<T: Element>(&mut self, values: &[T], targets: &mut impl Targets) {
        let (Shape { width, sets }, origin) = (self.point.shape, self.point.origin);
        // One set needs few rows at once, and those stay in the nearest cache.
        let height = if sets == 1 { BAND * 256usize.div_ceil(width) } else { self.tile_height() };
        let mut tile = vec![0.0; values.len().min(height * width)];
        for stored in values.chunks(height * width) {
            let tile = &mut tile[..stored.len()];
            vectorized!(for (stored, row) in stored.chunks(width).zip(tile.chunks_mut(width)) {
                centre(stored, origin, 1.0, row);
            });
            self.add_dense(tile, targets);
        }
    }

    fn tile_height(&self) -> usize {
        (TILE_ELEMENTS / (self.point.shape.width + self.point.shape.sets)).max(32)
    }

    /// Turns one row's products with the coefficients into its residuals.
    #[inline(always)]
    fn settle(&mut self, products: &mut [f64], (label, weight): (f64, f64)) {
        add(self.point.intercepts, products);
        self.loss += self.point.loss.residuals(products, label - self.point.label_origin, weight);
        add(products, self.residuals);
    }

    /// Each row is read from memory once: its second use finds it in the cache.
    #[inline(always)]
    fn add_single<T: Element>(&mut self, values: &[T], targets: &mut impl Targets) {
        let width = self.point.shape.width;
        let bands = values.chunks_exact(BAND * width);
        let rest = bands.remainder();
        for band in bands {
            self.add_band::<T, BAND>(band, targets);
        }
        for row in rest.chunks_exact(width) {
            self.add_band::<T, 1>(row, targets);
        }
    }

    #[inline(always)]
    fn add_band<T: Element, const ROWS: usize>(&mut self, band: &[T], targets: &mut impl Targets) {
        let width = self.point.shape.width;
        let rows: [&[T]; ROWS] = std::array::from_fn(|row| &band[row * width..][..width]);
        let mut residuals = [0.0; ROWS];
        for (row, residual) in rows.iter().zip(&mut residuals) {
            *residual = dot(row, self.point.coefficients);
        }
        for (residual, target) in residuals.iter_mut().zip(targets) {
            self.settle(std::slice::from_mut(residual), target);
        }
        for (feature, gradient) in self.gradient[..width].iter_mut().enumerate() {
            let mut sum = *gradient;
            for row in 0..ROWS {
                sum += residuals[row] * rows[row][feature].to_f64();
            }
            *gradient = sum;
        }
    }

    fn add_multinomial<T: Element>(&mut self, values: &[T], targets: &mut impl Targets) {
        let Shape { width, sets } = self.point.shape;
        let height = self.tile_height().min(values.len() / width);
        let mut margins = vec![0.0; height * sets];
        for values in values.chunks(height * width) {
            let margins = &mut margins[..values.len() / width * sets];
            margins.fill(0.0);
            add_product(
                Left { values, row_step: width, term_step: 1 },
                self.point.coefficients,
                sets,
                margins,
            );
            for (products, target) in margins.chunks_exact_mut(sets).zip(&mut *targets) {
                self.settle(products, target);
            }
            add_product(
                Left { values, row_step: 1, term_step: width },
                margins,
                sets,
                self.gradient,
            );
        }
    }

    #[inline(always)]
    fn add_sparse<T: Element>(
        &mut self,
        chunk: Chunk<'_>,
        origin: &[(u32, f64)],
        margins: &mut [f64],
    ) {
        let (columns, values, mut row) =
            (chunk.columns(), chunk.values::<T>(), CentredRow::default());
        for (span, target) in chunk.spans().zip(chunk.targets()) {
            let (columns, values) = (&columns[span.clone()], &values[span]);
            if origin.is_empty() {
                self.add_sparse_row(columns, values, target, margins);
            } else {
                row.set(columns, values, origin);
                self.add_sparse_row(&row.columns, &row.values, target, margins);
            }
        }
    }

    #[inline(always)]
    fn add_sparse_row<T: Element>(
        &mut self,
        columns: &[u32],
        values: &[T],
        target: (f64, f64),
        margins: &mut [f64],
    ) {
        let (sets, entries) = (margins.len(), columns.iter().zip(values));
        let entries = entries.map(|(&column, value)| (column as usize * sets, value.to_f64()));
        margins.fill(0.0);
        for (start, value) in entries.clone() {
            add_scaled(value, &self.point.coefficients[start..][..sets], margins);
        }
        self.settle(margins, target);
        for (start, value) in entries {
            add_scaled(value, margins, &mut self.gradient[start..][..sets]);
        }
    }
}

#[inline(always)]
fn dot<T: Element>(row: &[T], coefficients: &[f64]) -> f64 {
    let ((row, row_rest), (factors, factors_rest)) =
        (row.as_chunks::<LANES>(), coefficients.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (values, factors) in row.iter().zip(factors) {
        // This keeps memory busy while a band's exponentials and gradient are worked out.
        prefetch(values.as_ptr().wrapping_byte_add(8 << 10));
        for lane in 0..LANES {
            sums[lane] += values[lane].to_f64() * factors[lane];
        }
    }
    let rest = row_rest.iter().zip(factors_rest).map(|(value, factor)| value.to_f64() * factor);
    sums.into_iter().chain(rest).sum()
}
