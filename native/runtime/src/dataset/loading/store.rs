//! Decides where a partition's chunks go, and puts them there.

use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::passes::{Gradient, Gram, Margins, Request, Shape};
use firesteel_core::preload::{Preloading, Upcoming};
use firesteel_core::rows::{ChunkLayout, Kind, Numbers};
use firesteel_core::{Error, Moments, Result};
use firesteel_cpu::HostBlock;

use super::load::Load;
use super::{DeviceChoice, Labels, RowOptions};
use crate::Context;
use crate::cpu::ReservedBlock;
use crate::dataset::moments::KeptMoments;
use crate::dataset::partition::Place;
use crate::dataset::renumbering::Numbering;
use crate::dataset::{Partition, Run, StoredChunk};
use crate::memory::{Allocation, Location, MemoryOf};
use crate::pool::Reservation;
use crate::spill::{HostChunk, SpillArea};

/// A GPU takes this many chunks in a row, so rows of up to about 16 MiB stay on one GPU.
const STRIPE: usize = 8;
/// More partitions than this share their passes' fixed costs, so each is worth a GPU sooner.
const FEW_PARTITIONS: usize = 16;
/// Rows of weight 0 that can spill stay in memory only while no more than one part in this
/// many of the host limit is in use. No fit reads them, so they must not crowd out other rows.
const WEIGHTLESS_SHARE: usize = 8;
/// The first bytes of a partition's lists of numbers are bookkeeping, which no limit counts.
const UNCOUNTED_NUMBERS: usize = 16 << 10;

/// A partition that is being filled.
pub(super) struct Store<P: Platform> {
    options: RowOptions,
    weighted: Group<P>,
    weightless: Group<P>,
    /// `None` if the rows must fit in memory.
    area: Option<Arc<SpillArea>>,
    /// What the lists of numbers take.
    number_bytes: usize,
    /// The memory in which rows of weight 0 wait to fill a chunk, unless the writer claims it.
    pending: Option<Reservation>,
    /// `None` until a group is worth a GPU.
    devices: Option<Devices>,
    /// What the partition's chunks on the host leave of the limit.
    pub(super) left_for_work: usize,
}

/// The rows that have weight, or those of weight 0. Neither decides where the others go.
struct Group<P: Platform> {
    /// The chunks of each [`Kind`], in order.
    chunks: [Vec<StoredChunk<MemoryOf<P>>>; 2],
    bytes: usize,
    is_on_gpu: bool,
}

/// The GPUs that a partition's stripes are dealt to, round and round.
#[derive(Default)]
struct Devices {
    /// The stripes in a round, or 0 if the rows stay on the CPU.
    round: usize,
    /// The entry of the context's device list for each stripe of the first round, as far as the
    /// rows have come. Other GPUs need not start.
    entries: Vec<usize>,
    preloading: Vec<Preloading>,
}

/// A chunk's memory, with the entry of the context's device list that it was meant for.
pub(super) type Placed<P> = (Option<usize>, Allocation<MemoryOf<P>>);

/// How far a store's dense rows had come.
pub(super) struct Mark {
    /// The dense chunks and all the bytes of the rows that have weight, and of those of weight 0.
    groups: [(usize, usize); 2],
    number_bytes: usize,
}

/// Where one chunk should go.
#[derive(Clone, Copy)]
struct Destination {
    /// An entry of the context's device list, or `None` for the host.
    device: Option<usize>,
    /// What the chunk must leave of the host's limit, if it goes there.
    left_free: usize,
}

impl<P: Platform> Group<P> {
    fn new() -> Self {
        Self { chunks: Default::default(), bytes: 0, is_on_gpu: false }
    }

    /// A run for each kind and each stripe of a round. Their order does not depend on which GPU
    /// came first, so neither do the sums.
    fn into_runs(self, devices: Option<&Devices>) -> Vec<Run<MemoryOf<P>>> {
        let (devices, mut runs) = (devices.filter(|_| self.is_on_gpu), Vec::new());
        for chunks in self.chunks {
            let first = runs.len();
            for (index, chunk) in chunks.into_iter().enumerate() {
                let stripe = devices.map_or(0, |devices| devices.stripe_of(index));
                if first + stripe == runs.len() {
                    let device = devices.map(|devices| devices.entries[stripe]);
                    runs.push(Run { device, chunks: Vec::new() });
                }
                runs[first + stripe].chunks.push(chunk);
            }
        }
        runs
    }
}

impl Devices {
    fn choose<P: Platform>(
        context: &Context<P>,
        choice: DeviceChoice,
        rows: Upcoming<'_>,
    ) -> Result<Self> {
        let Some((first, preloading)) = context.device_to_keep(choice, rows)? else {
            return Ok(Self::default());
        };
        let round = if matches!(choice, DeviceChoice::All) { context.gpus.count()? } else { 1 };
        Ok(Self { round, entries: vec![first], preloading: vec![preloading] })
    }

    fn stripe_of(&self, chunk: usize) -> usize {
        chunk / STRIPE % self.round
    }

    /// Starts the GPUs that this many chunks need. Another stands in for one that does not start.
    fn start_for<P: Platform>(
        &mut self,
        context: &Context<P>,
        chunks: usize,
        rows: Upcoming<'_>,
    ) -> Result<()> {
        for stripe in self.entries.len()..chunks.div_ceil(STRIPE).min(self.round) {
            let (first, choice) = (self.entries[0], DeviceChoice::Turn(self.entries[0] + stripe));
            let (entry, preloading) =
                context.device_to_keep(choice, rows)?.unwrap_or((first, Preloading::default()));
            self.entries.push(entry);
            self.preloading.push(preloading);
        }
        Ok(())
    }
}

impl<P: Platform> Store<P> {
    pub(super) fn new(options: RowOptions, area: Option<Arc<SpillArea>>) -> Self {
        let (weighted, weightless) = (Group::new(), Group::new());
        Self {
            options,
            weighted,
            weightless,
            area,
            number_bytes: 0,
            pending: None,
            devices: None,
            left_for_work: 0,
        }
    }

    /// Rows that can spill are one partition of many, which keeps its features' moments.
    pub(super) fn finish(
        self,
        context: &Context<P>,
        moments: &mut Moments,
    ) -> Result<Partition<P>> {
        let (RowOptions { width, number, .. }, devices) = (self.options, self.devices.as_ref());
        let keep = || KeptMoments::take(moments, width, |parts| self.keep_cold(context, parts));
        Ok(Partition {
            width,
            numbering: Numbering::Declared.into(),
            number,
            moments: (self.can_spill() && self.weighted.bytes > 0).then(keep).transpose()?,
            runs: self.weighted.into_runs(devices),
            weightless: self.weightless.into_runs(devices),
            orders: Default::default(),
            columns: Default::default(),
            trees: Default::default(),
            area: self.area,
        })
    }

    /// Keeps bytes that are seldom read, and so give way as rows of weight 0 do.
    fn keep_cold(&self, context: &Context<P>, parts: [&[u8]; 2]) -> Result<Arc<HostChunk>> {
        let (middle, bytes) = (parts[0].len(), parts[0].len() + parts[1].len());
        let size = bytes.next_multiple_of(8).max(8);
        let free = context.cpu.allocate_leaving(size, false, self.left_free(context, false))?;
        let mut block = free.map_or_else(|| context.cpu.allocate_claimed(size), Ok)?;
        block[..middle].copy_from_slice(parts[0]);
        block[middle..bytes].copy_from_slice(parts[1]);
        self.keep_on_host(block, bytes)
    }

    /// Whether chunks that find no room go to a disk.
    pub(super) fn can_spill(&self) -> bool {
        self.area.is_some()
    }

    fn group(&mut self, has_weight: bool) -> &mut Group<P> {
        if has_weight { &mut self.weighted } else { &mut self.weightless }
    }

    /// Sets aside the memory in which rows of weight 0 wait.
    pub(super) fn reserve_for_weightless(
        &mut self,
        context: &Context<P>,
        bytes: usize,
    ) -> Result<()> {
        if !self.can_spill() && self.pending.as_ref().is_none_or(|held| held.size() < bytes) {
            self.pending = None;
            self.pending = Some(self.reserve(context, bytes)?);
        }
        Ok(())
    }

    pub(super) fn mark(&self) -> Mark {
        let mark = |group: &Group<P>| (group.chunks[Kind::Dense as usize].len(), group.bytes);
        let groups = [mark(&self.weighted), mark(&self.weightless)];
        Mark { groups, number_bytes: self.number_bytes }
    }

    /// Frees the dense chunks that came after a mark.
    pub(super) fn truncate(&mut self, Mark { groups, number_bytes }: Mark) {
        self.number_bytes = number_bytes;
        let own = [&mut self.weighted, &mut self.weightless].into_iter();
        for (group, (chunks, bytes)) in own.zip(groups) {
            group.chunks[Kind::Dense as usize].truncate(chunks);
            group.bytes = bytes;
            group.is_on_gpu &= bytes > 0;
        }
    }

    /// Allocates further chunks of one kind, and moves their group to the GPUs if they make it
    /// worth that. `labels` has some of theirs.
    pub(super) fn allocate(
        &mut self,
        load: &mut Load<'_, P>,
        has_weight: bool,
        layouts: &[ChunkLayout],
        labels: &[f64],
    ) -> Result<Vec<Placed<P>>> {
        let (context, options, group) = (load.context, self.options, self.group(has_weight));
        group.bytes += layouts.iter().map(ChunkLayout::bytes).sum::<usize>();
        let stored = group.chunks[layouts[0].kind as usize].len();
        let indices = stored..stored + layouts.len();
        let most_chunks = group.chunks.iter().map(Vec::len).fold(indices.end, usize::max);
        let together = group.bytes.saturating_mul((options.partitions / FEW_PARTITIONS).max(1));
        if context.is_partition_worth_a_gpu(together) {
            let devices = match &mut self.devices {
                Some(devices) => devices,
                none => {
                    let rows = Upcoming::Rows(layouts[0], &likely_passes(options, labels));
                    none.insert(Devices::choose(context, options.device, rows)?)
                }
            };
            devices.start_for(context, most_chunks, Upcoming::Rows(layouts[0], &[]))?;
            if devices.round > 0 && !self.group(has_weight).is_on_gpu {
                self.move_to_devices(load, has_weight)?;
            }
        }
        let allocate = |(index, layout): (usize, &ChunkLayout)| {
            let destination = self.destination(context, has_weight, index);
            let attempt = || self.place(context, destination, layout.bytes());
            match attempt() {
                Err(Error::OutOfMemory(_)) => {
                    load.uploads.finish()?;
                    let bytes = HostBlock::size_for(layout.bytes()) + self.left_for_work;
                    context.reclaim_for_rows(bytes, attempt)
                }
                outcome => outcome,
            }
        };
        indices.zip(layouts).map(allocate).collect()
    }

    fn move_to_devices(&mut self, load: &mut Load<'_, P>, has_weight: bool) -> Result<()> {
        self.group(has_weight).is_on_gpu = true;
        let kinds = std::mem::take(&mut self.group(has_weight).chunks);
        for (index, mut chunk) in kinds.into_iter().flat_map(|all| all.into_iter().enumerate()) {
            let device = self.destination(load.context, has_weight, index).device;
            if let Some(placed) = place_on_device(load.context, device, chunk.bytes)? {
                let placed = [placed];
                if let Some(mut upload) = load.begin_uploads(&placed, &[chunk.layout])?.remove(0) {
                    chunk.read(&load.context.cpu.workers, 0, &mut upload.bytes()[..chunk.bytes])?;
                    load.uploads.send(upload, chunk.bytes)?;
                }
                let [(_, allocation)] = placed;
                chunk.place = self.settle(load.context, allocation, chunk.bytes)?;
            }
            self.group(has_weight).chunks[chunk.layout.kind as usize].push(chunk);
        }
        Ok(())
    }

    /// Whether rows must give way to any that a fit reads. They then take no device memory.
    fn gives_way(&self, has_weight: bool) -> bool {
        !has_weight && self.can_spill()
    }

    fn left_free(&self, context: &Context<P>, has_weight: bool) -> usize {
        let limit = context.cpu.limit();
        if self.gives_way(has_weight) {
            limit - limit / WEIGHTLESS_SHARE
        } else {
            self.left_for_work
        }
    }

    /// Where the chunk goes that has this index among those of its group and kind.
    fn destination(&mut self, context: &Context<P>, has_weight: bool, index: usize) -> Destination {
        let is_for_gpu = self.group(has_weight).is_on_gpu && !self.gives_way(has_weight);
        let devices = self.devices.as_ref().filter(|_| is_for_gpu);
        let device = devices.map(|devices| devices.entries[devices.stripe_of(index)]);
        Destination { device, left_free: self.left_free(context, has_weight) }
    }

    /// Allocates a chunk on its device, or on the host if it has none or that is full.
    fn place(
        &self,
        context: &Context<P>,
        Destination { device, left_free }: Destination,
        bytes: usize,
    ) -> Result<Placed<P>> {
        if let Some(placed) = place_on_device(context, device, bytes)? {
            return Ok(placed);
        }
        let allocate = || context.cpu.allocate_leaving(bytes, false, left_free);
        let block = match context.evict_for(Location::Host, allocate)? {
            Some(block) => block,
            // The writer has claimed the room for a chunk on its way to a disk.
            None if self.can_spill() => context.cpu.allocate_claimed(bytes)?,
            None => return Err(self.shortage(context, bytes)),
        };
        Ok((None, Allocation::Host(block)))
    }

    /// Keeps a chunk that has been written, or spills it if the limit had no room for it.
    fn settle(
        &self,
        context: &Context<P>,
        allocation: Allocation<MemoryOf<P>>,
        bytes: usize,
    ) -> Result<Place<MemoryOf<P>>> {
        let block = match allocation {
            Allocation::Device(region) => return Ok(Place::Device(region)),
            Allocation::Host(block) => block,
        };
        self.area.iter().try_for_each(|area| area.allow_for(context, bytes))?;
        self.keep_on_host(block, bytes).map(Place::Host)
    }

    fn keep_on_host(&self, block: ReservedBlock, bytes: usize) -> Result<Arc<HostChunk>> {
        let (may_stay, chunk) =
            (block.is_reserved(), HostChunk::new(block, bytes, self.area.as_ref()));
        if !may_stay {
            chunk.spill()?;
        }
        Ok(chunk)
    }

    /// Reserves memory that cannot spill. Chunks that can spill make way for it.
    fn reserve(&self, context: &Context<P>, bytes: usize) -> Result<Reservation> {
        let left_free = if self.can_spill() { 0 } else { self.left_for_work };
        let reserve = || Ok(context.cpu.reserve_leaving(bytes, true, left_free));
        let attempt = || {
            context.evict_for(Location::Host, reserve)?.ok_or_else(|| self.shortage(context, bytes))
        };
        match attempt() {
            Err(Error::OutOfMemory(_)) if self.can_spill() => {
                context.reclaim_for_rows(bytes, attempt)
            }
            outcome => outcome,
        }
    }

    fn shortage(&self, context: &Context<P>, bytes: usize) -> Error {
        let beyond = if self.weighted.is_on_gpu { "deviceMemoryLimit and " } else { "" };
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
        has_weight: bool,
        layout: ChunkLayout,
        numbers: Numbers,
        allocation: Allocation<MemoryOf<P>>,
    ) -> Result<()> {
        self.number_bytes += numbers.bytes();
        let is_counted = numbers.bytes() > 0 && self.number_bytes > UNCOUNTED_NUMBERS;
        let reserve = || self.reserve(context, numbers.bytes());
        let _reservation = is_counted.then(reserve).transpose()?;
        let place = self.settle(context, allocation, layout.bytes())?;
        let chunk = StoredChunk { layout, bytes: layout.bytes(), numbers, _reservation, place };
        self.group(has_weight).chunks[layout.kind as usize].push(chunk);
        Ok(())
    }
}

/// Allocates a chunk on a device, or returns `None` if there is no device or it is full.
fn place_on_device<P: Platform>(
    context: &Context<P>,
    device: Option<usize>,
    bytes: usize,
) -> Result<Option<Placed<P>>> {
    let Some(index) = device else { return Ok(None) };
    let allocate = || context.gpus.started(index)?.allocate_chunk(bytes);
    let region = context.evict_for(Location::Device(index), allocate)?;
    Ok(region.map(|region| (device, Allocation::Device(region))))
}

/// A guess, for compiling ahead. Only rows that can be supplied again are read for one known fit.
fn likely_passes(options: RowOptions, labels: &[f64]) -> Vec<Request> {
    let (width, largest) = (options.width, labels.iter().copied().fold(0.0, f64::max));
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
        Labels::Unused => Vec::new(),
    }
}
