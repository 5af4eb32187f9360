//! Where pages and derived columns are kept, and how the host reads the chunks that they come from.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::device::Platform;
use firesteel_core::rows::{Chunk, Kind};
use firesteel_core::{Error, Result, zeroed};

use crate::dataset::positions::PositionedRun;
use crate::dataset::renumbering::Numbering;
use crate::dataset::{Partition, StoredChunk};
use crate::gpu::Region;
use crate::memory::{Claim, MemoryOf, Tenure};
use crate::spill::HostChunk;
use crate::{Context, Location};

/// A step's buffers take no more than one part in this many of the host limit, unless one must.
const BUFFERS_SHARE: usize = 4;

/// Some bytes that are kept between passes.
pub(super) enum Kept<M> {
    /// It has the entry of the context's device list.
    Device(usize, Region<M>),
    Host(Arc<HostChunk>),
}

impl<M> PositionedRun<'_, M> {
    /// Where a chunk is, if a device's own kernels can sample and bin it.
    pub(super) fn dense_on_device<'a>(
        &self,
        chunk: &'a StoredChunk<M>,
    ) -> Option<(usize, &'a Region<M>)> {
        let suits = self.has_weight && chunk.layout.kind == Kind::Dense;
        self.run.device.zip(chunk.region()).filter(|_| suits)
    }
}

impl<P: Platform> Context<P> {
    /// Returns `None` if there is no device, or it is full.
    pub(super) fn keep_on_device(
        &self,
        device: Option<usize>,
        bytes: usize,
    ) -> Result<Option<Kept<MemoryOf<P>>>> {
        let Some(device) = device else { return Ok(None) };
        let allocate = || self.gpus.started(device)?.allocate_chunk(bytes);
        Ok(self.evict_for(Location::Device(device), allocate)?.map(|it| Kept::Device(device, it)))
    }

    /// Makes sure that this many bytes could be read back from a disk. It may wait for other steps,
    /// so it comes before a step's own claim.
    pub(super) fn allow_spilling(&self, partition: &Partition<P>, bytes: usize) -> Result<()> {
        partition.area.iter().try_for_each(|area| area.allow_for(self, bytes))
    }

    /// Keeps some bytes, which start as zeros and which `fill` then writes. The caller has allowed for
    /// their spilling, and has claimed the room that they take on their way to a disk.
    pub(super) fn keep_on_host(
        &self,
        partition: &Partition<P>,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Kept<MemoryOf<P>>> {
        let area = partition.area.as_ref();
        let mut block = match self.evict_for(Location::Host, || self.cpu.allocate(bytes, false))? {
            Some(block) => block,
            None if area.is_some() => self.cpu.allocate_claimed(bytes)?,
            None => {
                let usage = self.host_usage();
                return Err(Error::OutOfMemory(format!(
                    "the rows' bins and bags need {bytes} bytes more, but {usage}"
                )));
            }
        };
        fill(&mut block[..bytes])?;
        let (may_stay, chunk) = (block.is_reserved(), HostChunk::new(block, bytes, area));
        if !may_stay {
            chunk.spill()?;
        }
        Ok(Kept::Host(chunk))
    }

    /// Replaces some kept bytes, from a position on.
    pub(super) fn overwrite(
        &self,
        kept: &Kept<MemoryOf<P>>,
        at: usize,
        bytes: &[u8],
    ) -> Result<()> {
        match kept {
            Kept::Host(chunk) => {
                chunk.rewrite(|all| all[at..][..bytes.len()].copy_from_slice(bytes))
            }
            Kept::Device(device, region) => {
                self.gpus.started(*device)?.upload_bytes(&self.cpu.workers, bytes, region, at)
            }
        }
    }

    /// Shows a chunk to `look`, wherever it is. If its columns are renumbered, `look` also gets the
    /// user's number for each.
    pub(super) fn inspect<R>(
        &self,
        (partition, run): (&Partition<P>, &PositionedRun<'_, MemoryOf<P>>),
        chunk: &StoredChunk<MemoryOf<P>>,
        look: impl FnOnce(Chunk<'_>, Option<&[u32]>) -> Result<R>,
    ) -> Result<R> {
        let mut words = zeroed::<u64>(chunk.bytes / 8)?;
        // Another fit may renumber the chunk, but only once, so a second copy would be whole.
        let numbering = loop {
            let before = partition.numbering.lock().clone();
            self.read_chunk(run.run, chunk, 0, cast_slice_mut(&mut words))?;
            if std::mem::discriminant(&before)
                == std::mem::discriminant(&*partition.numbering.lock())
            {
                break before;
            }
        };
        let declared = match &numbering {
            Numbering::Spoilt => return Err(Error::Closed("TrainingSet")),
            Numbering::Narrow(columns) if run.has_weight => Some(&columns.0[..]),
            _ => None,
        };
        look(Chunk { layout: chunk.layout, bytes: cast_slice(&words) }, declared)
    }

    /// Claims `fixed` bytes, and `each` for as many of some threads as the limit allows. It returns
    /// those threads too.
    pub(super) fn claim_buffers(
        &self,
        fixed: usize,
        each: usize,
        threads: usize,
    ) -> Result<(Claim, usize)> {
        let most = (threads * each).min(self.settings.host_memory_limit / BUFFERS_SHARE).max(each);
        let (mut claim, least) = (Claim::new(self, Tenure::Step), fixed + each);
        let need = format_args!("a pass over the rows needs {least} bytes");
        claim.grow(self, least..=fixed + most, need, &mut || Ok(()))?;
        let threads = (claim.bytes() - fixed).checked_div(each).unwrap_or(threads);
        Ok((claim, threads))
    }
}
