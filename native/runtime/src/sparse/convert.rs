//! Turns sparse matrices into dense ones, CSR arrays and their own parts, and dense ones into sparse.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use firesteel_core::csr::Csr;
use firesteel_core::device::Platform;
use firesteel_core::operation::{Operation, Reduction, SparseBlock};
use firesteel_core::{Precision, Result, ranges, require, zeroed};

use super::builder::{block_size, check_arrangeable, checked_width};
use super::{Block, SparseBuilder, SparseMatrix, read_block};
use crate::matrix::Call;
use crate::{Axis, Matrix};

impl<P: Platform> Block<P> {
    /// The pointers of some rows, from 0 up, and their entries. Rows are numbered as in the matrix.
    fn locate(&self, rows: Range<usize>) -> Result<(Vec<i32>, Range<usize>)> {
        let mut ends = zeroed::<i32>(rows.len() + 1)?;
        if let Some([pointers, ..]) = &self.arrays {
            let part = pointers.cols(rows.start - self.rows.start..rows.end - self.rows.start + 1);
            part.read_slice::<f32>(cast_slice_mut(&mut ends))?;
        }
        let entries = ends[0] as usize..ends[rows.len()] as usize;
        ends.iter_mut().for_each(|end| *end -= entries.start as i32);
        Ok((ends, entries))
    }

    fn read(&self, rows: Range<usize>) -> Result<Csr> {
        let (pointers, entries) = self.locate(rows)?;
        let mut part =
            Csr { pointers, columns: zeroed(entries.len())?, values: zeroed(entries.len())? };
        if let Some([_, columns, values]) = &self.arrays {
            columns.cols(entries.clone()).read_slice::<f32>(cast_slice_mut(&mut part.columns))?;
            values.cols(entries).read_slice(&mut part.values)?;
        }
        Ok(part)
    }

    /// The arrays of some rows: pointers of their own, and views of the entries.
    fn view(&self, rows: Range<usize>) -> Result<Option<[Matrix<P>; 3]>> {
        if rows == self.rows {
            return Ok(self.arrays.clone());
        }
        let (mut ends, entries) = self.locate(rows)?;
        let Some([_, columns, values]) = self.arrays.as_ref().filter(|_| !entries.is_empty())
        else {
            return Ok(None);
        };
        let pointers = columns.result([1, ends.len()], Precision::Single)?;
        pointers.write_slice::<f32>(cast_slice_mut(&mut ends))?;
        Ok(Some([pointers, columns.cols(entries.clone()), values.cols(entries)]))
    }
}

impl<P: Platform> SparseMatrix<P> {
    /// Some rows and columns. Whole stored rows share their entries, and parts of them are copied.
    pub(super) fn part(&self, mut window: [Range<usize>; 2]) -> Result<Self> {
        if self.is_transposed {
            window.reverse();
        }
        let [rows, cols] = window;
        let mut builder = SparseBuilder::at(&self.context, cols.len(), self.precision, self.home());
        for block in self.blocks.iter() {
            let inside = block.rows.start.max(rows.start)..block.rows.end.min(rows.end);
            if inside.is_empty() {
                continue;
            }
            if block.arrays.is_none() {
                // No memory limits the rows of such a block, so nothing may be spent on each.
                builder.push_block(inside.len(), None)?;
            } else if cols.len() == self.stored[1] {
                builder.push_block(inside.len(), block.view(inside)?)?;
            } else {
                let (part, mut shifted) = (block.read(inside)?, Vec::new());
                for (columns, values) in (0..part.rows()).map(|row| part.row(row)) {
                    let place = |col| columns.partition_point(|&other| (other as usize) < col);
                    let kept = place(cols.start)..place(cols.end);
                    shifted.clear();
                    shifted.extend(columns[kept.clone()].iter().map(|col| col - cols.start as i32));
                    builder.push_row(&shifted, &values[kept])?;
                }
            }
        }
        Ok(Self { is_transposed: self.is_transposed, ..builder.finish()? })
    }

    /// All the entries, by the rows of this view.
    pub fn to_csr(&self) -> Result<Csr> {
        let (count, most) = (self.entries(), i32::MAX as usize);
        if count == 0 {
            return Ok(Csr { pointers: zeroed(self.shape()[0] + 1)?, ..Csr::default() });
        }
        require!(
            count.max(self.stored[0]) <= most,
            "the matrix has {count} entries in {} stored rows, too many for int indices; read it by ranges",
            self.stored[0]
        );
        match (&self.blocks[..], self.is_transposed) {
            ([only], false) => only.read(only.rows.clone()),
            (_, false) => self.joined(),
            (_, true) => {
                check_arrangeable(&self.context, self.stored[0] + self.stored[1], count)?;
                let (stored, mut rows) = (self.joined()?, zeroed(count)?);
                for (row, ends) in stored.pointers.windows(2).enumerate() {
                    rows[ends[0] as usize..ends[1] as usize].fill(row as i32);
                }
                Csr::grouped(self.shape()[0], &stored.columns, &rows, &stored.values)
            }
        }
    }

    /// The stored rows of all the blocks.
    fn joined(&self) -> Result<Csr> {
        let (count, mut start) = (self.entries(), 0);
        let (pointers, columns) = (zeroed(self.stored[0] + 1)?, zeroed(count)?);
        let mut all = Csr { pointers, columns, values: zeroed(count)? };
        for block in self.blocks.iter() {
            let part = block.read(block.rows.clone())?;
            let ends = all.pointers[block.rows.start..].iter_mut().zip(&part.pointers);
            ends.for_each(|(end, own)| *end = start as i32 + own);
            all.columns[start..][..part.columns.len()].copy_from_slice(&part.columns);
            all.values[start..][..part.values.len()].copy_from_slice(&part.values);
            start += part.values.len();
        }
        Ok(all)
    }

    /// A new dense matrix with the same elements.
    pub fn to_dense(&self) -> Result<Matrix<P>> {
        let out =
            Matrix::blank(&self.context, self.shape(), self.precision, self.home())?.zeroed()?;
        let stored = if self.is_transposed { out.transposed() } else { out.clone() };
        for Block { rows, arrays } in self.blocks.iter() {
            let Some(arrays) = arrays else { continue };
            let (band, mut call) = (stored.rows(rows.clone()), Call::new());
            let (band, block) = (call.update(&band), read_block(&mut call, arrays));
            call.run(&Operation::Expand(block, band))?;
        }
        Ok(out)
    }

    /// A matrix of the elements of a dense one that are not zero.
    pub fn from_dense(dense: &Matrix<P>) -> Result<Self> {
        let version = dense.version();
        let sparse = Self::from_unchanging(dense)?;
        if dense.version() == version {
            return Ok(sparse);
        }
        // Another thread wrote between counting and compressing. No thread can write to a copy.
        drop(sparse);
        Self::from_unchanging(&dense.copy(dense.precision())?)
    }

    /// The result must not be used if the matrix changed meanwhile.
    fn from_unchanging(dense: &Matrix<P>) -> Result<Self> {
        let (context, [rows, cols]) = (dense.context(), dense.shape());
        let mut builder = SparseBuilder::at(
            context,
            checked_width(cols as i64)?,
            dense.precision(),
            dense.home(),
        );
        if cols == 0 {
            return builder.push_block(rows, None).and_then(|()| builder.finish());
        }
        let most = block_size(&context.settings);
        for band in ranges(0..rows, most).map(|band| dense.rows(band)) {
            let mut counts = zeroed::<f64>(band.shape()[0])?;
            band.reduce(Reduction::NonZeros, Axis::EachRow)?.read_slice(&mut counts)?;
            let mut first = 0;
            while first < counts.len() {
                let mut pointers = vec![0, counts[first] as i32];
                for &count in &counts[first + 1..] {
                    let end = pointers[pointers.len() - 1] as usize + count as usize;
                    if end > most {
                        break;
                    }
                    pointers.push(end as i32);
                }
                let part = band.rows(first..first + pointers.len() - 1);
                first += part.shape()[0];
                builder.push_block(part.shape()[0], compress(&builder, &part, pointers)?)?;
            }
        }
        builder.finish()
    }
}

fn compress<P: Platform>(
    builder: &SparseBuilder<P>,
    dense: &Matrix<P>,
    mut ends: Vec<i32>,
) -> Result<Option<[Matrix<P>; 3]>> {
    let entries = ends[ends.len() - 1] as usize;
    if entries == 0 {
        return Ok(None);
    }
    let pointers = builder.vector(ends.len(), Precision::Single)?;
    pointers.write_slice::<f32>(cast_slice_mut(&mut ends))?;
    let columns = builder.vector(entries, Precision::Single)?;
    let values = builder.vector(entries, dense.precision())?;
    let mut call = Call::new();
    let block = SparseBlock {
        columns: call.write(&columns),
        values: call.write(&values),
        pointers: call.read(&pointers),
    };
    let dense = call.read(dense);
    call.run(&Operation::Compress(dense, block))?;
    Ok(Some([pointers, columns, values]))
}
