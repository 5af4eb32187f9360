//! Decides where a partition's chunks go, and puts them there.

use firesteel_core::device::Platform;
use firesteel_core::passes::{Gradient, Gram, Margins, Request, Shape};
use firesteel_core::preload::{Preloading, Upcoming};
use firesteel_core::rows::{ChunkLayout, Kind, Numbers};
use firesteel_core::{Error, Result};
use firesteel_cpu::HostBlock;

use super::load::Load;
use super::{DeviceChoice, Labels, RowOptions};
use crate::Context;
use crate::dataset::{Partition, Run, StoredChunk};
use crate::memory::{Allocation, Location, MemoryOf};
use crate::pool::Reservation;

/// A GPU takes this many chunks in a row, so rows of up to about 16 MiB stay on one GPU.
const STRIPE: usize = 8;
/// Rows of weight 0 that can be supplied again are kept only while no more than one part in this
/// many of the host limit is in use. No fit reads them, so they must not crowd out other rows.
const WEIGHTLESS_SHARE: usize = 8;
/// The first bytes of a partition's lists of numbers are bookkeeping, which no limit counts.
const UNCOUNTED_NUMBERS: usize = 16 << 10;

/// A partition that is being filled.
pub(super) struct Store<P: Platform> {
    options: RowOptions,
    weighted: Group<P>,
    /// `None` once the rows of weight 0 have been let go.
    weightless: Option<Group<P>>,
    /// What the lists of numbers take.
    number_bytes: usize,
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
    /// The memory in which rows of weight 0 wait to fill a chunk.
    pending: Option<Reservation>,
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
        Self { chunks: Default::default(), bytes: 0, is_on_gpu: false, pending: None }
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
    pub(super) fn new(options: RowOptions) -> Self {
        let (weighted, weightless) = (Group::new(), Some(Group::new()));
        Self { options, weighted, weightless, number_bytes: 0, devices: None, left_for_work: 0 }
    }

    pub(super) fn finish(self) -> Partition<P> {
        let (RowOptions { width, number, .. }, devices) = (self.options, self.devices.as_ref());
        let runs = self.weighted.into_runs(devices);
        let weightless = self.weightless.map(|group| group.into_runs(devices));
        Partition { width, number, runs, weightless, columns: Default::default() }
    }

    /// Whether rows of weight 0 are still kept.
    pub(super) fn keeps_weightless(&self) -> bool {
        self.weightless.is_some()
    }

    fn group(&mut self, has_weight: bool) -> &mut Group<P> {
        match has_weight {
            true => &mut self.weighted,
            false => self.weightless.as_mut().expect("the rows of weight 0 are kept"),
        }
    }

    /// Sets aside the memory in which rows of weight 0 wait, if they are kept.
    pub(super) fn reserve_for_weightless(
        &mut self,
        context: &Context<P>,
        bytes: usize,
    ) -> Result<()> {
        let Some(Group { pending, .. }) = &mut self.weightless else { return Ok(()) };
        if pending.as_ref().is_none_or(|held| held.size() < bytes) {
            *pending = None;
            self.group(false).pending = Some(self.reserve(context, false, bytes)?);
        }
        Ok(())
    }

    /// Lets the rows of weight 0 go, if they found no room and can be supplied again.
    pub(super) fn or_let_weightless_go(&mut self, outcome: Result<()>) -> Result<()> {
        if self.options.can_recompute && matches!(outcome, Err(Error::OutOfMemory(_))) {
            self.weightless = None;
            return Ok(());
        }
        outcome
    }

    pub(super) fn mark(&self) -> Mark {
        let mark = |group: &Group<P>| (group.chunks[Kind::Dense as usize].len(), group.bytes);
        let groups = [mark(&self.weighted), self.weightless.as_ref().map_or((0, 0), mark)];
        Mark { groups, number_bytes: self.number_bytes }
    }

    /// Frees the dense chunks that came after a mark.
    pub(super) fn truncate(&mut self, Mark { groups, number_bytes }: Mark) {
        self.number_bytes = number_bytes;
        let own = [&mut self.weighted].into_iter().chain(&mut self.weightless);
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
        may_let_go: bool,
    ) -> Result<Vec<Placed<P>>> {
        let (context, options, group) = (load.context, self.options, self.group(has_weight));
        group.bytes += layouts.iter().map(ChunkLayout::bytes).sum::<usize>();
        let stored = group.chunks[layouts[0].kind as usize].len();
        let indices = stored..stored + layouts.len();
        let most_chunks = group.chunks.iter().map(Vec::len).fold(indices.end, usize::max);
        if context.is_partition_worth_a_gpu(group.bytes) {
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
                // A collection for each partition that is let go would cost more than it could save.
                Err(Error::OutOfMemory(_)) if !may_let_go => {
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
        for (index, chunk) in kinds.into_iter().flat_map(|chunks| chunks.into_iter().enumerate()) {
            let bytes = &chunk.on_host().expect("there was no device").bytes[..chunk.bytes];
            let destination = self.destination(load.context, has_weight, index);
            let placed = [self.place(load.context, destination, bytes.len())?];
            let upload = load.begin_uploads(&placed, &[chunk.layout])?.remove(0);
            let [(_, mut allocation)] = placed;
            if let Allocation::Host(block) = &mut allocation {
                block[..bytes.len()].copy_from_slice(bytes);
            } else if let Some(mut upload) = upload {
                upload.bytes()[..bytes.len()].copy_from_slice(bytes);
                load.uploads.send(upload, bytes.len())?;
            }
            self.group(has_weight).chunks[chunk.layout.kind as usize]
                .push(StoredChunk { allocation, ..chunk });
        }
        Ok(())
    }

    /// Whether rows must give way to any that a fit reads. They then take no device memory.
    fn gives_way(&self, has_weight: bool) -> bool {
        !has_weight && self.options.can_recompute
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
        if let Some(index) = device
            && let Some(region) = context.evict_for(Location::Device(index), || {
                context.gpus.started(index)?.allocate_chunk(bytes)
            })?
        {
            return Ok((device, Allocation::Device(region)));
        }
        let allocate = || context.cpu.allocate_leaving(bytes, false, left_free);
        let block = context.evict_for(Location::Host, allocate)?;
        Ok((None, Allocation::Host(block.ok_or_else(|| self.shortage(context, bytes))?)))
    }

    fn reserve(&self, context: &Context<P>, has_weight: bool, bytes: usize) -> Result<Reservation> {
        let (is_patient, left_free) =
            (!self.gives_way(has_weight), self.left_free(context, has_weight));
        let reserve = || Ok(context.cpu.reserve_leaving(bytes, is_patient, left_free));
        context.evict_for(Location::Host, reserve)?.ok_or_else(|| self.shortage(context, bytes))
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
        let reserve = || self.reserve(context, has_weight, numbers.bytes());
        let _reservation = is_counted.then(reserve).transpose()?;
        let chunk =
            StoredChunk { layout, bytes: layout.bytes(), numbers, _reservation, allocation };
        self.group(has_weight).chunks[layout.kind as usize].push(chunk);
        Ok(())
    }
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
