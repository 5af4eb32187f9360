//! Means and spreads in one pass.
//!
//! Values are summed as distances from one of their own kind, so a large offset costs no precision
//! and a constant feature sums to exactly 0.

use firesteel_core::Moments;
use firesteel_core::rows::Rows;

use super::vectorized;
use crate::stream::claim_after;

/// The moments of at least one dense row. Every weight is positive.
pub fn dense_moments(rows: Rows<'_>) -> Moments {
    let (nowhere, shift) = (&mut vec![(); rows.values.len()], &rows.values[..rows.width]);
    moments_storing(rows, shift, nowhere, |_| ())
}

/// Also stores each value less its feature's shift. The arithmetic then hides behind the stores.
pub(super) fn moments_storing<T>(
    rows: Rows<'_>,
    shift: &[f64],
    stored: &mut [T],
    convert: impl Fn(f64) -> T,
) -> Moments {
    let (width, reference) = (rows.width, &rows.values[rows.span(heaviest(rows))]);
    assert_eq!((shift.len(), stored.len()), (width, rows.values.len()));
    let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
    let both = rows.values.chunks_exact(width).zip(stored.chunks_exact_mut(width));
    vectorized!(for ((row, stored), &weight) in both.zip(rows.weights) {
        claim_after(stored);
        add_row([row, reference, shift], weight, &mut sums, &mut squares, stored, &convert);
    });
    let weight = rows.weights.iter().sum();
    for ((sum, squares), &reference) in sums.iter_mut().zip(&mut squares).zip(reference) {
        (*sum, *squares) = Column { weight, reference, sum: *sum, squares: *squares }.moments();
    }
    Moments { weight, means: sums, squares }
}

#[inline(always)]
fn add_row<T>(
    [row, reference, shift]: [&[f64]; 3],
    weight: f64,
    sums: &mut [f64],
    squares: &mut [f64],
    stored: &mut [T],
    convert: &impl Fn(f64) -> T,
) {
    let outputs = sums.iter_mut().zip(squares).zip(stored);
    let inputs = row.iter().zip(reference).zip(shift);
    for (((sum, squares), stored), ((value, reference), shift)) in outputs.zip(inputs) {
        let distance = value - reference;
        *sum += weight * distance;
        *squares += weight * distance * distance;
        *stored = convert(value - shift);
    }
}

/// Those of at least one row's labels, as one feature.
pub fn label_moments(rows: Rows<'_>) -> Moments {
    let mut column = Column { reference: rows.labels[heaviest(rows)], ..Column::default() };
    rows.labels.iter().zip(rows.weights).for_each(|(&label, &weight)| column.add(label, weight));
    let (mean, squares) = column.moments();
    Moments { weight: column.weight, means: vec![mean], squares: vec![squares] }
}

/// The heaviest row cannot lie many deviations from the mean.
fn heaviest(rows: Rows<'_>) -> usize {
    let by_weight =
        |left: &usize, right: &usize| rows.weights[*left].total_cmp(&rows.weights[*right]);
    (0..rows.count()).max_by(by_weight).expect("there is a row")
}

/// Weighted sums over one feature's stored values.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Column {
    weight: f64,
    reference: f64,
    sum: f64,
    squares: f64,
}

impl Column {
    #[inline]
    fn add(&mut self, value: f64, weight: f64) {
        let distance = value - self.reference;
        self.weight += weight;
        self.sum += weight * distance;
        self.squares += weight * distance * distance;
    }

    fn moments(self) -> (f64, f64) {
        let distance = if self.weight > 0.0 { self.sum / self.weight } else { 0.0 };
        let squares = self.squares - self.sum * distance;
        // Unlike `max`, this keeps the NaN of an overflow.
        (self.reference + distance, if squares < 0.0 { 0.0 } else { squares })
    }
}

/// Collects the moments of sparse rows, at a cost for each stored value only.
#[derive(Default)]
pub struct SparseMoments {
    weight: f64,
    columns: Vec<Column>,
}

impl SparseMoments {
    /// The memory that each feature takes.
    pub const BYTES_PER_FEATURE: usize = size_of::<Column>();

    /// Takes in rows whose weights are positive and whose columns do not repeat.
    pub fn add(&mut self, rows: Rows<'_>) {
        self.columns.resize(rows.width, Column::default());
        for (row, &weight) in rows.weights.iter().enumerate() {
            self.weight += weight;
            let span = rows.span(row);
            for (&index, &value) in rows.columns[span.clone()].iter().zip(&rows.values[span]) {
                let column = &mut self.columns[index as usize];
                column.reference = if column.weight == 0.0 { value } else { column.reference };
                column.add(value, weight);
            }
        }
    }

    /// The moments, with the zeros that were not stored.
    pub fn finish(self) -> Moments {
        let with_zeros = |column: &Column| {
            let ((mean, squares), share) = (column.moments(), column.weight / self.weight);
            (mean * share, squares + mean * mean * share * (self.weight - column.weight))
        };
        let (means, squares) = self.columns.iter().map(with_zeros).unzip();
        Moments { weight: self.weight, means, squares }
    }
}
