//! Rows on their way from a caller to a chunk, always in `f64`.

use std::ops::Range;

use super::Kind;

/// Borrowed rows.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The features in a row.
    pub width: usize,
    /// One for each row.
    pub labels: &'a [f64],
    /// One for each row.
    pub weights: &'a [f64],
    /// What each row adds to its margin, or none if all are 0.
    pub offsets: &'a [f64],
    /// Each row's number, as [`Numbers`](super::Numbers) describes.
    pub numbers: &'a [usize],
    /// Row by row.
    pub values: &'a [f64],
    /// Where each sparse row starts, and where the last ends. Dense rows have none.
    pub pointers: &'a [u32],
    /// The column of each sparse value.
    pub columns: &'a [u32],
}

impl Rows<'_> {
    /// How many rows there are.
    pub fn count(&self) -> usize {
        self.labels.len()
    }

    /// Dense or sparse.
    pub fn kind(&self) -> Kind {
        if self.pointers.is_empty() { Kind::Dense } else { Kind::Sparse }
    }

    /// Where a row's values lie.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        match self.kind() {
            Kind::Dense => row * self.width..(row + 1) * self.width,
            Kind::Sparse => self.pointers[row] as usize..self.pointers[row + 1] as usize,
        }
    }

    /// Some of the rows, which must be dense.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        assert_eq!(self.kind(), Kind::Dense);
        Self {
            labels: &self.labels[rows.clone()],
            weights: &self.weights[rows.clone()],
            offsets: self.offsets.get(rows.clone()).unwrap_or_default(),
            numbers: &self.numbers[rows.clone()],
            values: &self.values[rows.start * self.width..rows.end * self.width],
            ..*self
        }
    }
}

/// Owned [`Rows`], with the same fields.
#[allow(missing_docs)]
#[derive(Default)]
pub struct RowBuffer {
    pub width: usize,
    pub labels: Vec<f64>,
    pub weights: Vec<f64>,
    pub offsets: Vec<f64>,
    pub numbers: Vec<usize>,
    pub values: Vec<f64>,
    pub pointers: Vec<u32>,
    pub columns: Vec<u32>,
}

impl RowBuffer {
    /// No rows.
    pub fn new(width: usize, kind: Kind) -> Self {
        let pointers = if kind == Kind::Sparse { vec![0] } else { Vec::new() };
        Self { width, pointers, ..Self::default() }
    }

    /// All the rows.
    pub fn rows(&self) -> Rows<'_> {
        let Self { width, labels, weights, offsets, numbers, values, pointers, columns } = self;
        Rows { width: *width, labels, weights, offsets, numbers, values, pointers, columns }
    }

    /// Removes the rows and keeps the memory.
    pub fn clear(&mut self) {
        self.labels.clear();
        self.weights.clear();
        self.offsets.clear();
        self.numbers.clear();
        self.values.clear();
        self.pointers.truncate(1);
        self.columns.clear();
    }

    /// Appends dense rows.
    pub fn extend(&mut self, rows: Rows<'_>) {
        self.extend_targets(rows, 0..rows.count());
        self.values.extend_from_slice(rows.values);
    }

    /// Appends all that some rows have besides their features. Missing offsets are 0.
    #[inline]
    fn extend_targets(&mut self, from: Rows<'_>, rows: Range<usize>) {
        if !from.offsets.is_empty() {
            self.offsets.resize(self.labels.len(), 0.0);
            self.offsets.extend_from_slice(&from.offsets[rows.clone()]);
        } else if !self.offsets.is_empty() {
            self.offsets.resize(self.labels.len() + rows.len(), 0.0);
        }
        self.labels.extend_from_slice(&from.labels[rows.clone()]);
        self.numbers.extend_from_slice(&from.numbers[rows.clone()]);
        self.weights.extend_from_slice(&from.weights[rows]);
    }

    /// Appends a sparse row, with its columns in order and the values of a repeated one summed.
    pub fn push_sparse(&mut self, from: Rows<'_>, row: usize) {
        let (columns, values) = (&from.columns[from.span(row)], &from.values[from.span(row)]);
        if columns.is_sorted_by(|left, right| left < right) {
            self.columns.extend_from_slice(columns);
            self.values.extend_from_slice(values);
        } else {
            let mut entries: Vec<_> = columns.iter().zip(values).collect();
            entries.sort_by_key(|entry| entry.0);
            for repeats in entries.chunk_by(|left, right| left.0 == right.0) {
                self.columns.push(*repeats[0].0);
                self.values.push(repeats.iter().map(|entry| entry.1).sum());
            }
        }
        self.extend_targets(from, row..row + 1);
        self.pointers.push(self.values.len().try_into().expect("a chunk has under 2^32 values"));
    }
}
