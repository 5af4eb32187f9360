//! Copies to and from the regions of resident matrices.

use std::ops::Range;
use std::sync::Arc;

use firesteel_core::device::{Device, LONGEST_INLINE_WRITE, Lane, Lines, Queue};
use firesteel_core::operation::{Map, Operation, Term, View};
use firesteel_core::{Element, Operand, Output, Precision, Result, Strided, ranges};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::matrix::{copy_in, copy_out};

use super::allocator::Region;
use super::copies::Copier;
use super::managed::Started;

/// CUDA copies no lines that are further apart.
const LONGEST_PITCH: usize = i32::MAX as usize;

/// Rows of elements in a region, with a step of 1 along them.
pub(crate) struct Stored<'a, M> {
    pub(crate) region: &'a Region<M>,
    pub(crate) at: Strided,
    pub(crate) precision: Precision,
}

/// What one slot carries.
struct Piece {
    rows: Range<usize>,
    cols: Range<usize>,
}

impl Piece {
    fn packed(&self) -> Strided {
        Strided::row_major(0, self.rows.len(), self.cols.len(), self.cols.len())
    }
}

impl<M> Stored<'_, M> {
    /// `array` is the other end. If it runs the other way, square pieces keep its lines long too.
    fn pieces(&self, slot_bytes: usize, array: Strided) -> impl Iterator<Item = (Lines, Piece)> {
        let (at, bytes) = (self.at, self.precision.bytes());
        let (most, pitch) = (slot_bytes / bytes, at.row_stride as usize * bytes);
        let is_turned = array.cols > 1 && !array.runs_along_rows();
        let width = at.cols.min(if is_turned { most / at.rows.min(most.isqrt()) } else { most });
        let height = if pitch > LONGEST_PITCH { 1 } else { most / width };
        ranges(0..at.rows, height).flat_map(move |rows| {
            ranges(0..at.cols, width).map(move |cols| {
                let offset = self.region.offset + at.index(0, rows.start, cols.start) * bytes;
                let lines = Lines { offset, width: cols.len() * bytes, count: rows.len(), pitch };
                (lines, Piece { rows: rows.clone(), cols })
            })
        })
    }
}

impl<D: Device> Started<D> {
    /// Runs copies in one direction, after the work that is queued on the region, to their end.
    pub(super) fn copy(
        &self,
        workers: &WorkerPool,
        region: &Region<D::Memory>,
        queue: Queue,
        copies: impl FnOnce(&mut Copier<'_, D>) -> Result<()>,
    ) -> Result<()> {
        let mut borrowed = self.borrow_lane()?;
        borrowed.lane.begin_on_resident(Arc::clone(&region.memory));
        self.lead(&mut borrowed.lane, queue, region)?;
        let mut copier = Copier::new(borrowed, workers);
        copies(&mut copier)?;
        copier.finish()
    }

    pub(crate) fn write_bytes(
        &self,
        workers: &WorkerPool,
        bytes: &[u8],
        to: &Region<D::Memory>,
        offset: usize,
    ) -> Result<()> {
        if bytes.len() <= LONGEST_INLINE_WRITE {
            return self.write_inline(bytes, to, offset);
        }
        self.upload_bytes(workers, bytes, to, offset)
    }

    /// Writes to memory that no compute stream uses, and waits for that.
    pub(crate) fn upload_bytes(
        &self,
        workers: &WorkerPool,
        bytes: &[u8],
        to: &Region<D::Memory>,
        offset: usize,
    ) -> Result<()> {
        self.copy(workers, to, Queue::Upload, |copier| copier.upload(bytes, to.offset + offset))
    }

    pub(crate) fn read_bytes(
        &self,
        workers: &WorkerPool,
        from: &Region<D::Memory>,
        offset: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        self.copy(workers, from, Queue::Download, |copier| {
            copier.download_all([(from.offset + offset, bytes)].into_iter())
        })
    }

    pub(crate) fn write<T: Element>(
        &self,
        workers: &WorkerPool,
        from: Operand<'_, T>,
        to: &Stored<'_, D::Memory>,
    ) -> Result<()> {
        let &Stored { region, at, precision } = to;
        let bytes = at.len() * precision.bytes();
        if bytes <= LONGEST_INLINE_WRITE && at.span().end as usize == at.offset + at.len() {
            let mut words = vec![0u64; bytes.div_ceil(8)];
            let packed = &mut bytemuck::cast_slice_mut(&mut words)[..bytes];
            copy_in(workers, from, packed, Strided { offset: 0, ..at }, precision)?;
            return self.write_inline(packed, region, at.offset * precision.bytes());
        }
        let Some(bounce_buffer) = self.bounce_buffer_for(region, bytes)? else {
            return self.upload(workers, from, to);
        };
        let packed = Strided::row_major(0, at.rows, at.cols, at.cols);
        self.upload(workers, from, &Stored { region: &bounce_buffer, at: packed, precision })?;
        let [x, out] = [(0, packed), (1, at)].map(|(buffer, at)| View { buffer, precision, at });
        let delivery = Operation::Map(Map::copy(Term::View(x), out));
        let outcome = self.queue_uncounted(&delivery, &[&bounce_buffer, region], None);
        self.bounce_buffers.put_back(bounce_buffer);
        outcome.map(drop)
    }

    fn upload<T: Element>(
        &self,
        workers: &WorkerPool,
        from: Operand<'_, T>,
        to: &Stored<'_, D::Memory>,
    ) -> Result<()> {
        let precision = to.precision;
        self.copy(workers, to.region, Queue::Upload, |copier| {
            copier.upload_pieces(to.pieces(self.slot_bytes, from.view()), |piece, slot| {
                copy_in(
                    workers,
                    from.slice(&(0..1), &piece.rows, &piece.cols),
                    slot,
                    piece.packed(),
                    precision,
                )
            })
        })
    }

    pub(crate) fn read<T: Element>(
        &self,
        workers: &WorkerPool,
        from: &Stored<'_, D::Memory>,
        to: Output<'_, T>,
    ) -> Result<()> {
        self.copy(workers, from.region, Queue::Download, |copier| {
            copier.download_pieces(from.pieces(self.slot_bytes, to.view()), |piece, slot| {
                copy_out(
                    workers,
                    slot,
                    piece.packed(),
                    from.precision,
                    to.slice(&(0..1), &piece.rows, &piece.cols),
                )
            })
        })
    }
}
