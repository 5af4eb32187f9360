//! One pass over the rows that belong to one device.
//!
//! Chunks are summed a segment at a time. Those of a segment that stayed on the host are first
//! copied into the workspace, so the sums have the same bits wherever the chunks lie.

use std::borrow::Borrow;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::device::{
    Device, MOST_CHUNKS, PlacedChunk, Queue, RowPass, RowTask, SumsRows, Work,
};
use firesteel_core::pass::{Centres, Nearest, Question, Sums, centred_features};
use firesteel_core::rows::Kind;
use firesteel_core::{Result, ranges, zeroed};
use firesteel_cpu::WorkerPool;

use super::allocator::ALIGNMENT;
use super::copies::Copier;
use super::managed::BorrowedLane;
use crate::memory::Allocation;
use crate::rows::{Run, StoredChunk, TakeNearest};

/// A thread helps to fault in the pages of this many sums.
const FAULTED_SUMS: usize = 256 << 10;

type Segment<'a, M> = &'a [StoredChunk<M>];

/// The sums of each run.
pub(crate) fn sum_rows<D: Device>(
    borrowed: BorrowedLane<'_, D>,
    workers: &WorkerPool,
    question: &Sums<'_>,
    runs: &[&Run<'_, D::Memory>],
) -> Result<Vec<Vec<f64>>> {
    let mut pass = Pass::begin(borrowed, workers, question.work(), question, runs, 1)?;
    let mut all = Vec::with_capacity(runs.len());
    for round in ranges(0..runs.len(), pass.runs_at_once) {
        for run in round.clone() {
            pass.sum(run)?;
        }
        pass.copier.order(Queue::Compute, Queue::Download)?;
        // Only now, so that the pages are faulted in while the device works.
        let count = question.work().sums();
        let made = workers.map(round.len() * count / FAULTED_SUMS, round.len(), |_| zeroed(count));
        let mut sums = made.into_iter().collect::<Result<Vec<Vec<f64>>>>()?;
        let places = pass.runs[round].iter().map(|run| run.0.sums);
        pass.copier.download_all(places.zip(sums.iter_mut().map(|sums| cast_slice_mut(sums))))?;
        all.append(&mut sums);
    }
    Ok(all)
}

/// The runs' sums, added in order on the device, so that only their total crosses to the host.
pub(crate) fn total_rows<D: Device>(
    borrowed: BorrowedLane<'_, D>,
    workers: &WorkerPool,
    question: &Sums<'_>,
    runs: &[Run<'_, D::Memory>],
) -> Result<Vec<f64>> {
    let count = question.work().sums();
    let mut pass = Pass::begin(borrowed, workers, question.work(), question, runs, 2)?;
    let total_at = pass.runs[0].0.sums;
    pass.sum(0)?;
    for run in 1..runs.len() {
        pass.runs[run].0.sums = total_at + 8 * count;
        pass.sum(run)?;
        pass.copier.borrowed.lane.add_to_earlier(&pass.runs[run].0)?;
    }
    pass.copier.order(Queue::Compute, Queue::Download)?;
    let mut total = zeroed(count)?;
    pass.copier.download_all([(total_at, cast_slice_mut(&mut total))].into_iter()).map(|()| total)
}

/// Tells what was found for each chunk, in order.
pub(crate) fn find_nearest<D: Device>(
    borrowed: BorrowedLane<'_, D>,
    workers: &WorkerPool,
    centres: &Centres<'_>,
    runs: &[Run<'_, D::Memory>],
    take: TakeNearest<'_, D::Memory>,
) -> Result<()> {
    let work = Work::Nearest(centres.clustering());
    let mut pass = Pass::begin(borrowed, workers, work, &Sums::Clusters(*centres), runs, 1)?;
    for (run, (RowPass { task, scratch, .. }, segments)) in
        pass.runs.clone().into_iter().enumerate()
    {
        for (number, segment) in segments.into_iter().enumerate() {
            pass.add(run, number)?;
            pass.copier.order(Queue::Compute, Queue::Download)?;
            let (mut distances, mut centres) =
                (zeroed(slots(segment))?, zeroed::<u32>(slots(segment))?);
            let both = [cast_slice_mut(&mut distances), cast_slice_mut(&mut centres)];
            pass.copier.download_all([scratch, scratch + 8 * task.slots].into_iter().zip(both))?;
            for (chunk, first) in segment.iter().zip((0..).step_by(slots(segment) / segment.len()))
            {
                let found =
                    |at: usize| Nearest { centre: centres[at] as usize, distance: distances[at] };
                take(chunk, &(first..first + chunk.layout.rows).map(found).collect::<Vec<_>>());
            }
        }
    }
    Ok(())
}

/// A workspace that holds the inputs, then some runs' sums, the scratch memory, and the chunks of
/// one segment that are visiting from the host.
struct Pass<'a, D: Device> {
    copier: Copier<'a, D>,
    runs: Vec<(RowPass, Vec<Segment<'a, D::Memory>>)>,
    runs_at_once: usize,
    visitors_at: usize,
}

impl<'a, D: Device> Pass<'a, D> {
    fn begin(
        borrowed: BorrowedLane<'a, D>,
        workers: &'a WorkerPool,
        work: Work,
        question: &Sums<'_>,
        runs: &[impl Borrow<Run<'a, D::Memory>>],
        fewest_at_once: usize,
    ) -> Result<Self> {
        let (headroom, mut inputs) = (borrowed.started.headroom(), Inputs::new(question));
        let mut planned = Vec::with_capacity(runs.len());
        for run in runs.iter().map(Borrow::borrow) {
            let segments =
                segments(run.chunks, headroom / 2, headroom / 8 / work.slot_bytes().max(1));
            let slots = segments.iter().map(|segment| slots(segment)).max().unwrap_or(0);
            let (kind, precision) = (run.kind(), run.chunks[0].layout.precision);
            let task = RowTask {
                work,
                kind,
                precision,
                is_weighted: run.chunks.iter().any(|chunk| chunk.layout.is_weighted),
                centred: inputs.centred,
                budget: headroom / 8,
                slots,
            };
            let model = inputs.place_model(question, kind);
            planned.push((RowPass { task, model, origin: 0, scratch: 0, sums: 0 }, segments));
        }

        let (sums_at, sums_bytes) = (aligned(8 * inputs.values.len()), 8 * work.sums());
        let runs_at_once = (headroom / 16 / sums_bytes.max(1)).max(fewest_at_once).min(runs.len());
        let scratch = aligned(sums_at + runs_at_once * sums_bytes);
        let (mut visitors_at, mut visitors_bytes) = (scratch, 0);
        for (index, (pass, segments)) in planned.iter_mut().enumerate() {
            (pass.scratch, pass.sums) = (scratch, sums_at + index % runs_at_once * sums_bytes);
            visitors_at =
                visitors_at.max(aligned(scratch + borrowed.lane.scratch_bytes(&pass.task)));
            visitors_bytes =
                segments.iter().map(|it| host_bytes(it)).fold(visitors_bytes, usize::max);
        }

        let mut copier = Copier::new(borrowed, workers);
        copier.borrowed.reserve_bytes((visitors_at + visitors_bytes).max(ALIGNMENT))?;
        copier.upload(cast_slice(&inputs.values), 0)?;
        copier.order(Queue::Upload, Queue::Compute)?;
        Ok(Self { copier, runs: planned, runs_at_once, visitors_at })
    }

    fn sum(&mut self, run: usize) -> Result<()> {
        (0..self.runs[run].1.len()).try_for_each(|segment| self.add(run, segment))?;
        self.copier.borrowed.lane.total_rows(&self.runs[run].0)
    }

    fn add(&mut self, run: usize, segment: usize) -> Result<()> {
        let (pass, segments) = &self.runs[run];
        let chunks = bring(&mut self.copier, segments[segment], self.visitors_at)?;
        self.copier.borrowed.lane.add_rows(pass, &chunks, segment == 0)
    }
}

/// The origin and its features, and then the model for each kind of row that there is.
struct Inputs {
    values: Vec<f64>,
    centred: usize,
    models: [Option<usize>; 2],
}

impl Inputs {
    fn new(question: &Sums<'_>) -> Self {
        let origin = Question::Sums(*question).origin();
        let features = centred_features(origin).map(f64::from);
        let values: Vec<_> = origin.iter().copied().chain(features).collect();
        Self { centred: values.len() - origin.len(), values, models: [None; 2] }
    }

    /// Where a model is. Pairs of its numbers are aligned.
    fn place_model(&mut self, question: &Sums<'_>, kind: Kind) -> usize {
        *self.models[kind as usize].get_or_insert_with(|| {
            let start = self.values.len().next_multiple_of(2);
            self.values.resize(start, 0.0);
            self.values.append(&mut question.model_for(kind));
            8 * start
        })
    }
}

/// See [`RowTask::slots`].
fn slots<M>(segment: Segment<'_, M>) -> usize {
    segment.len() * segment.iter().map(|chunk| chunk.layout.rows).max().unwrap_or(0)
}

fn aligned(bytes: usize) -> usize {
    bytes.next_multiple_of(ALIGNMENT)
}

fn host_bytes<M>(chunks: &[StoredChunk<M>]) -> usize {
    let on_host = chunks.iter().filter(|chunk| matches!(chunk.place, Allocation::Host(_)));
    on_host.map(|chunk| aligned(chunk.bytes)).sum()
}

/// Cuts chunks into the groups that one launch takes.
fn segments<M>(
    mut chunks: &[StoredChunk<M>],
    most_bytes: usize,
    most_slots: usize,
) -> Vec<Segment<'_, M>> {
    let mut segments = Vec::new();
    while !chunks.is_empty() {
        let (mut bytes, mut longest) = (0, 0);
        let fits = |(earlier, chunk): &(usize, &StoredChunk<M>)| {
            (bytes, longest) = (bytes + aligned(chunk.bytes), longest.max(chunk.layout.rows));
            bytes <= most_bytes && (earlier + 1) * longest <= most_slots
        };
        let count = chunks.iter().take(MOST_CHUNKS).enumerate().take_while(fits).count();
        let (segment, rest) = chunks.split_at(count.max(1));
        segments.push(segment);
        chunks = rest;
    }
    segments
}

/// Says where each chunk of a segment is on the device, after queueing copies of those that are not.
fn bring<'a, D: Device>(
    copier: &mut Copier<'_, D>,
    segment: &'a [StoredChunk<D::Memory>],
    mut free: usize,
) -> Result<Vec<PlacedChunk<'a, D::Memory>>> {
    let has_visitors = host_bytes(segment) > 0;
    if has_visitors {
        copier.order(Queue::Compute, Queue::Upload)?;
    }
    let mut placed = Vec::with_capacity(segment.len());
    for chunk in segment {
        let (memory, offset) = match &chunk.place {
            Allocation::Device(region) => (Some(&region.memory), region.offset),
            Allocation::Host(block) => {
                copier.upload(&block[..chunk.bytes], free)?;
                free += aligned(chunk.bytes);
                (None, free - aligned(chunk.bytes))
            }
        };
        placed.push(PlacedChunk { layout: chunk.layout, memory, offset });
    }
    if has_visitors {
        copier.order(Queue::Upload, Queue::Compute)?;
    }
    Ok(placed)
}
