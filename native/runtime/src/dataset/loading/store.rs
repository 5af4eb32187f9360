//! Decides where a partition's chunks go, and puts them there.

use firesteel_core::device::Platform;
use firesteel_core::passes::{Gradient, Gram, Margins, Request, Shape};
use firesteel_core::preload::{Preloading, Upcoming};
use firesteel_core::rows::{ChunkLayout, Numbers, Rows};
use firesteel_core::{Error, Result};

use super::{Labels, RowOptions};
use crate::Context;
use crate::dataset::{Partition, Run, StoredChunk};
use crate::memory::{Allocation, Location, MemoryOf};

/// A partition that is being filled.
pub(super) struct Store<P: Platform> {
    /// An entry of the context's device list, or `None` for the CPU.
    device: Option<usize>,
    /// The chunks of each [`Kind`](firesteel_core::rows::Kind).
    chunks: [Vec<StoredChunk<MemoryOf<P>>>; 2],
    /// Until the side is settled.
    options: Option<RowOptions>,
    bytes: usize,
    /// What its chunks on the host leave of the limit.
    pub(super) left_for_work: usize,
    preloading: Preloading,
}

impl<P: Platform> Store<P> {
    pub(super) fn new(options: RowOptions) -> Self {
        Self {
            device: None,
            chunks: Default::default(),
            options: Some(options),
            bytes: 0,
            left_for_work: 0,
            preloading: Preloading::default(),
        }
    }

    pub(super) fn finish(self, RowOptions { width, number, .. }: RowOptions) -> Partition<P> {
        let kinds = self.chunks.into_iter().filter(|chunks| !chunks.is_empty());
        let runs = kinds.map(|chunks| Run { device: self.device, chunks }).collect();
        Partition { width, number, runs, columns: Default::default() }
    }

    /// Announces further chunks, and moves the partition to a GPU if they make it worth one.
    pub(super) fn expect(
        &mut self,
        context: &Context<P>,
        bytes: usize,
        (first, layout): (Rows<'_>, ChunkLayout),
    ) -> Result<()> {
        self.bytes += bytes;
        let is_worth_it = context.is_partition_worth_a_gpu(self.bytes);
        let Some(options) = self.options.take_if(|_| is_worth_it) else { return Ok(()) };
        let passes = likely_passes(options, first);
        let rows = Upcoming::Rows(layout, &passes);
        if let Some((device, preloading)) = context.device_to_keep(options.device, rows)? {
            (self.device, self.preloading) = (Some(device), preloading);
            for chunk in std::mem::take(&mut self.chunks).into_iter().flatten() {
                let bytes = &chunk.on_host().expect("there was no device").bytes[..chunk.bytes];
                let moved = self.place(context, chunk.layout, &|to| to.copy_from_slice(bytes))?;
                self.chunks[chunk.layout.kind as usize]
                    .push(StoredChunk { allocation: moved, ..chunk });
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
    ) -> Result<Allocation<MemoryOf<P>>> {
        let bytes = layout.bytes();
        if let Some(index) = self.device
            && let Some(region) = context.evict_for(Location::Device(index), || {
                context.gpus.started(index)?.store(bytes, write)
            })?
        {
            return Ok(Allocation::Device(region));
        }
        let allocate = || context.cpu.allocate_leaving(bytes, false, self.left_for_work);
        let block = context.evict_for(Location::Host, allocate)?;
        let mut block = block.ok_or_else(|| self.shortage(context, bytes))?;
        write(&mut block[..bytes]);
        Ok(Allocation::Host(block))
    }

    fn shortage(&self, context: &Context<P>, bytes: usize) -> Error {
        let beyond = if self.device.is_some() { "deviceMemoryLimit and " } else { "" };
        Error::OutOfMemory(format!(
            "the rows do not fit under {beyond}hostMemoryLimit, which is {} bytes. Rows, builders \
             and matrices hold {} of them, running work {}, and {bytes} more are needed: raise it, \
             or store the rows as f32",
            context.settings.host_memory_limit,
            context.cpu.resident_bytes(),
            context.cpu.turns.held()
        ))
    }

    pub(super) fn push(
        &mut self,
        context: &Context<P>,
        layout: ChunkLayout,
        numbers: Numbers,
        place: Allocation<MemoryOf<P>>,
    ) -> Result<()> {
        let mut _reservation = None;
        if let Numbers::Listed(all) = &numbers {
            let bytes = size_of_val(&all[..]);
            let reserved = context.cpu.reserve_leaving(bytes, true, self.left_for_work);
            _reservation = Some(reserved.ok_or_else(|| self.shortage(context, bytes))?);
        }
        let chunk =
            StoredChunk { layout, bytes: layout.bytes(), numbers, _reservation, allocation: place };
        self.chunks[layout.kind as usize].push(chunk);
        Ok(())
    }
}

/// A guess, for compiling ahead. Only rows that can be supplied again are read for one known fit.
fn likely_passes(options: RowOptions, rows: Rows<'_>) -> Vec<Request> {
    let (width, largest) = (options.width, rows.labels.iter().copied().fold(0.0, f64::max));
    let sets = if largest > 1.0 { usize::from(largest as u16) + 1 } else { 1 };
    let model = Margins { shape: Shape { width, sets }, ..Margins::default() };
    let (gradient, gram) =
        (Gradient { model, ..Gradient::default() }, Gram { width, ..Gram::default() });
    match options.labels {
        _ if !options.can_recompute => Vec::new(),
        Labels::Classes => {
            vec![gradient.into(), gram.into()]
        }
        Labels::Values => vec![gram.into()],
        Labels::Numbers => Vec::new(),
    }
}
