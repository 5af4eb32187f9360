use std::ops::Range;

/// Where a batch of equally shaped matrices lies in a flat array, counted in elements.
///
/// Layouts, transposes, leading dimensions and vector increments are all just strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// The index of the first matrix's element (0, 0).
    pub offset: usize,
    /// The number of matrices.
    pub batch: usize,
    /// Rows in each matrix.
    pub rows: usize,
    /// Columns in each matrix.
    pub cols: usize,
    /// The step to the next matrix. Zero repeats one matrix.
    pub batch_stride: isize,
    /// The step to the next row.
    pub row_stride: isize,
    /// The step to the next column.
    pub col_stride: isize,
}

impl Strided {
    /// One row-major matrix whose rows start `pitch` apart.
    pub fn row_major(offset: usize, rows: usize, cols: usize, pitch: usize) -> Self {
        let row_stride = pitch as isize;
        Self { offset, batch: 1, rows, cols, batch_stride: 0, row_stride, col_stride: 1 }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.batch * self.rows * self.cols
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.batch == 0 || self.rows == 0 || self.cols == 0
    }

    /// The array index of one element.
    #[inline]
    pub fn index(&self, member: usize, row: usize, col: usize) -> usize {
        let distance = member as isize * self.batch_stride
            + row as isize * self.row_stride
            + col as isize * self.col_stride;
        self.offset.wrapping_add_signed(distance)
    }

    /// From the lowest index to one past the highest. Wide enough that no shape overflows it.
    #[inline]
    pub fn span(&self) -> Range<i128> {
        let offset = self.offset as i128;
        if self.is_empty() {
            return offset..offset;
        }
        let mut span = offset..offset + 1;
        let axes = [
            (self.batch, self.batch_stride),
            (self.rows, self.row_stride),
            (self.cols, self.col_stride),
        ];
        for (count, stride) in axes {
            // 64 bits times 64 never wrap, and a check here would show in small calls.
            let reach = ((count - 1) as i128).wrapping_mul(stride as i128);
            *(if stride < 0 { &mut span.start } else { &mut span.end }) += reach;
        }
        span
    }

    /// Whether every element lies in an array of this length.
    #[inline]
    pub fn fits(&self, array_len: usize) -> bool {
        let span = self.span();
        span.start >= 0 && span.end <= array_len as i128
    }

    /// The same elements with rows and columns exchanged.
    #[must_use]
    pub fn transposed(self) -> Self {
        Self {
            rows: self.cols,
            cols: self.rows,
            row_stride: self.col_stride,
            col_stride: self.row_stride,
            ..self
        }
    }

    /// A non-empty part of this view.
    #[must_use]
    pub fn slice(self, batch: &Range<usize>, rows: &Range<usize>, cols: &Range<usize>) -> Self {
        let within = |range: &Range<usize>, count| !range.is_empty() && range.end <= count;
        assert!(
            within(batch, self.batch) && within(rows, self.rows) && within(cols, self.cols),
            "{batch:?} x {rows:?} x {cols:?} is no part of {self:?}"
        );
        Self {
            offset: self.index(batch.start, rows.start, cols.start),
            batch: batch.len(),
            rows: rows.len(),
            cols: cols.len(),
            ..self
        }
    }

    /// This view without its repeats: one matrix where the whole batch is the same one.
    #[must_use]
    pub(crate) fn distinct(self) -> Self {
        if self.batch_stride == 0 { Self { batch: self.batch.min(1), ..self } } else { self }
    }

    /// Whether walking along a row is the quick way through memory.
    pub fn runs_along_rows(&self) -> bool {
        self.rows == 1 || (self.cols > 1 && self.col_stride.abs() <= self.row_stride.abs())
    }

    /// This view or its transpose, whichever [runs along rows](Self::runs_along_rows).
    #[must_use]
    pub fn by_lines(self) -> Self {
        if self.runs_along_rows() { self } else { self.transposed() }
    }

    /// Where a copy without gaps lies that starts at `offset` and runs the same way.
    #[must_use]
    pub fn packed_at(self, offset: usize) -> Self {
        let lines = self.by_lines();
        let batch_stride =
            if self.batch_stride == 0 { 0 } else { (lines.rows * lines.cols) as isize };
        let packed = Self {
            batch: self.batch,
            batch_stride,
            ..Self::row_major(offset, lines.rows, lines.cols, lines.cols)
        };
        if self.runs_along_rows() { packed } else { packed.transposed() }
    }

    /// The same elements in the same row-by-row order, in as few and as long rows as possible.
    #[must_use]
    pub fn coalesced(mut self) -> Self {
        if self.rows == 1 || self.batch_stride == self.rows as isize * self.row_stride {
            let row_stride = if self.rows == 1 { self.batch_stride } else { self.row_stride };
            self = Self { batch: 1, rows: self.batch * self.rows, row_stride, ..self };
        }
        if self.cols == 1 || self.row_stride == self.cols as isize * self.col_stride {
            let col_stride = if self.cols == 1 { self.row_stride } else { self.col_stride };
            self = Self { rows: 1, cols: self.rows * self.cols, col_stride, ..self };
        }
        self
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn random_view(random: &mut fastrand::Rng) -> Strided {
        Strided {
            offset: random.usize(150..200),
            batch: random.usize(1..4),
            rows: random.usize(1..5),
            cols: random.usize(1..5),
            batch_stride: random.isize(0..30),
            row_stride: random.isize(-9..10),
            col_stride: random.isize(-3..4),
        }
    }

    pub(crate) fn indices(view: Strided) -> Vec<usize> {
        let position =
            |i| view.index(i / view.cols / view.rows, i / view.cols % view.rows, i % view.cols);
        (0..view.len()).map(position).collect()
    }

    #[test]
    fn span_is_tight_and_coalescing_keeps_the_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let view = random_view(&mut random);
            let all = indices(view);
            let (low, high) = (*all.iter().min().unwrap(), *all.iter().max().unwrap());
            assert_eq!(view.span(), low as i128..high as i128 + 1);
            assert_eq!(indices(view.coalesced()), all, "{view:?}");
        }
    }

    #[test]
    fn a_packed_batch_coalesces_to_one_row() {
        let view = Strided { batch: 3, batch_stride: 100, ..Strided::row_major(7, 4, 5, 9) };
        let row = view.packed_at(0).coalesced();
        assert_eq!((row.batch, row.rows, row.cols, row.col_stride), (1, 1, 60, 1));
    }
}
