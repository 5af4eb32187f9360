//! Turns sparse matrices into dense ones, CSR arrays and their own parts, and dense ones into
//! sparse.

use std::cell::Cell;
use std::ops::Range;

use bytemuck::cast_slice_mut;
use firesteel_core::csr::Csr;
use firesteel_core::device::Platform;
use firesteel_core::operation::{Operation, Reduction, SparseBlock};
use firesteel_core::{Access, Element, HostArray, Precision, Result, ranges, require, zeroed};

use super::builder::{ENTRY_BYTES, block_size, checked_width, window_size};
use super::{Block, SparseBuilder, SparseMatrix, read_block};
use crate::matrix::Call;
use crate::memory::{Claim, Tenure};
use crate::{Axis, Context, Matrix};

const READING: &str = "reading a sparse matrix";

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

    /// Reads some rows a window at a time, and gives `visit` each with the number of its first row.
    fn read_windows(
        &self,
        context: &Context<P>,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Csr) -> Result<()>,
    ) -> Result<()> {
        let (most, mut claim) = (window_size(&context.settings), Claim::new(context, Tenure::Open));
        for stretch in ranges(rows, most) {
            claim.cover(context, 8 * stretch.len(), READING)?;
            let (ends, mut first) = (self.locate(stretch.clone())?.0, 0);
            while first < stretch.len() {
                let fits = |&end: &i32| (end - ends[first]) as usize <= most;
                let last = first + ends[first + 1..].partition_point(fits).max(1);
                let entries = (ends[last] - ends[first]) as usize;
                claim.cover(context, 8 * stretch.len() + ENTRY_BYTES * entries, READING)?;
                let window = stretch.start + first..stretch.start + last;
                visit(window.start, self.read(window)?)?;
                first = last;
            }
        }
        Ok(())
    }

    /// The arrays of some rows: pointers of their own, and views of the entries.
    fn view(&self, context: &Context<P>, rows: Range<usize>) -> Result<Option<[Matrix<P>; 3]>> {
        if rows == self.rows {
            return Ok(self.arrays.clone());
        }
        let mut claim = Claim::new(context, Tenure::Open);
        claim.cover(context, 4 * rows.len(), READING)?;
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
                builder.push_block(inside.len(), None, [0; 2])?;
            } else if cols.len() == self.stored[1] {
                let longest = [block.longest[0], block.longest[1].min(inside.len())];
                builder.push_block(inside.len(), block.view(&self.context, inside)?, longest)?;
            } else {
                block.read_windows(&self.context, inside, |_, mut part| {
                    part.columns.iter_mut().for_each(|col| *col -= cols.start as i32);
                    (0..part.rows()).map(|row| part.row(row)).try_for_each(|(columns, values)| {
                        let position = |col| columns.partition_point(|&other| other < col);
                        let kept = position(0)..position(cols.len() as i32);
                        builder.push_row(&columns[kept.clone()], &values[kept])
                    })
                })?;
            }
        }
        Ok(Self { is_transposed: self.is_transposed, ..builder.finish()? })
    }

    /// Copies all the entries, by the rows of this view, into arrays of just their lengths.
    pub fn read<T: Element>(
        &self,
        pointers: &dyn HostArray<i32>,
        columns: &dyn HostArray<i32>,
        values: &dyn HostArray<T>,
    ) -> Result<()> {
        let (count, most) = (self.entries(), i32::MAX as usize);
        for (name, length, needed) in [
            ("rowPointers", pointers.length(), self.shape()[0] + 1),
            ("columnIndices", columns.length(), count),
            ("values", values.length(), count),
        ] {
            require!(length == needed, "{name} has length {length}, but needs length {needed}");
        }
        if count == 0 {
            return write(pointers, 0..pointers.length(), |_| 0);
        }
        require!(
            count.max(self.stored[0]) <= most,
            "the matrix has {count} entries in {} stored rows, too many for int indices; read it by ranges",
            self.stored[0]
        );
        if self.is_transposed {
            return self.read_transposed(pointers, columns, values);
        }
        let mut start = 0;
        self.blocks.iter().try_for_each(|block| {
            block.read_windows(&self.context, block.rows.clone(), |first, part| {
                let (rows, entries) =
                    (first..first + part.rows() + 1, start..start + part.values.len());
                write(pointers, rows, |at| start as i32 + part.pointers[at])?;
                write(columns, entries.clone(), |at| part.columns[at])?;
                start = entries.end;
                write(values, entries, |at| T::from_f64(part.values[at]))
            })
        })
    }

    /// Counts each column's entries, and then sends each entry straight to its position.
    fn read_transposed<T: Element>(
        &self,
        pointers: &dyn HostArray<i32>,
        columns: &dyn HostArray<i32>,
        values: &dyn HostArray<T>,
    ) -> Result<()> {
        let each_window = |visit: &mut dyn FnMut(usize, Csr) -> Result<()>| {
            let mut filled = self.blocks.iter().filter(|block| block.arrays.is_some());
            filled.try_for_each(|it| it.read_windows(&self.context, it.rows.clone(), &mut *visit))
        };
        let mut claim = Claim::new(&self.context, Tenure::Open);
        claim.cover(&self.context, 4 * pointers.length(), READING)?;
        let mut next = zeroed::<i32>(pointers.length())?;
        each_window(&mut |_, part| {
            part.columns.iter().for_each(|&column| next[column as usize + 1] += 1);
            Ok(())
        })?;
        (1..next.len()).for_each(|column| next[column] += next[column - 1]);
        write(pointers, 0..next.len(), |at| next[at])?;
        each_window(&mut |first, mut part| {
            // From here on, an entry's column is its position.
            for column in &mut part.columns {
                let position = &mut next[*column as usize];
                (*column, *position) = (*position, *position + 1);
            }
            columns.pin(Access::Write, &mut |all| {
                for row in 0..part.rows() {
                    part.row(row)
                        .0
                        .iter()
                        .for_each(|&at| all[at as usize].set((first + row) as i32));
                }
            })?;
            values.pin(Access::Write, &mut |all| {
                let entries = part.columns.iter().zip(&part.values);
                entries.for_each(|(&at, &value)| all[at as usize].set(T::from_f64(value)));
            })
        })
    }

    /// A new dense matrix with the same elements.
    pub fn to_dense(&self) -> Result<Matrix<P>> {
        let out =
            Matrix::blank(&self.context, self.shape(), self.precision, self.home())?.zeroed()?;
        let stored = if self.is_transposed { out.transposed() } else { out.clone() };
        for Block { rows, arrays, .. } in self.blocks.iter() {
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
            return builder.push_block(rows, None, [0; 2]).and_then(|()| builder.finish());
        }
        let most = block_size(&context.settings);
        // A count and a pointer for each row of a band.
        let mut claim = Claim::new(context, Tenure::Open);
        claim.cover(context, 12 * rows.min(most), READING)?;
        let _promise = claim.promise()?;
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
                let longest = [super::builder::longest_row(&pointers), part.shape()[0]];
                builder.push_block(
                    part.shape()[0],
                    compress(&builder, &part, pointers)?,
                    longest,
                )?;
            }
        }
        builder.finish()
    }
}

/// Sets part of an array, a short pin at a time. `value` counts from the part's start.
fn write<T>(
    array: &dyn HostArray<T>,
    part: Range<usize>,
    value: impl Fn(usize) -> T,
) -> Result<()> {
    ranges(0..part.len(), 256 << 10).try_for_each(|window| {
        array.pin(Access::Write, &mut |all: &[Cell<T>]| {
            window.clone().for_each(|at| all[part.start + at].set(value(at)));
        })
    })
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
