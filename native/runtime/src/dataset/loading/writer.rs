//! Cuts batches into chunks, summarises them, and keeps them or streams them through a pass.

use std::cell::Cell;
use std::ops::Range;

use firesteel_core::device::Platform;
use firesteel_core::passes::{Output, Request};
use firesteel_core::rows::{ChunkLayout, Kind, Numbers, RowBuffer, Rows};
use firesteel_core::{Element, Error, Precision, Result, ranges, require};
use firesteel_cpu::HostBlock;
use firesteel_cpu::address_space::Promise;
use firesteel_cpu::rows::{SparseMoments, encode};
use firesteel_cuda::Cuda;
use firesteel_ml::Summary;

use super::Batch;
use super::batch::{Reader, Windows, buffered_bytes};
use super::buffers::{Buffers, DIGEST_BYTES, left_for_work};
use super::digest::Digest;
use super::store::Store;
use crate::dataset::Partition;
use crate::dataset::passes::Streaming;
use crate::memory::{Claim, Tenure};
use crate::{Context, Settings};

/// One huge page. A thread reads, summarises and encodes this much while it is in the cache.
const LARGEST_CHUNK: usize = 2 << 20;
/// A row's label, weight and pointer.
const ROW_BYTES: usize = 20;
/// What a row takes besides, from the first row on whose offset is not 0.
const OFFSET_BYTES: usize = 8;
/// A chunk's last pointer, and its padding.
const CHUNK_SLACK: usize = 144;
/// More threads than this only queue for memory.
const MOST_THREADS: usize = 16;
/// The weights of so many classes are not worth counting.
const FEW_CLASSES: usize = 128;
/// Labels from this one on name no class, and a summary keeps nothing for them.
const MOST_CLASSES: f64 = (1 << 20) as f64;
/// A writer's threads take no more than one part in this many of the host limit.
const THREADS_SHARE: usize = 8;

/// Which GPU takes a partition.
#[derive(Clone, Copy, Debug)]
pub enum DeviceChoice {
    /// The one with this CUDA ordinal.
    Ordinal(usize),
    /// This entry of the device list, counted round and round.
    Turn(usize),
    /// Whichever's turn it is.
    Next,
}

/// What the labels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Labels {
    /// Classes, if they are whole numbers.
    Classes,
    /// Values that no classifier will see.
    Values,
    /// The rows' own numbers, from 0, without those of weight 0. That keeps the order of dense and
    /// sparse rows which arrive apart. Otherwise rows are numbered as their chunks fill.
    Numbers,
}

/// How to take rows in.
#[derive(Clone, Copy, Debug)]
pub struct RowOptions {
    /// The features in a row.
    pub width: usize,
    /// The partition's, among those of a data set.
    pub number: usize,
    /// What the labels are.
    pub labels: Labels,
    /// That of the stored values.
    pub storage: Precision,
    /// The most threads that work on a batch.
    pub threads: usize,
    /// Where the rows go if they go to a GPU.
    pub device: DeviceChoice,
    /// Whether the caller can supply the rows again. If they do not fit, they are then summarised
    /// and let go.
    pub can_recompute: bool,
}

/// What becomes of the chunks.
enum Sink<P: Platform> {
    Keep(Store<P>),
    Discard,
    Stream(Box<Streaming>),
}

/// Takes batches of rows. Chunks do not depend on where batches end, so neither do the sums.
pub struct RowWriter<P: Platform = Cuda> {
    reader: Reader,
    /// The rows of each kind that do not fill a chunk yet.
    pending: [RowBuffer; 2],
    chunker: Chunker<P>,
    buffers: Buffers,
    /// For all but the stored chunks. Rows that can be supplied again are read in one go, so others
    /// can wait for them.
    claim: Claim,
    /// Set while a batch is partly taken in, and for good if that fails.
    is_broken: bool,
}

struct Chunker<P: Platform> {
    options: RowOptions,
    chunk_bytes: usize,
    /// What a chunk allows for each row besides its features.
    row_bytes: usize,
    summary: Summary,
    sparse_moments: SparseMoments,
    dense_storage: Option<Precision>,
    /// The rows in the chunks so far.
    chunked: usize,
    sink: Sink<P>,
}

impl<P: Platform> RowWriter<P> {
    /// Starts a partition.
    pub fn keeping(context: &Context<P>, options: RowOptions) -> Result<Self> {
        Self::new(context, options, Sink::Keep(Store::new(options)))
    }

    /// Starts a pass, on the CPU, over rows that are not kept.
    pub fn streaming(context: &Context<P>, options: RowOptions, request: Request) -> Result<Self> {
        let pass = Streaming::new(request, options, chunk_bytes(&context.settings))?;
        context.count_cpu_call();
        Self::new(context, options, Sink::Stream(Box::new(pass)))
    }

    fn new(context: &Context<P>, mut options: RowOptions, sink: Sink<P>) -> Result<Self> {
        let (width, limit) = (options.width, context.settings.host_memory_limit);
        require!(width > 0, "rows have 0 features, but need at least 1");
        let summary_bytes = 2 * width * SparseMoments::BYTES_PER_FEATURE;
        if summary_bytes > limit {
            return Err(Error::OutOfMemory(format!(
                "summarising {width} features takes {summary_bytes} bytes, but hostMemoryLimit is \
                 {limit} bytes"
            )));
        }
        options.threads = options.threads.min(context.settings.threads).clamp(1, MOST_THREADS);
        let tenure = if options.can_recompute { Tenure::Step } else { Tenure::Open };
        let mut writer = Self {
            buffers: Buffers::default(),
            claim: Claim::new(context, tenure),
            reader: Reader::new(width, options.storage),
            pending: Kind::ALL.map(|kind| RowBuffer::new(width, kind)),
            chunker: Chunker {
                options,
                chunk_bytes: chunk_bytes(&context.settings),
                row_bytes: ROW_BYTES,
                summary: Summary::new(width),
                sparse_moments: SparseMoments::default(),
                dense_storage: None,
                chunked: 0,
                sink,
            },
            is_broken: false,
        };
        let for_each = writer.chunker.pending_bytes(Kind::Dense) + DIGEST_BYTES * width;
        writer.chunker.options.threads =
            options.threads.min(limit / THREADS_SHARE / for_each).max(1);
        Ok(writer)
    }

    /// Takes a batch in. Bad input is refused before any of the batch is taken; after any other
    /// error the writer [is broken](Self::is_broken). Messages number the rows from `first_number`.
    pub fn add<T: Element>(
        &mut self,
        context: &Context<P>,
        batch: &Batch<'_, T>,
        first_number: usize,
    ) -> Result<()> {
        self.check_usable()?;
        let (options, workers) = (self.chunker.options, &context.cpu.workers);
        let most_rows = options.threads * self.chunker.dense_rows();
        // A long batch's windows end where chunks do, so that its rows need not wait in between.
        let pending = if batch.rows > most_rows { self.pending[0].labels.len() } else { 0 };
        let windows = batch.windows(options.width, pending, most_rows, self.chunker.chunk_bytes)?;
        self.expect(if batch.index.is_some() { Kind::Sparse } else { Kind::Dense }, &windows);
        self.claim_buffers(context)?;
        let touched = windows.bytes + DIGEST_BYTES * options.width;
        let (_promise, windows) = (Promise::for_work_on(self.claim.bytes(), touched)?, windows.all);
        let is_vetted = windows.len() > 1;
        for window in windows.iter().filter(|_| is_vetted) {
            self.reader.vet(workers, batch, window.clone(), first_number)?;
        }
        for window in windows {
            self.reader.read(workers, batch, window, first_number, is_vetted)?;
            self.is_broken = true;
            self.expect_classes(context)?;
            self.take_window(context)?;
        }
        self.is_broken = false;
        Ok(())
    }

    /// Notes how far the buffers will grow for a batch.
    fn expect(&mut self, kind: Kind, windows: &Windows) {
        let Self { buffers, chunker, .. } = self;
        let RowOptions { width, threads, can_recompute, .. } = chunker.options;
        buffers.window = buffers.window.max(windows.most_bytes);
        let pending = buffers.pending[kind as usize].get_or_insert(0);
        // A sparse row may be longer than a chunk.
        let longest = if kind == Kind::Sparse { windows.most_bytes } else { 0 };
        let full = chunker.pending_bytes(kind).max(longest);
        *pending = (*pending + windows.bytes).min(full).max(*pending);
        if kind == Kind::Dense {
            buffers.digests = buffers.digests.max(threads.min(1 + windows.bytes / full));
        }
        // Two that each held a part and wanted more could not take turns, so these ask for all at
        // once. Rows of the other kind may come too, unless they would be very wide.
        if can_recompute {
            let is_narrow = DIGEST_BYTES * width <= chunker.chunk_bytes;
            for kind in Kind::ALL.into_iter().filter(|&other| other == kind || is_narrow) {
                let (pending, full) =
                    (&mut buffers.pending[kind as usize], chunker.pending_bytes(kind));
                *pending = Some(full).max(*pending);
                buffers.digests = buffers.digests.max(usize::from(kind == Kind::Dense));
            }
            buffers.window = buffers.window.max(chunker.chunk_bytes);
        }
    }

    /// A failure breaks the writer.
    fn claim_buffers(&mut self, context: &Context<P>) -> Result<()> {
        let width = self.chunker.options.width;
        let bytes = match &self.chunker.sink {
            Sink::Stream(pass) => self.buffers.streaming(pass.sizes),
            _ => self.buffers.summarising(width),
        };
        let claimed =
            self.claim.cover(context, bytes, format_args!("reading rows of {width} features"));
        self.is_broken |= claimed.is_err();
        let may_let_go = self.chunker.may_let_go(context);
        if let Sink::Keep(store) = &mut self.chunker.sink {
            // A builder's own memory is free again by the time of a fit.
            let own = if self.chunker.options.can_recompute { 0 } else { bytes };
            store.left_for_work = left_for_work(context, width, may_let_go).saturating_sub(own);
        }
        claimed
    }

    /// Whether a batch failed part-way. The writer is then good only for dropping.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    fn check_usable(&self) -> Result<()> {
        if self.is_broken { Err(Error::Closed("builder")) } else { Ok(()) }
    }

    /// The summary has a weight for every class up to the window's largest.
    fn expect_classes(&mut self, context: &Context<P>) -> Result<()> {
        if self.chunker.options.labels != Labels::Classes {
            return Ok(());
        }
        let known = self.buffers.classes.max(FEW_CLASSES) as f64;
        let is_new = |label: &&f64| (known..MOST_CLASSES).contains(label) && label.fract() == 0.0;
        let labels = self.reader.window.labels.iter();
        let Some(largest) = labels.filter(is_new).map(|&label| label as usize).max() else {
            return Ok(());
        };
        self.buffers.classes = largest + 1;
        self.claim_buffers(context)?;
        self.claim.promise().map(drop)
    }

    fn take_window(&mut self, context: &Context<P>) -> Result<()> {
        let (rows, chunker) = (self.reader.window.rows(), &mut self.chunker);
        let count = rows.count();
        let mut offsets = rows.offsets.iter().zip(rows.weights);
        let first_offset = offsets.position(|(&offset, &weight)| offset != 0.0 && weight > 0.0);
        let first_offset = first_offset.filter(|_| chunker.row_bytes == ROW_BYTES);
        chunker.summary.count(rows);
        if chunker.options.labels == Labels::Classes {
            chunker.summary.count_classes(rows.labels, rows.weights);
        }
        let Some(first_offset) = first_offset else { return self.take_rows(context, 0..count) };
        // Chunks hold fewer rows from here on, so those that wait must go first.
        self.take_rows(context, 0..first_offset)?;
        self.pending.iter_mut().try_for_each(|pending| self.chunker.flush(context, pending))?;
        self.chunker.row_bytes += OFFSET_BYTES;
        self.take_rows(context, first_offset..count)
    }

    /// Takes part of the window.
    fn take_rows(&mut self, context: &Context<P>, part: Range<usize>) -> Result<()> {
        let (rows, chunker) = (self.reader.window.rows(), &mut self.chunker);
        let (pending, mut start) = (&mut self.pending[rows.kind() as usize], part.start);
        // Rows of weight 0 count for nothing, so they are not kept.
        for run in rows.weights[part].split(|&weight| weight == 0.0) {
            let run = start..start + run.len();
            start = run.end + 1;
            match rows.kind() {
                Kind::Dense => chunker.take_dense(context, rows.slice(run), pending)?,
                Kind::Sparse => {
                    run.into_iter()
                        .try_for_each(|row| chunker.take_sparse(context, rows, row, pending))?;
                }
            }
        }
        Ok(())
    }

    /// The caller holds the memory until it has finished.
    fn flush(mut self, context: &Context<P>) -> Result<(Chunker<P>, (Promise, Claim))> {
        self.check_usable()?;
        let promise = self.claim.promise()?;
        for pending in &mut self.pending {
            self.chunker.flush(context, pending)?;
        }
        Ok((self.chunker, (promise, self.claim)))
    }

    /// The summary, and the rows unless they were let go.
    pub fn finish(self, context: &Context<P>) -> Result<(Summary, Option<Partition<P>>)> {
        let (Chunker { mut summary, sparse_moments, sink, options, .. }, _memory) =
            self.flush(context)?;
        summary.moments.merge(sparse_moments.finish());
        let Sink::Keep(store) = sink else { return Ok((summary, None)) };
        Ok((summary, Some(store.finish(options))))
    }

    /// The result of a writer that was made by [`streaming`](Self::streaming).
    pub fn finish_pass(self, context: &Context<P>) -> Result<Output> {
        let (chunker, _memory) = self.flush(context)?;
        match chunker.sink {
            Sink::Stream(pass) => pass.finish(&context.cpu.workers),
            _ => Err(Error::Internal("the writer had no pass".into())),
        }
    }
}

/// Smaller under a tiny limit, so that several chunks still fit.
pub(in crate::dataset) fn chunk_bytes(settings: &Settings) -> usize {
    1 << (settings.smallest_limit() / 32).clamp(4096, LARGEST_CHUNK).ilog2()
}

impl<P: Platform> Chunker<P> {
    /// The rows in a dense chunk: round enough for a GPU's tiles to divide it.
    fn dense_rows(&self) -> usize {
        let row_bytes = self.options.width * self.options.storage.bytes() + self.row_bytes;
        let rows = ((self.chunk_bytes - CHUNK_SLACK) / row_bytes).max(1);
        rows - rows % (1 << rows.ilog2().saturating_sub(4))
    }

    /// What a whole chunk takes while it waits, in doubles.
    fn pending_bytes(&self, kind: Kind) -> usize {
        let (rows, values) = match kind {
            Kind::Dense => (self.dense_rows(), self.dense_rows() * self.options.width),
            Kind::Sparse => (0, self.chunk_bytes / (self.options.storage.bytes() + 4)),
        };
        buffered_bytes(kind, rows, values)
    }

    /// Rows that are let go are summed on the CPU, which `gpu` forbids.
    fn may_let_go(&self, context: &Context<P>) -> bool {
        self.options.can_recompute && !context.requires_gpu()
    }

    fn take_dense(
        &mut self,
        context: &Context<P>,
        rows: Rows<'_>,
        pending: &mut RowBuffer,
    ) -> Result<()> {
        let height = self.dense_rows();
        let topping = ((height - pending.labels.len()) % height).min(rows.count());
        pending.extend(rows.slice(0..topping));
        let is_full = pending.labels.len() == height;
        let whole = rows.slice(topping..rows.count() - (rows.count() - topping) % height);
        let later = ranges(0..whole.count(), height).map(|part| whole.slice(part));
        let chunks: Vec<_> = is_full.then(|| pending.rows()).into_iter().chain(later).collect();
        self.take_chunks(context, &chunks)?;
        if is_full {
            pending.clear();
        }
        pending.extend(rows.slice(topping + whole.count()..rows.count()));
        Ok(())
    }

    fn take_sparse(
        &mut self,
        context: &Context<P>,
        rows: Rows<'_>,
        row: usize,
        pending: &mut RowBuffer,
    ) -> Result<()> {
        let values = pending.values.len() + rows.span(row).len();
        let bytes = values * (self.options.storage.bytes() + 4)
            + (pending.labels.len() + 1) * self.row_bytes;
        if bytes + CHUNK_SLACK > self.chunk_bytes {
            self.flush(context, pending)?;
        }
        pending.push_sparse(rows, row);
        Ok(())
    }

    fn flush(&mut self, context: &Context<P>, pending: &mut RowBuffer) -> Result<()> {
        if !pending.labels.is_empty() {
            self.take_chunks(context, &[pending.rows()])?;
            pending.clear();
        }
        Ok(())
    }

    fn number(&mut self, rows: Rows<'_>) -> Numbers {
        self.chunked += rows.count();
        match self.options.labels {
            Labels::Numbers => Numbers::of(rows.labels),
            _ => Numbers::From(self.chunked - rows.count()),
        }
    }

    /// That of a chunk. Dense rows stay doubles if floats would blur a feature of the first chunk.
    fn storage(&mut self, rows: Rows<'_>) -> Precision {
        let wanted = self.options.storage;
        if wanted == Precision::Double || rows.kind() == Kind::Sparse {
            return wanted;
        }
        *self.dense_storage.get_or_insert_with(|| {
            if Digest::of(rows, wanted, None).is_blurred() { Precision::Double } else { wanted }
        })
    }

    /// Takes chunks of one kind, each on its own thread.
    fn take_chunks(&mut self, context: &Context<P>, chunks: &[Rows<'_>]) -> Result<()> {
        let Some(&first) = chunks.first() else { return Ok(()) };
        let (threads, storage) = (self.options.threads, self.storage(first));
        let may_let_go = self.may_let_go(context);
        let layouts: Vec<_> = chunks.iter().map(|&rows| ChunkLayout::of(rows, storage)).collect();
        let numbers: Vec<_> = chunks.iter().map(|&rows| self.number(rows)).collect();
        let store = match &mut self.sink {
            Sink::Stream(pass) => {
                let mut all = chunks.iter().zip(layouts).zip(&numbers);
                return all
                    .try_for_each(|((&rows, layout), numbers)| pass.add(rows, layout, numbers));
            }
            Sink::Keep(store) => Some(store),
            Sink::Discard => None,
        };
        let bytes = layouts.iter().map(ChunkLayout::bytes).sum();
        let store = store
            .map(|store| store.expect(context, bytes, (first, layouts[0])).map(|()| store))
            .transpose();
        let (store, mut outcome) = match store {
            Ok(store) => (store, Ok(())),
            Err(error) => (None, Err(error)),
        };

        let results = context.cpu.workers.map(threads, chunks.len(), |index| {
            let (rows, layout) = (chunks[index], layouts[index]);
            let moments = Cell::new(None);
            let write = |to: &mut [u8]| moments.set(encode(rows, layout, to));
            let placed = store.as_ref().map(|store| store.place(context, layout, &write));
            (Digest::of(rows, storage, moments.take()), placed)
        });
        let all = chunks.iter().zip(layouts).zip(numbers).zip(results);
        for (((&rows, layout), numbers), (digest, mut placed)) in all {
            // A collection for each partition that is let go would cost more than it could save.
            let retries = !may_let_go && outcome.is_ok();
            if let (Sink::Keep(store), Some(Err(Error::OutOfMemory(_))), true) =
                (&self.sink, &placed, retries)
            {
                let write = |to: &mut [u8]| _ = encode(rows, layout, to);
                let bytes = HostBlock::size_for(layout.bytes()) + store.left_for_work;
                placed =
                    Some(context.reclaim_for_rows(bytes, || store.place(context, layout, &write)));
            }
            digest.add_to((&mut self.summary, &mut self.sparse_moments), rows, storage);
            if let (Sink::Keep(store), Some(placed)) = (&mut self.sink, placed) {
                outcome = outcome
                    .and(placed)
                    .and_then(|place| store.push(context, layout, numbers, place));
            }
        }
        if may_let_go && matches!(outcome, Err(Error::OutOfMemory(_))) {
            self.sink = Sink::Discard;
            return Ok(());
        }
        outcome
    }
}
