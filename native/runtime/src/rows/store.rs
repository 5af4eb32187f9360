//! Decides where a partition's chunks go, and puts them there.

use firesteel_core::device::Platform;
use firesteel_core::rows::{ChunkLayout, Numbers};
use firesteel_core::{Error, Result};

use super::partition::{Partition, StoredChunk};
use super::{DeviceChoice, RowOptions};
use crate::memory::{MemoryOf, Place, Site};
use crate::{Backend, Context};

/// Under `auto`, a partition this small stays on the CPU, which sums it about as soon as a GPU's
/// answer would arrive, and need not start CUDA. The size alone decides, so every run agrees.
const LARGEST_ON_CPU: usize = 4 << 20;

/// A partition that is being filled.
pub(super) struct Store<P: Platform> {
    pub(super) partition: Partition<P>,
    /// Until the side is settled.
    choice: Option<DeviceChoice>,
    bytes: usize,
}

impl<P: Platform> Store<P> {
    pub(super) fn new(RowOptions { width, number, device: choice, .. }: RowOptions) -> Self {
        let partition = Partition {
            width,
            number,
            device: None,
            shift: Vec::new(),
            chunks: Default::default(),
        };
        Self { partition, choice: Some(choice), bytes: 0 }
    }

    /// Announces further chunks, and moves the partition to a GPU if they make it worth one.
    pub(super) fn expect(&mut self, context: &Context<P>, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        let smallest = LARGEST_ON_CPU.min(context.settings.host_memory_limit / 64);
        let is_worth_it = context.settings.backend == Backend::Gpu || self.bytes > smallest;
        let Some(choice) = self.choice.take_if(|_| is_worth_it) else { return Ok(()) };
        self.partition.device = context.device_for_rows(choice)?;
        if self.partition.device.is_some() {
            for chunk in std::mem::take(&mut self.partition.chunks).into_iter().flatten() {
                let bytes = &chunk.on_host().expect("there was no device").bytes[..chunk.bytes];
                let moved = self.place(context, chunk.layout, &|to| to.copy_from_slice(bytes))?;
                self.push(chunk.layout, chunk.numbers, moved);
            }
        }
        Ok(())
    }

    /// Stores a chunk on the partition's device, or on the host if there is none or it is full.
    pub(super) fn place(
        &self,
        context: &Context<P>,
        layout: ChunkLayout,
        write: &dyn Fn(&mut [u8]),
    ) -> Result<Place<MemoryOf<P>>> {
        let bytes = layout.bytes();
        if let Some(index) = self.partition.device
            && let Some(region) = context.displace(Site::Device(index), || {
                context.gpus.started(index)?.store(bytes, write)
            })?
        {
            return Ok(Place::Device(region));
        }
        let block = context.displace(Site::Host, || context.cpu.allocate(bytes, false))?;
        let mut block = block.ok_or_else(|| {
            let beyond = if self.partition.device.is_some() { "deviceMemoryLimit and " } else { "" };
            Error::OutOfMemory(format!(
                "the rows do not fit under {beyond}hostMemoryLimit, which is {} bytes. Rows and \
                 matrices hold {} of them, and {bytes} more are needed: raise it, or store the rows as f32",
                context.settings.host_memory_limit,
                context.cpu.resident_bytes()
            ))
        })?;
        write(&mut block[..bytes]);
        Ok(Place::Host(block))
    }

    pub(super) fn push(
        &mut self,
        layout: ChunkLayout,
        numbers: Numbers,
        place: Place<MemoryOf<P>>,
    ) {
        let chunk = StoredChunk { layout, bytes: layout.bytes(), numbers, place };
        self.partition.chunks[layout.kind as usize].push(chunk);
    }
}
