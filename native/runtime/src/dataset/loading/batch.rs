//! A caller's arrays of rows: checked, and read a window at a time.

use std::ops::Range;

use firesteel_core::rows::{Kind, RowBuffer, bad_column, check_pointers};
use firesteel_core::{
    Element, Error, HostArray, Operand, Precision, Result, Strided, ranges, require,
};
use firesteel_cpu::rows::{all_within, first_beyond};
use firesteel_cpu::{Packing, WorkerPool, gather};
use parking_lot::Mutex;

/// From this many values on, a window is worth a pin and the helpers.
const SHARED_VALUES: usize = 1 << 19;
/// The most values in a window of sparse rows, and those that a thread widens at once.
const CACHED_VALUES: usize = 1 << 16;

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
    /// What the largest takes to read.
    pub(super) most_bytes: usize,
    /// What they all take as doubles.
    pub(super) bytes: usize,
}

/// What rows take in a buffer, if they have offsets too.
pub(super) fn buffered_bytes(kind: Kind, rows: usize, values: usize) -> usize {
    if kind == Kind::Dense { 32 * rows + 8 * values } else { 36 * rows + 12 * values }
}

/// Reads windows of batches, and refuses what no model can be fitted to.
pub(super) struct Reader {
    pub(super) window: RowBuffer,
    /// The largest magnitude that can be stored.
    largest: f64,
}

impl<T: Element> Batch<'_, T> {
    /// Checks the lengths and the row pointers, and cuts the rows into windows. Dense
    /// windows have `dense_rows`, but for the `pending` rows that the first one will follow.
    /// Sparse ones take about `sparse_bytes`, or one row.
    pub(super) fn windows(
        &self,
        width: usize,
        pending: usize,
        dense_rows: usize,
        sparse_bytes: usize,
    ) -> Result<Windows> {
        // Floats are copied before they are widened.
        let narrow = if T::PRECISION == Precision::Single { 4 } else { 0 };
        let (start, rows, values) = (self.rows.start, self.rows.end, self.values.length());
        let targets = [self.labels, self.weights, self.offsets].into_iter().flatten();
        for length in targets.map(HostArray::length).chain(self.numbers.map(HostArray::length)) {
            require!(rows <= length, "{rows} rows have only {length} labels, weights or offsets");
        }
        let Some(SparseIndex { pointers, columns }) = self.index else {
            require!(rows * width <= values, "{rows} rows of {width} have only {values} values");
            let first = rows.min(start + dense_rows - pending);
            let all =
                ranges(start..first, dense_rows).chain(ranges(first..rows, dense_rows)).collect();
            let row_bytes = buffered_bytes(Kind::Dense, 1, width);
            let most_bytes = self.rows.len().min(dense_rows) * (row_bytes + narrow * width);
            return Ok(Windows { all, most_bytes, bytes: self.rows.len() * row_bytes });
        };
        require!(rows < pointers.length(), "{rows} rows have only {} pointers", pointers.length());
        let mut windows = Windows { all: Vec::new(), most_bytes: 0, bytes: 0 };
        let most = CACHED_VALUES.min(sparse_bytes / buffered_bytes(Kind::Sparse, 1, 1));
        for stretch in ranges(start..rows, most) {
            let mut ends = vec![0; stretch.len() + 1];
            pointers.read(stretch.start, &mut ends)?;
            check_pointers(&ends, stretch.start, values.min(columns.length()))?;
            let mut first = 0;
            while first < stretch.len() {
                let fits = |&end: &i32| (end - ends[first]) as usize <= most;
                let count = ends[first + 1..].partition_point(fits).max(1);
                let values = (ends[first + count] - ends[first]) as usize;
                let bytes = buffered_bytes(Kind::Sparse, count, values);
                windows.most_bytes = windows.most_bytes.max(bytes + narrow * values);
                windows.bytes += bytes;
                windows.all.push(stretch.start + first..stretch.start + first + count);
                first += count;
            }
        }
        Ok(windows)
    }
}

impl Reader {
    pub(super) fn new(width: usize, storage: Precision) -> Self {
        let largest = if storage == Precision::Single { f32::MAX.into() } else { f64::MAX };
        Self { window: RowBuffer::new(width, Kind::Dense), largest }
    }

    /// Checks some rows, so that a long batch can be refused before any of it is taken.
    pub(super) fn vet<T: Element>(
        &mut self,
        workers: &WorkerPool,
        batch: &Batch<'_, T>,
        rows: Range<usize>,
        first_number: usize,
    ) -> Result<()> {
        let values = rows.start * self.window.width..rows.end * self.window.width;
        if batch.index.is_none() && all_within(workers, batch.values, values, self.largest)? {
            return self.read_targets(workers, batch, rows, first_number);
        }
        self.read(workers, batch, rows, first_number, false)
    }

    /// Copies some rows into the window, and checks the copy. Messages number the batch's rows
    /// from `first_number`.
    ///
    /// Of vetted rows the values are taken on trust. Another thread may have changed them since,
    /// but only a bad column could do harm: a NaN is refused later, as an overflow.
    pub(super) fn read<T: Element>(
        &mut self,
        workers: &WorkerPool,
        batch: &Batch<'_, T>,
        rows: Range<usize>,
        first_number: usize,
        is_vetted: bool,
    ) -> Result<()> {
        self.read_targets(workers, batch, rows.clone(), first_number)?;
        let window = &mut self.window;
        let values = match batch.index {
            None => {
                window.pointers.clear();
                window.columns.clear();
                rows.start * window.width..rows.end * window.width
            }
            Some(index) => read_index(index, &rows, batch.values.length(), window)?,
        };
        read_widened(workers, batch.values, values, &mut window.values)?;
        self.check_features(first_number + rows.start, is_vetted)
    }

    fn read_targets<T: Element>(
        &mut self,
        workers: &WorkerPool,
        batch: &Batch<'_, T>,
        rows: Range<usize>,
        first_number: usize,
    ) -> Result<()> {
        let RowBuffer { labels, weights, offsets, numbers, .. } = &mut self.window;
        let read = |given: Option<_>, default: f64, to: &mut Vec<f64>| match given {
            Some(given) => read_widened(workers, given, rows.clone(), to),
            None => {
                to.clear();
                to.resize(rows.len(), default);
                Ok(())
            }
        };
        read(batch.labels, 0.0, labels)?;
        read(batch.weights, 1.0, weights)?;
        offsets.clear();
        if let Some(given) = batch.offsets {
            read_widened(workers, given, rows.clone(), offsets)?;
        }
        numbers.clear();
        if let Some(given) = batch.numbers {
            numbers.resize(rows.len(), 0);
            given.read(rows.start, bytemuck::cast_slice_mut(numbers))?;
        }
        for (number, offset) in (first_number + rows.start..).zip(&*offsets) {
            require!(offset.is_finite(), "the offset of row {number} is {offset}");
        }
        for (number, (label, weight)) in
            (first_number + rows.start..).zip(labels.iter().zip(&*weights))
        {
            require!(label.is_finite(), "the label of row {number} is {label}");
            require!(
                (0.0..f64::INFINITY).contains(weight),
                "the weight of row {number} is {weight:?}, but must be finite and not negative"
            );
        }
        Ok(())
    }

    fn check_features(&self, first_number: usize, is_vetted: bool) -> Result<()> {
        let rows = self.window.rows();
        let row_of = |position: usize| match rows.kind() {
            Kind::Dense => position / rows.width,
            Kind::Sparse => rows.pointers.partition_point(|&end| end as usize <= position) - 1,
        };
        if let Some(position) =
            rows.columns.iter().position(|&column| column as usize >= rows.width)
        {
            let column = rows.columns[position] as i32;
            return Err(bad_column(first_number + row_of(position), column, rows.width));
        }
        let unchecked = if is_vetted { &[] } else { rows.values };
        let Some(position) = first_beyond(unchecked, self.largest) else { return Ok(()) };
        let value = rows.values[position];
        Err(Error::InvalidArgument(format!(
            "feature {} of row {} is {value:?}{}",
            rows.columns.get(position).map_or(position % rows.width, |&column| column as usize),
            first_number + row_of(position),
            if value.is_finite() { ", too large to store" } else { ", but must be finite" }
        )))
    }
}

/// Reads pointers, from 0, and columns. Returns where the rows' values lie.
fn read_index(
    index: SparseIndex<'_>,
    rows: &Range<usize>,
    values: usize,
    window: &mut RowBuffer,
) -> Result<Range<usize>> {
    window.pointers.resize(rows.len() + 1, 0);
    let ends = bytemuck::cast_slice_mut(&mut window.pointers);
    index.pointers.read(rows.start, ends)?;
    check_pointers(ends, rows.start, values.min(index.columns.length()))?;
    let span = ends[0] as usize..ends[rows.len()] as usize;
    window.pointers.iter_mut().for_each(|pointer| *pointer -= span.start as u32);
    window.columns.resize(span.len(), 0);
    index.columns.read(span.start, bytemuck::cast_slice_mut(&mut window.columns))?;
    Ok(span)
}

fn read_widened<T: Element>(
    workers: &WorkerPool,
    from: &dyn HostArray<T>,
    range: Range<usize>,
    to: &mut Vec<f64>,
) -> Result<()> {
    let read = |to: &mut [T]| {
        if range.len() < SHARED_VALUES {
            return from.read(range.start, to);
        }
        let line = Strided::row_major(range.start, 1, range.len(), range.len());
        gather(workers, Operand::new("rows", from, line)?, &Packing::Padded(0), to)
    };
    to.resize(range.len(), 0.0);
    if T::PRECISION == Precision::Double {
        return read(bytemuck::cast_slice_mut(to));
    }
    let mut narrow = vec![T::ZERO; range.len()];
    read(&mut narrow)?;
    let parts: Vec<_> = to.chunks_mut(CACHED_VALUES).map(Mutex::new).collect();
    workers.map(range.len() / SHARED_VALUES * 4, parts.len(), |index| {
        let from = &narrow[index * CACHED_VALUES..];
        parts[index].lock().iter_mut().zip(from).for_each(|(to, value)| *to = value.to_f64());
    });
    Ok(())
}
