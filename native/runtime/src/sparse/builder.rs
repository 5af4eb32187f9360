//! Checks sparse rows, and cuts them into blocks.

use std::ops::Range;
use std::sync::Arc;

use firesteel_core::csr::{Csr, check_indices, check_pointers};
use firesteel_core::device::Platform;
use firesteel_core::{Element, HostArray, Precision, Result, copy_of, require, zeroed};
use firesteel_cuda::Cuda;

use super::{Block, SparseMatrix};
use crate::matrix::{checked_size, threads_home};
use crate::memory::{Claim, Tenure};
use crate::{Context, Matrix, Settings};

/// A block is so large that the calls for it cost nothing beside its product.
const LARGEST_BLOCK: usize = 64 << 20;
/// An entry's column and value, on the host.
pub(super) const ENTRY_BYTES: usize = 12;
const BUILDING: &str = "building a sparse matrix";

/// The entries, and the rows, that are copied between the caller's arrays and a block at once.
pub(super) fn window_size(settings: &Settings) -> usize {
    (block_size(settings) / 8).min(128 << 10)
}

/// The most entries, and the most rows, in a block of more than one row. Fewer under a small limit,
/// so that several blocks still fit.
pub(super) fn block_size(settings: &Settings) -> usize {
    (settings.smallest_limit() / 8 / ENTRY_BYTES).clamp(64, LARGEST_BLOCK)
}

pub(super) fn checked_width(cols: i64) -> Result<usize> {
    let most = i32::MAX;
    require!(cols <= most.into(), "columns is {cols}, but a sparse matrix has at most {most}");
    checked_size("columns", cols)
}

/// Takes batches of sparse rows.
pub struct SparseBuilder<P: Platform = Cuda> {
    pub(super) context: Arc<Context<P>>,
    cols: usize,
    precision: Precision,
    home: usize,
    blocks: Vec<Block<P>>,
    /// The rows that do not fill a block yet.
    pending: Csr,
    /// The claim for the memory of the pending rows.
    claim: Claim,
}

impl<P: Platform> SparseBuilder<P> {
    /// Starts a matrix with no rows.
    pub fn new(context: &Arc<Context<P>>, cols: i64, precision: Precision) -> Result<Self> {
        Ok(Self::at(context, checked_width(cols)?, precision, threads_home()))
    }

    pub(super) fn at(
        context: &Arc<Context<P>>,
        cols: usize,
        precision: Precision,
        home: usize,
    ) -> Self {
        let (context, (blocks, pending)) = (Arc::clone(context), Default::default());
        let claim = Claim::new(&context, Tenure::Open);
        Self { context, cols, precision, home, blocks, pending, claim }
    }

    /// Appends CSR rows. After an error, it is as if there had been no call.
    pub fn add_rows<T: Element>(
        &mut self,
        pointers: &dyn HostArray<i32>,
        columns: &dyn HostArray<i32>,
        values: &dyn HostArray<T>,
    ) -> Result<()> {
        let mut copies = Claim::new(&self.context, Tenure::Open);
        copies.cover(&self.context, 4 * pointers.length(), BUILDING)?;
        let pointers = copy_of(pointers, 0..pointers.length())?;
        check_pointers(&pointers, columns.length(), values.length())?;
        let longest = pointers.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max();
        let window = window_size(&self.context.settings).min(values.length());
        // A window is copied, and then widened or sorted.
        let window_bytes = 2 * ENTRY_BYTES * window.max(longest.unwrap_or(0));
        copies.cover(&self.context, 4 * pointers.len() + window_bytes, BUILDING)?;
        // Earlier rows must not share a block with a batch that may yet be taken back.
        if !self.has_capacity(pointers.len() - 1, values.length()) {
            self.flush()?;
        }
        let (blocks, rows) = (self.blocks.len(), self.pending.rows());
        self.copy_rows(&pointers, columns, values).inspect_err(|_| {
            self.blocks.truncate(blocks);
            self.pending.truncate(rows);
        })
    }

    fn copy_rows<T: Element>(
        &mut self,
        mut pointers: &[i32],
        columns: &dyn HostArray<i32>,
        values: &dyn HostArray<T>,
    ) -> Result<()> {
        let window = window_size(&self.context.settings);
        while let [first, later @ ..] = pointers
            && !later.is_empty()
        {
            let rows = later.partition_point(|end| (end - first) as usize <= window).max(1);
            let entries = *first as usize..pointers[rows] as usize;
            let columns = copy_of(columns, entries.clone())?;
            check_indices("columnIndices", &columns, entries.start, self.cols)?;
            let values = widened(values, entries)?;
            for ends in pointers[..=rows].windows(2) {
                let row = (ends[0] - first) as usize..(ends[1] - first) as usize;
                self.push_row(&columns[row.clone()], &values[row])?;
            }
            pointers = &pointers[rows..];
        }
        Ok(())
    }

    fn has_capacity(&self, rows: usize, entries: usize) -> bool {
        let most = block_size(&self.context.settings);
        self.pending.rows() + rows <= most && self.pending.values.len() + entries <= most
    }

    /// Appends a row whose columns have been checked.
    pub(super) fn push_row(&mut self, columns: &[i32], values: &[f64]) -> Result<()> {
        if !self.has_capacity(1, values.len()) {
            self.flush()?;
        }
        let entries = self.pending.values.len() + values.len();
        let bytes = 4 * self.pending.pointers.len() + ENTRY_BYTES * entries;
        if bytes > self.claim.bytes() {
            self.claim.cover(&self.context, bytes + bytes / 16, BUILDING)?;
        }
        self.pending.push_row(columns, values)
    }

    /// Appends a finished block, after any pending rows. See [`Block::longest`].
    pub(super) fn push_block(
        &mut self,
        rows: usize,
        arrays: Option<[Matrix<P>; 3]>,
        longest: [usize; 2],
    ) -> Result<()> {
        self.flush()?;
        self.append(rows, arrays, longest);
        Ok(())
    }

    fn append(&mut self, rows: usize, arrays: Option<[Matrix<P>; 3]>, longest: [usize; 2]) {
        let first = self.blocks.last().map_or(0, |block| block.rows.end);
        self.blocks.push(Block { rows: first..first + rows, arrays, longest });
    }

    pub(super) fn vector(&self, length: usize, precision: Precision) -> Result<Matrix<P>> {
        Matrix::blank(&self.context, [1, length], precision, self.home)
    }

    fn flush(&mut self) -> Result<()> {
        let (rows, entries) = (self.pending.rows(), self.pending.values.len());
        let mut arrays = None;
        if entries > 0 {
            let (pointers, columns) = (
                self.vector(rows + 1, Precision::Single)?,
                self.vector(entries, Precision::Single)?,
            );
            let values = self.vector(entries, self.precision)?;
            pointers.write_slice::<f32>(bytemuck::cast_slice_mut(&mut self.pending.pointers))?;
            columns.write_slice::<f32>(bytemuck::cast_slice_mut(&mut self.pending.columns))?;
            values.write_slice(&mut self.pending.values)?;
            arrays = Some([pointers, columns, values]);
        }
        if rows > 0 {
            self.append(rows, arrays, [longest_row(&self.pending.pointers), self.longest_column()]);
            self.pending.truncate(0);
        }
        Ok(())
    }

    /// A bound on the pending entries in a column. Columns share counts, as they may be many.
    fn longest_column(&self) -> usize {
        const COUNTS: usize = 1 << 16;
        let Csr { columns, .. } = &self.pending;
        if self.precision == Precision::Double || columns.len() < COUNTS / 8 {
            return self.pending.rows().min(columns.len());
        }
        let mut counts = vec![0u32; COUNTS];
        columns.iter().for_each(|&column| counts[column as usize % COUNTS] += 1);
        self.pending.rows().min(counts.into_iter().fold(0, u32::max) as usize)
    }

    /// The matrix of the rows so far.
    pub fn finish(&mut self) -> Result<SparseMatrix<P>> {
        self.flush()?;
        self.pending = Csr::default();
        self.claim.shrink_to(0);
        let stored = [self.blocks.last().map_or(0, |block| block.rows.end), self.cols];
        let (context, blocks) =
            (Arc::clone(&self.context), std::mem::take(&mut self.blocks).into());
        Ok(SparseMatrix {
            context,
            precision: self.precision,
            stored,
            blocks,
            is_transposed: false,
        })
    }
}

impl<P: Platform> SparseMatrix<P> {
    /// A matrix of entries in any order. Entries at one position are summed.
    pub fn from_triplets<T: Element>(
        context: &Arc<Context<P>>,
        [rows, cols]: [i64; 2],
        precision: Precision,
        [in_row, in_column]: [&dyn HostArray<i32>; 2],
        values: &dyn HostArray<T>,
    ) -> Result<Self> {
        let mut builder = SparseBuilder::new(context, cols, precision)?;
        let (rows, count, most) = (checked_size("rows", rows)?, values.length(), i32::MAX as usize);
        require!(rows <= most, "rows is {rows}, but triplets make at most {most}");
        for (name, length) in
            [("rowIndices", in_row.length()), ("columnIndices", in_column.length())]
        {
            require!(length == count, "{name} has length {length}, but values has length {count}");
        }
        // Sorting by row takes two copies of the entries for a moment.
        let (grouped_bytes, mut claim) =
            (4 * rows + ENTRY_BYTES * count, Claim::new(context, Tenure::Job { for_steps: 0 }));
        let who = format_args!("arranging {count} entries in {rows} rows");
        claim.cover(context, grouped_bytes + (ENTRY_BYTES + 4) * count, who)?;
        let (in_row, in_column) = (copy_of(in_row, 0..count)?, copy_of(in_column, 0..count)?);
        check_indices("rowIndices", &in_row, 0, rows)?;
        check_indices("columnIndices", &in_column, 0, builder.cols)?;
        let values = widened(values, 0..count)?;
        let grouped = Csr::grouped(rows, &in_row, &in_column, &values)?;
        drop((in_row, in_column, values));
        claim.shrink_to(grouped_bytes);
        (0..rows).map(|row| grouped.row(row)).try_for_each(|it| builder.push_row(it.0, it.1))?;
        builder.finish()
    }
}

fn widened<T: Element>(values: &dyn HostArray<T>, part: Range<usize>) -> Result<Vec<f64>> {
    let mut wide = zeroed(part.len())?;
    if T::PRECISION == Precision::Double {
        values.read(part.start, bytemuck::cast_slice_mut(&mut wide))?;
    } else {
        wide.iter_mut().zip(copy_of(values, part)?).for_each(|(to, value)| *to = value.to_f64());
    }
    Ok(wide)
}

/// The most entries between two of these pointers.
pub(super) fn longest_row(pointers: &[i32]) -> usize {
    pointers.windows(2).map(|ends| (ends[1] - ends[0]) as usize).fold(0, usize::max)
}
