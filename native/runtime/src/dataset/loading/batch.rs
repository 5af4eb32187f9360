//! A caller's arrays of rows, and how they are cut into windows.

use std::ops::Range;

use firesteel_core::rows::{Kind, check_pointers};
use firesteel_core::{Element, HostArray, Result, ranges, require};

use super::chunker::Capacity;

/// The row pointers that are read at once.
const POINTERS_AT_ONCE: usize = 16 << 10;

/// Rows in a caller's arrays.
pub struct Batch<'a, T> {
    /// Row by row.
    pub values: &'a dyn HostArray<T>,
    /// `None` for dense rows.
    pub index: Option<SparseIndex<'a>>,
    /// `None` is all zeros.
    pub labels: Option<&'a dyn HostArray<T>>,
    /// `None` is all ones.
    pub weights: Option<&'a dyn HostArray<T>>,
    /// What each row adds to its margin. `None` is all zeros.
    pub offsets: Option<&'a dyn HostArray<T>>,
    /// The rows' [numbers](firesteel_core::rows::Numbers), from a caller that batches dense and
    /// sparse rows apart. `None` numbers the rows as they arrive.
    pub numbers: Option<&'a dyn HostArray<i64>>,
    /// Which of the arrays' rows to take.
    pub rows: Range<usize>,
}

/// Where the values of compressed sparse rows belong.
#[derive(Clone, Copy)]
pub struct SparseIndex<'a> {
    /// Where each row starts, and where the last ends.
    pub pointers: &'a dyn HostArray<i32>,
    /// The column of each value.
    pub columns: &'a dyn HostArray<i32>,
}

/// A batch's rows, in the parts that are read at once.
pub(super) struct Windows {
    pub(super) all: Vec<Range<usize>>,
    /// What the largest window takes as doubles.
    pub(super) most_bytes: usize,
    /// What they all take as doubles.
    pub(super) bytes: usize,
    /// What the longest sparse row takes.
    pub(super) longest_row_bytes: usize,
}

/// The first index for which a condition is false, or else the end. It stays false from there on.
pub(super) fn bisect(mut indices: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !indices.is_empty() {
        let middle = indices.start.midpoint(indices.end);
        if holds(middle) { indices.start = middle + 1 } else { indices.end = middle }
    }
    indices.start
}

/// What rows take in a buffer, if they have offsets too.
pub(super) fn buffered_bytes(kind: Kind, rows: usize, values: usize) -> usize {
    if kind == Kind::Dense { 32 * rows + 8 * values } else { 36 * rows + 12 * values }
}

impl<T: Element> Batch<'_, T> {
    pub(super) fn kind(&self) -> Kind {
        if self.index.is_some() { Kind::Sparse } else { Kind::Dense }
    }

    /// The values that sparse rows may point to.
    pub(super) fn stored_values(&self) -> usize {
        self.index.map_or(usize::MAX, |it| it.columns.length()).min(self.values.length())
    }

    /// Checks the lengths and the row pointers, and cuts the rows into windows. Each ends with the
    /// row that brings its [cost](Capacity::cost) to `each`. The first starts with `used` of that.
    pub(super) fn windows(
        &self,
        width: usize,
        capacity: Capacity,
        each: usize,
        mut used: usize,
    ) -> Result<Windows> {
        let (Range { start, end: rows }, values) = (self.rows.clone(), self.stored_values());
        let targets = [self.labels, self.weights, self.offsets].into_iter().flatten();
        for length in targets.map(HostArray::length).chain(self.numbers.map(HostArray::length)) {
            require!(rows <= length, "{rows} rows have only {length} labels, weights or offsets");
        }
        let mut windows =
            Windows { all: Vec::new(), most_bytes: 0, bytes: 0, longest_row_bytes: 0 };
        let mut push = |part: Range<usize>, values: usize| {
            let bytes = buffered_bytes(self.kind(), part.len(), values);
            (windows.most_bytes, windows.bytes) =
                (windows.most_bytes.max(bytes), windows.bytes + bytes);
            windows.all.push(part);
        };
        let Some(SparseIndex { pointers, .. }) = self.index else {
            require!(rows * width <= values, "{rows} rows of {width} have only {values} values");
            let [first, each] = [each - used, each].map(|it| it.div_ceil(capacity.cost(1, width)));
            let first = rows.min(start + first);
            let all = ranges(start..first, each).chain(ranges(first..rows, each));
            all.for_each(|part| push(part.clone(), part.len() * width));
            return Ok(windows);
        };
        require!(rows < pointers.length(), "{rows} rows have only {} pointers", pointers.length());
        let (mut first, mut stored, mut longest) = (start, 0, 0);
        for stretch in ranges(start..rows, POINTERS_AT_ONCE) {
            let mut ends = vec![0; stretch.len() + 1];
            pointers.read(stretch.start, &mut ends)?;
            check_pointers(&ends, stretch.start, values)?;
            let lengths = ends.iter().zip(&ends[1..]).map(|(start, end)| end.wrapping_sub(*start));
            longest = lengths.fold(longest, i32::max);
            // These two follow the rows of the stretch that no window has yet.
            let (mut row, mut ends) = (stretch.start, &ends[..]);
            while row < stretch.end {
                let values = |count: usize| stored + (ends[count] - ends[0]) as usize;
                let is_short =
                    |count| used + capacity.cost(row + count - first, values(count)) < each;
                let count = bisect(1..stretch.end - row, is_short);
                let is_full = !is_short(count) || row + count == rows;
                (stored, row, ends) = (values(count), row + count, &ends[count..]);
                if is_full {
                    push(first..row, stored);
                    (first, stored, used) = (row, 0, 0);
                }
            }
        }
        Ok(Windows {
            longest_row_bytes: buffered_bytes(Kind::Sparse, 1, longest as usize),
            ..windows
        })
    }
}
