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

impl<'a> Rows<'a> {
    /// How many rows there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.labels.len()
    }

    /// Dense or sparse.
    #[inline]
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
}

/// Owned [`Rows`], with the same fields.
#[allow(missing_docs)]
#[derive(Clone, Default)]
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

    /// Becomes a buffer with no rows of some width and kind, and keeps the memory.
    pub fn reset(&mut self, width: usize, kind: Kind) {
        self.clear();
        self.width = width;
        self.pointers.resize(usize::from(kind == Kind::Sparse), 0);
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

    /// Whether the columns of each sparse row from `first` on rise.
    pub fn has_rising_columns(&self, first: usize) -> bool {
        let (pointers, columns) = (&self.pointers[first..], &self.columns[..]);
        let own = &columns[pointers[0] as usize..];
        // Counting the steps that do not rise is vectorized. Each must be where a row starts.
        let pairs = own.iter().zip(own.get(1..).unwrap_or_default());
        let falls =
            pairs.fold(0u32, |falls, (left, right)| falls.wrapping_add((left >= right).into()));
        let starts = pointers.windows(2).filter(|ends| pointers[0] < ends[0] && ends[0] < ends[1]);
        let is_fall = |ends: &&[u32]| columns[ends[0] as usize - 1] >= columns[ends[0] as usize];
        falls as usize == starts.filter(is_fall).count()
    }

    /// Puts the columns of the sparse rows from `first` on in order, and sums the values of a
    /// column that a row repeats.
    pub fn sort_columns(&mut self, first: usize) {
        let Self { values, pointers, columns, .. } = self;
        let (mut keys, mut given) = (Vec::new(), Vec::new());
        let (mut start, mut kept) = (pointers[first] as usize, pointers[first] as usize);
        for pointer in &mut pointers[first + 1..] {
            let span = std::mem::replace(&mut start, *pointer as usize)..*pointer as usize;
            let own = &columns[span.clone()];
            if own.is_sorted_by(|left, right| left < right) {
                if kept < span.start {
                    columns.copy_within(span.clone(), kept);
                    values.copy_within(span.clone(), kept);
                }
                kept += span.len();
            } else {
                // A key holds a column and then its index, so repeats keep their order.
                keys.clear();
                keys.extend((0..).zip(own).map(|(index, &column)| u64::from(column) << 32 | index));
                keys.sort_unstable();
                values[span].clone_into(&mut given);
                for repeats in keys.chunk_by(|left, right| left >> 32 == right >> 32) {
                    columns[kept] = (repeats[0] >> 32) as u32;
                    values[kept] = repeats.iter().map(|&key| given[key as u32 as usize]).sum();
                    kept += 1;
                }
            }
            *pointer = kept as u32;
        }
        columns.truncate(kept);
        values.truncate(kept);
    }
}
