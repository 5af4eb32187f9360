//! A chunk of rows on the host, which is in memory or on a disk.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use firesteel_core::{Result, zeroed};
use firesteel_cpu::{WorkerPool, copy_bytes};
use parking_lot::{Mutex, RwLock};

use super::file::Extent;
use super::{ReadBuffers, SpillArea};
use crate::cpu::ReservedBlock;

/// A thread helps to read this much of a spilled chunk.
const BYTES_PER_THREAD: usize = 256 << 10;

/// The chunk may go to a disk between any two uses, so each use holds its lock.
pub(crate) struct HostChunk {
    bytes: usize,
    medium: RwLock<Medium>,
    /// `None` if the chunk must stay in memory.
    area: Option<Arc<SpillArea>>,
}

enum Medium {
    Memory(ReservedBlock),
    Disk(Extent, Arc<ReadBuffers>),
}

impl HostChunk {
    /// The chunk is the first `bytes` of the block.
    pub(crate) fn new(
        block: ReservedBlock,
        bytes: usize,
        area: Option<&Arc<SpillArea>>,
    ) -> Arc<Self> {
        let medium = RwLock::new(Medium::Memory(block));
        let chunk = Arc::new(Self { bytes, medium, area: area.cloned() });
        if let Some(area) = area {
            area.in_memory.lock().push(Arc::downgrade(&chunk));
        }
        chunk
    }

    pub(crate) fn is_spilled(&self) -> bool {
        matches!(*self.medium.read(), Medium::Disk(..))
    }

    /// Moves the chunk to a disk, if it may go there. Returns whether that freed any memory. After
    /// a failure the chunk is as it was.
    pub(crate) fn spill(&self) -> Result<bool> {
        let mut medium = self.medium.write();
        let (Medium::Memory(block), Some(area)) = (&mut *medium, &self.area) else {
            return Ok(false);
        };
        let extent = area.write(&mut block[..self.bytes])?;
        *medium = Medium::Disk(extent, Arc::clone(&area.buffers));
        Ok(true)
    }

    /// Shows the bytes to `look`, which must not visit another chunk: it may hold the last buffer.
    pub(crate) fn visit<R>(&self, look: impl FnOnce(&[u8]) -> R) -> Result<R> {
        match &*self.medium.read() {
            Medium::Memory(block) => Ok(look(&block[..self.bytes])),
            Medium::Disk(extent, buffers) => {
                buffers.lend(self.bytes, |bytes| extent.read(0, bytes).map(|()| look(bytes)))
            }
        }
    }

    /// Does as [`visit`](Self::visit) does, with a buffer of its own, so `look` may visit one more.
    pub(crate) fn visit_apart<R>(&self, look: impl FnOnce(&[u8]) -> R) -> Result<R> {
        match &*self.medium.read() {
            Medium::Memory(block) => Ok(look(&block[..self.bytes])),
            Medium::Disk(extent, _) => {
                let mut words = zeroed::<u64>(self.bytes.div_ceil(8))?;
                let bytes = &mut cast_slice_mut(&mut words)[..self.bytes];
                extent.read(0, bytes).map(|()| look(bytes))
            }
        }
    }

    /// Copies bytes out, from a position on.
    pub(crate) fn read(&self, workers: &WorkerPool, at: usize, to: &mut [u8]) -> Result<()> {
        match &*self.medium.read() {
            Medium::Memory(block) => {
                copy_bytes(workers, &block[at..][..to.len()], to);
                Ok(())
            }
            Medium::Disk(extent, _) => {
                let parts: Vec<_> = to.chunks_mut(BYTES_PER_THREAD).map(Mutex::new).collect();
                let read = |part: usize| {
                    extent.read(at + part * BYTES_PER_THREAD, &mut parts[part].lock())
                };
                workers.map(parts.len(), parts.len(), read).into_iter().collect()
            }
        }
    }

    /// Has `change` alter the bytes in place. After a failure the chunk is good only for dropping.
    pub(crate) fn rewrite(&self, change: impl FnOnce(&mut [u8])) -> Result<()> {
        match &mut *self.medium.write() {
            Medium::Memory(block) => {
                change(&mut block[..self.bytes]);
                Ok(())
            }
            Medium::Disk(extent, buffers) => buffers.lend(self.bytes, |bytes| {
                extent.read(0, bytes)?;
                change(bytes);
                extent.overwrite(bytes)
            }),
        }
    }
}
