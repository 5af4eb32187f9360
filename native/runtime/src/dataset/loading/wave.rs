//! Chunks that are read, summarised and encoded at the same time, each by one thread.

use std::ops::Range;

use firesteel_core::rows::{ChunkLayout, Kind, Numbers, RowBuffer, Rows};
use firesteel_core::{Error, Precision, Result};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::rows::{ShardedEntries, SparseMoments, encode};
use firesteel_ml::Summary;
use parking_lot::Mutex;

use super::chunker::Input;
use super::digest::Digest;
use super::features::Features;
use super::window::Window;

/// The memory in which one chunk is worked on.
#[derive(Default)]
pub(super) struct Scratch {
    rows: RowBuffer,
    entries: ShardedEntries,
}

/// What is known of a chunk once it has been written.
pub(super) struct Encoded {
    pub(super) layout: ChunkLayout,
    pub(super) numbers: Numbers,
    pub(super) summary: Summary,
}

pub(super) struct Wave<'a> {
    /// The window that has the rest of the chunks' rows, unless the pending rows are all.
    input: Option<Input<'a>>,
    chunks: Vec<Draft<'a>>,
    storage: Precision,
    pub(super) has_weight: bool,
}

/// A chunk that is yet to be written: the rows in a buffer, and then some of the window's.
struct Draft<'a> {
    buffer: &'a mut RowBuffer,
    rows: Range<usize>,
    entries: &'a mut ShardedEntries,
}

impl<'a> Wave<'a> {
    /// The first chunk starts with the pending rows.
    pub(super) fn new(
        cuts: Option<(Input<'a>, &[Range<usize>])>,
        pending: &'a mut RowBuffer,
        scratch: &'a mut Vec<Scratch>,
        storage: Precision,
        has_weight: bool,
    ) -> Self {
        let (input, cuts) = cuts.unzip();
        let (cuts, nothing) = (cuts.unwrap_or_default(), cuts.is_none().then_some(0..0));
        scratch.resize_with(scratch.len().max(cuts.len()).max(1), Scratch::default);
        let (width, kind, mut pending) = (pending.width, pending.rows().kind(), Some(pending));
        let draft = |(rows, Scratch { rows: own, entries }): (_, &'a mut Scratch)| {
            own.reset(width, kind);
            Draft { buffer: pending.take().unwrap_or(own), rows, entries }
        };
        let chunks = cuts.iter().cloned().chain(nothing).zip(scratch).map(draft).collect();
        Self { input, chunks, storage, has_weight }
    }

    /// The chunks' layouts, before the values of repeated columns are summed.
    pub(super) fn largest_layouts(&self) -> Vec<ChunkLayout> {
        let layout = |Draft { buffer, rows, .. }: &Draft<'_>| {
            let own = ChunkLayout::of(buffer.rows(), self.storage);
            let Some((window, _)) = self.input else { return own };
            let more =
                ChunkLayout::of(window.targets.rows().with_dense(rows.clone(), &[]), self.storage);
            ChunkLayout {
                rows: own.rows + more.rows,
                values: own.values + window.span(rows.clone()).len(),
                is_weighted: own.is_weighted || more.is_weighted,
                has_offsets: own.has_offsets || more.has_offsets,
                ..own
            }
        };
        self.chunks.iter().map(layout).collect()
    }

    /// The labels of some of the first rows.
    pub(super) fn first_labels(&self) -> &[f64] {
        self.input.map_or(&self.chunks[0].buffer.labels, |(window, _)| &window.targets.labels)
    }

    /// Writes some of the chunks to their targets, or only summarises them if there are no targets.
    /// The values of sparse rows go into `moments`.
    pub(super) fn encode<'t>(
        &mut self,
        team: (&WorkerPool, usize),
        which: Range<usize>,
        mut targets: impl Iterator<Item = &'t mut [u8]>,
        moments: &mut SparseMoments,
    ) -> Result<Vec<Encoded>> {
        let (form, drafts) = ((self.storage, self.has_weight), &mut self.chunks[which]);
        let has_moments = self.has_weight && drafts[0].buffer.rows().kind() == Kind::Sparse;
        let Some((window, source)) = self.input else {
            let rows = drafts[0].buffer.rows();
            if has_moments {
                moments.add(rows, self.storage);
            }
            return Ok(vec![write(rows, form, targets.next())]);
        };
        let unwritten = || Err(Error::Internal("a chunk was not written".into()));
        let tasks: Vec<_> = drafts
            .iter_mut()
            .map(|draft| Mutex::new((draft, targets.next(), unwritten())))
            .collect();
        source.share(team, tasks.len(), &|index, features| {
            let (draft, target, outcome) = &mut *tasks[index].lock();
            *outcome = draft.write((window, features), form, target.take());
            if has_moments && outcome.is_ok() {
                draft.entries.set(draft.buffer.rows(), form.0);
            }
        })?;
        let encoded = tasks.into_iter().map(|task| task.into_inner().2).collect::<Result<_>>()?;
        if has_moments {
            moments.add_sharded(team, &drafts.iter().map(|it| &*it.entries).collect::<Vec<_>>());
        }
        Ok(encoded)
    }
}

impl Draft<'_> {
    fn write(
        &mut self,
        (window, features): (&Window, &dyn Features),
        form: (Precision, bool),
        target: Option<&mut [u8]>,
    ) -> Result<Encoded> {
        let is_alone = self.buffer.labels.is_empty();
        let Some(rows) = window.borrow(features, self.rows.clone()).filter(|_| is_alone) else {
            window.append(features, self.rows.clone(), self.buffer)?;
            return Ok(write(self.buffer.rows(), form, target));
        };
        let encoded = write(rows, form, target);
        // A bad value spoils its feature's moments, so good rows need no look of their own.
        let features = &encoded.summary.moments.features;
        if features.is_empty() || features.iter().any(|moment| !moment.squares.is_finite()) {
            window.check(window.span(self.rows.clone()).start, (rows.values, &[]))?;
        }
        Ok(encoded)
    }
}

fn write(
    rows: Rows<'_>,
    (storage, has_weight): (Precision, bool),
    target: Option<&mut [u8]>,
) -> Encoded {
    let layout = ChunkLayout::of(rows, storage);
    let moments = target.and_then(|to| encode(rows, layout, &mut to[..layout.bytes()]));
    let summary = match has_weight {
        true => Digest::of(rows, storage, moments).0,
        false => Summary::of_weightless(rows),
    };
    Encoded { layout, numbers: Numbers::of(rows.numbers), summary }
}
