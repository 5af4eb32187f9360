//! Cuts rows into chunks, summarises them, and keeps them or streams them through a pass.

use std::cell::Cell;
use std::ops::Range;

use firesteel_core::device::Platform;
use firesteel_core::rows::{ChunkLayout, Kind, Numbers, RowBuffer, Rows};
use firesteel_core::{Error, Precision, Result, ranges};
use firesteel_cpu::HostBlock;
use firesteel_cpu::rows::{SparseMoments, encode};
use firesteel_ml::Summary;

use super::RowOptions;
use super::batch::buffered_bytes;
use super::digest::Digest;
use super::store::Store;
use crate::dataset::passes::Streaming;
use crate::{Context, Settings};

/// One huge page. A thread reads, summarises and encodes this much while it is in the cache.
const LARGEST_CHUNK: usize = 2 << 20;
/// A row's label, weight and pointer.
const ROW_BYTES: usize = 20;
/// What a row takes besides, once a row that has weight has had an offset.
const OFFSET_BYTES: usize = 8;
/// A chunk's last pointer, and its padding.
const CHUNK_SLACK: usize = 144;

/// What becomes of the chunks.
pub(super) enum Sink<P: Platform> {
    Keep(Box<Store<P>>),
    Discard,
    Stream(Box<Streaming>),
}

/// Rows of one kind that do not fill a chunk yet.
pub(super) struct Pending {
    pub(super) rows: RowBuffer,
    has_weight: bool,
}

impl Pending {
    pub(super) fn new(width: usize, kind: Kind, has_weight: bool) -> Self {
        Self { rows: RowBuffer::new(width, kind), has_weight }
    }
}

pub(super) struct Chunker<P: Platform> {
    pub(super) options: RowOptions,
    pub(super) chunk_bytes: usize,
    /// Whether chunks leave room for an offset in each row.
    pub(super) allows_for_offsets: bool,
    pub(super) summary: Summary,
    pub(super) sparse_moments: SparseMoments,
    pub(super) sink: Sink<P>,
    /// The precision of the dense rows that have weight 0, and of those that have weight.
    dense_storage: [Option<Precision>; 2],
}

/// Smaller under a tiny limit, so that several chunks still fit.
pub(in crate::dataset) fn chunk_bytes(settings: &Settings) -> usize {
    1 << (settings.smallest_limit() / 32).clamp(4096, LARGEST_CHUNK).ilog2()
}

impl<P: Platform> Chunker<P> {
    pub(super) fn new(options: RowOptions, chunk_bytes: usize, sink: Sink<P>) -> Self {
        Self {
            options,
            chunk_bytes,
            allows_for_offsets: false,
            summary: Summary::new(options.width),
            sparse_moments: SparseMoments::default(),
            sink,
            dense_storage: [None; 2],
        }
    }

    /// What a chunk allows for each row besides its features.
    fn row_bytes(&self) -> usize {
        ROW_BYTES + OFFSET_BYTES * usize::from(self.allows_for_offsets)
    }

    /// The rows in a dense chunk: round enough for a GPU's tiles to divide it.
    pub(super) fn dense_rows(&self) -> usize {
        let row_bytes = self.options.width * self.options.storage.bytes() + self.row_bytes();
        let rows = ((self.chunk_bytes - CHUNK_SLACK) / row_bytes).max(1);
        rows - rows % (1 << rows.ilog2().saturating_sub(4))
    }

    /// What a whole chunk takes while it waits, in doubles.
    pub(super) fn pending_bytes(&self, kind: Kind) -> usize {
        let (rows, values) = match kind {
            Kind::Dense => (self.dense_rows(), self.dense_rows() * self.options.width),
            Kind::Sparse => (0, self.chunk_bytes / (self.options.storage.bytes() + 4)),
        };
        buffered_bytes(kind, rows, values)
    }

    /// Rows that are let go are summed on the CPU, which `gpu` forbids.
    pub(super) fn may_let_go(&self, context: &Context<P>) -> bool {
        self.options.can_recompute && !context.requires_gpu()
    }

    /// Whether rows of weight 0 are kept. If so, `pending_bytes` are set aside for them to wait in.
    pub(super) fn keeps_weightless(
        &mut self,
        context: &Context<P>,
        pending_bytes: usize,
    ) -> Result<bool> {
        let Sink::Keep(store) = &mut self.sink else { return Ok(false) };
        let reserved = store.reserve_for_weightless(context, pending_bytes);
        store.or_let_weightless_go(reserved).map(|()| store.keeps_weightless())
    }

    /// Takes some of a window's rows, which come after the pending ones.
    pub(super) fn take(
        &mut self,
        context: &Context<P>,
        rows: Rows<'_>,
        mut part: Range<usize>,
        pending: &mut Pending,
    ) -> Result<()> {
        match rows.kind() {
            Kind::Dense => self.take_dense(context, rows.slice(part), pending),
            Kind::Sparse => part.try_for_each(|row| self.take_sparse(context, rows, row, pending)),
        }
    }

    fn take_dense(
        &mut self,
        context: &Context<P>,
        rows: Rows<'_>,
        pending: &mut Pending,
    ) -> Result<()> {
        let height = self.dense_rows();
        let topping = ((height - pending.rows.labels.len()) % height).min(rows.count());
        pending.rows.extend(rows.slice(0..topping));
        let is_full = pending.rows.labels.len() == height;
        let whole = rows.slice(topping..rows.count() - (rows.count() - topping) % height);
        let later = ranges(0..whole.count(), height).map(|part| whole.slice(part));
        let chunks: Vec<_> =
            is_full.then(|| pending.rows.rows()).into_iter().chain(later).collect();
        self.take_chunks(context, &chunks, pending.has_weight)?;
        if is_full {
            pending.rows.clear();
        }
        pending.rows.extend(rows.slice(topping + whole.count()..rows.count()));
        Ok(())
    }

    fn take_sparse(
        &mut self,
        context: &Context<P>,
        rows: Rows<'_>,
        row: usize,
        pending: &mut Pending,
    ) -> Result<()> {
        let values = pending.rows.values.len() + rows.span(row).len();
        let bytes = values * (self.options.storage.bytes() + 4)
            + (pending.rows.labels.len() + 1) * self.row_bytes();
        if bytes + CHUNK_SLACK > self.chunk_bytes {
            self.flush(context, pending)?;
        }
        pending.rows.push_sparse(rows, row);
        Ok(())
    }

    pub(super) fn flush(&mut self, context: &Context<P>, pending: &mut Pending) -> Result<()> {
        if !pending.rows.labels.is_empty() {
            self.take_chunks(context, &[pending.rows.rows()], pending.has_weight)?;
            pending.rows.clear();
        }
        Ok(())
    }

    /// The precision of a chunk. Dense rows stay doubles if floats would blur a feature of their
    /// first chunk. Rows of weight 0 have no say for the others, and are no coarser than those.
    fn storage(&mut self, rows: Rows<'_>, has_weight: bool) -> Precision {
        let wanted = self.options.storage;
        if wanted == Precision::Double || rows.kind() == Kind::Sparse {
            return wanted;
        }
        let has_doubles = self.dense_storage[1] == Some(Precision::Double);
        *self.dense_storage[usize::from(has_weight)].get_or_insert_with(|| {
            let is_blurred = has_doubles || Digest::of(rows, wanted, None).is_blurred();
            if is_blurred { Precision::Double } else { wanted }
        })
    }

    /// Takes chunks of one kind, each on its own thread.
    fn take_chunks(
        &mut self,
        context: &Context<P>,
        chunks: &[Rows<'_>],
        has_weight: bool,
    ) -> Result<()> {
        let is_wanted =
            has_weight || matches!(&self.sink, Sink::Keep(store) if store.keeps_weightless());
        let Some(&first) = chunks.first().filter(|_| is_wanted) else { return Ok(()) };
        let (threads, storage) = (self.options.threads, self.storage(first, has_weight));
        let may_let_go = self.may_let_go(context) || !has_weight && self.options.can_recompute;
        let layouts: Vec<_> = chunks.iter().map(|&rows| ChunkLayout::of(rows, storage)).collect();
        let store = match &mut self.sink {
            Sink::Stream(pass) => {
                let mut all = chunks.iter().zip(layouts);
                return all.try_for_each(|(&rows, layout)| {
                    pass.add(rows, layout, &Numbers::of(rows.numbers))
                });
            }
            Sink::Keep(store) => Some(store),
            Sink::Discard => None,
        };
        let planned = store
            .map(|store| store.expect(context, has_weight, &layouts, first).map(|to| (store, to)))
            .transpose();
        let (planned, mut outcome) = match planned {
            Ok(planned) => (planned, Ok(())),
            Err(error) => (None, Err(error)),
        };

        let results = context.cpu.workers.map(threads, chunks.len(), |index| {
            let (rows, layout) = (chunks[index], layouts[index]);
            let moments = Cell::new(None);
            let write = |to: &mut [u8]| moments.set(encode(rows, layout, to));
            let placed = planned.as_ref().map(|(store, destinations)| {
                (destinations[index], store.place(context, destinations[index], layout, &write))
            });
            let digest = has_weight.then(|| Digest::of(rows, storage, moments.take()));
            (digest, Numbers::of(rows.numbers), placed)
        });
        for ((&rows, layout), (digest, numbers, placed)) in chunks.iter().zip(layouts).zip(results)
        {
            if let Some(digest) = digest {
                digest.add_to((&mut self.summary, &mut self.sparse_moments), rows, storage);
            }
            let (Sink::Keep(store), Some((destination, mut placed))) = (&mut self.sink, placed)
            else {
                continue;
            };
            // A collection for each partition that is let go would cost more than it could save.
            if matches!(placed, Err(Error::OutOfMemory(_))) && !may_let_go && outcome.is_ok() {
                let write = |to: &mut [u8]| _ = encode(rows, layout, to);
                let bytes = HostBlock::size_for(layout.bytes()) + store.left_for_work;
                placed = context
                    .reclaim_for_rows(bytes, || store.place(context, destination, layout, &write));
            }
            outcome = outcome
                .and(placed)
                .and_then(|place| store.push(context, has_weight, layout, numbers, place));
        }
        match &mut self.sink {
            Sink::Keep(store) if !has_weight => store.or_let_weightless_go(outcome),
            sink if may_let_go && matches!(outcome, Err(Error::OutOfMemory(_))) => {
                *sink = Sink::Discard;
                Ok(())
            }
            _ => outcome,
        }
    }
}
