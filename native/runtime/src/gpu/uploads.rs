//! Carries chunks of rows to a device, while the next ones are being written.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::device::{Device, UploadBuffer};
use firesteel_core::{Result, zeroed};

use super::{Region, Started};
use crate::pool::Loan;
use crate::stats::Activity;

/// One chunk on its way to a region. The region must not be freed while this lives.
pub(crate) struct Upload<'a, D: Device> {
    started: &'a Started<D>,
    buffer: Loan<'a, D::UploadBuffer>,
    memory: Arc<D::Memory>,
    offset: usize,
    /// The memory for a chunk that is larger than the buffer.
    oversize: Vec<u64>,
    /// The bytes that are in flight, and the time that it took to start them.
    sent: (usize, Duration),
}

impl<D: Device> Upload<'_, D> {
    /// The memory to write the chunk to.
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        match self.oversize.is_empty() {
            true => self.buffer.buffer(),
            false => cast_slice_mut(&mut self.oversize),
        }
    }

    fn send(&mut self, bytes: usize) -> Result<()> {
        if self.oversize.is_empty() {
            return self.buffer.send(Arc::clone(&self.memory), self.offset..self.offset + bytes);
        }
        let (whole, step) = (std::mem::take(&mut self.oversize), self.started.upload_buffer_bytes);
        let pieces = cast_slice(&whole)[..bytes].chunks(step);
        for (piece, start) in pieces.zip((self.offset..).step_by(step)) {
            self.buffer.wait()?;
            self.buffer.buffer()[..piece.len()].copy_from_slice(piece);
            self.buffer.send(Arc::clone(&self.memory), start..start + piece.len())?;
        }
        Ok(())
    }

    fn wait(mut self) -> Result<()> {
        let (start, (bytes, took)) = (Instant::now(), self.sent);
        self.buffer.wait()?;
        self.started.meters[Activity::Upload].add(bytes, took + start.elapsed());
        Ok(())
    }
}

impl<D: Device> Drop for Upload<'_, D> {
    fn drop(&mut self) {
        if self.buffer.wait().is_err() {
            self.buffer.discard();
        }
    }
}

/// The uploads that one thread has started, the oldest first. Dropping them waits for them.
pub(crate) struct Uploads<'a, D: Device>(VecDeque<Upload<'a, D>>);

impl<'a, D: Device> Uploads<'a, D> {
    pub(crate) fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Borrows a buffer for a chunk of up to `bytes`. A caller that is still writing others gets
    /// `None` rather than wait, because two such callers could wait for each other.
    pub(crate) fn begin(
        &mut self,
        started: &'a Started<D>,
        region: &Region<D::Memory>,
        bytes: usize,
        is_writing_others: bool,
    ) -> Result<Option<Upload<'a, D>>> {
        let size = started.upload_buffer_bytes;
        let open = |_| {
            started.meters[Activity::Startup].time(size, || started.device.open_upload_buffer(size))
        };
        let buffer = loop {
            if let Some(buffer) = started.upload_buffers.take_if_free(1, open)? {
                break buffer;
            }
            match self.0.pop_front() {
                Some(oldest) => oldest.wait()?,
                None if is_writing_others => return Ok(None),
                None => break started.upload_buffers.take(1, open)?,
            }
        };
        let oversize = zeroed(if bytes > size { bytes / 8 } else { 0 })?;
        let (memory, offset) = (Arc::clone(&region.memory), region.offset);
        Ok(Some(Upload { started, buffer, memory, offset, oversize, sent: Default::default() }))
    }

    /// Starts to send the first bytes that were written.
    pub(crate) fn send(&mut self, mut upload: Upload<'a, D>, bytes: usize) -> Result<()> {
        let start = Instant::now();
        upload.send(bytes)?;
        upload.sent = (bytes, start.elapsed());
        self.0.push_back(upload);
        Ok(())
    }

    /// Waits for them all.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.0.drain(..).try_for_each(Upload::wait)
    }
}
