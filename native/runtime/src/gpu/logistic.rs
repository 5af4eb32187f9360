//! One pass of logistic regression over the rows that belong to one device.
//!
//! Chunks are summed a segment at a time. Those of a segment that stayed on the host are first
//! copied into the workspace, so the sums have the same bits wherever the chunks lie.

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::device::{
    Device, LogisticPass, LogisticTask, MOST_CHUNKS, PlacedChunk, Queue, SumsLogistic,
};
use firesteel_core::logistic_pass::Point;
use firesteel_core::rows::Kind;
use firesteel_core::{Result, ranges};
use firesteel_cpu::Crew;

use super::allocator::ALIGNMENT;
use super::copies::Copier;
use super::managed::BorrowedLane;
use crate::memory::Place;
use crate::rows::{Run, StoredChunk};

/// A feature's bound is scaled to this, which leaves a 64-bit sum room for rounding.
const FIXED_RANGE: f64 = (1u64 << 61) as f64;

/// The sums of each run, one after another.
pub(crate) fn sum_logistic<D: Device>(
    borrowed: BorrowedLane<'_, D>,
    crew: &Crew,
    point: &Point<'_>,
    runs: &[&Run<'_, D::Memory>],
) -> Result<Vec<f64>> {
    let (shape, headroom) = (point.shape, borrowed.started.headroom());
    let task = |run: &Run<'_, D::Memory>| {
        let layout = run.chunks[0].layout;
        LogisticTask { shape, kind: layout.kind, precision: layout.precision, budget: headroom / 8 }
    };
    let segments: Vec<_> = runs.iter().map(|run| segments(run.chunks, headroom / 2)).collect();
    let inputs = Inputs::new(point, runs);

    let (sums_bytes, lane) = (8 * shape.sums(), &borrowed.lane);
    let runs_at_once = (headroom / 16 / sums_bytes).clamp(1, runs.len());
    let scratch_bytes = runs.iter().map(|run| lane.logistic_scratch(&task(run))).max().unwrap_or(0);
    let visitors_bytes = segments.iter().flatten().map(|chunks| host_bytes(chunks)).max();
    let sums_at = aligned(8 * inputs.values.len());
    let scratch = aligned(sums_at + runs_at_once * sums_bytes);
    let visitors_at = aligned(scratch + scratch_bytes);

    let mut copier = Copier::new(borrowed, crew);
    copier.borrowed.reserve_bytes(visitors_at + visitors_bytes.unwrap_or(0))?;
    copier.upload(cast_slice(&inputs.values), 0)?;
    copier.order(Queue::Upload, Queue::Compute)?;

    let mut sums = Vec::with_capacity(runs.len() * shape.sums());
    for round in ranges(0..runs.len(), runs_at_once) {
        for (place, index) in round.clone().enumerate() {
            let task = task(runs[index]);
            let pass = LogisticPass {
                task,
                model: inputs.models[task.kind as usize],
                intercepts: inputs.intercepts + 8 * index * shape.sets,
                scratch,
                sums: sums_at + place * sums_bytes,
            };
            for (number, segment) in segments[index].iter().enumerate() {
                let chunks = bring(&mut copier, segment, visitors_at)?;
                copier.borrowed.lane.add_logistic(&pass, &chunks, number == 0)?;
            }
            copier.borrowed.lane.total_logistic(&pass)?;
        }
        copier.order(Queue::Compute, Queue::Download)?;
        // Only now, so that the pages are faulted in while the device works.
        sums.resize(round.end * shape.sums(), 0.0);
        copier.download(sums_at, cast_slice_mut(&mut sums[round.start * shape.sums()..]))?;
    }
    Ok(sums)
}

/// What starts the workspace: the model for each kind of row that there is, then the intercepts.
struct Inputs {
    values: Vec<f64>,
    models: [usize; 2],
    intercepts: usize,
}

impl Inputs {
    fn new<M>(point: &Point<'_>, runs: &[&Run<'_, M>]) -> Self {
        let has = |kind| runs.iter().any(|run| run.chunks[0].layout.kind == kind);
        let mut values = Vec::new();
        // First, because its pairs must be aligned.
        if has(Kind::Sparse) {
            values.resize(point.coefficients.len() + point.shape.width, 0.0);
            let features = point.coefficients.chunks_exact(point.shape.sets).zip(point.bounds);
            for (to, (from, bound)) in values.chunks_exact_mut(point.shape.sets + 1).zip(features) {
                let scale = Some(FIXED_RANGE / bound).filter(|scale| scale.is_finite());
                to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
                to[from.len()] = scale.unwrap_or(0.0);
            }
        }
        let models = [8 * values.len(), 0];
        if has(Kind::Dense) {
            values.extend(point.coefficients);
        }
        let intercepts = 8 * values.len();
        values.extend(runs.iter().flat_map(|run| &run.intercepts));
        Self { values, models, intercepts }
    }
}

fn aligned(bytes: usize) -> usize {
    bytes.next_multiple_of(ALIGNMENT)
}

fn host_bytes<M>(chunks: &[StoredChunk<M>]) -> usize {
    let on_host = chunks.iter().filter(|chunk| matches!(chunk.place, Place::Host(_)));
    on_host.map(|chunk| aligned(chunk.bytes)).sum()
}

/// Cuts chunks into the groups that one launch takes.
fn segments<M>(mut chunks: &[StoredChunk<M>], most_bytes: usize) -> Vec<&[StoredChunk<M>]> {
    let mut segments = Vec::new();
    while !chunks.is_empty() {
        let mut bytes = 0;
        let fits = |chunk: &&StoredChunk<M>| {
            bytes += aligned(chunk.bytes);
            bytes <= most_bytes
        };
        let (segment, rest) =
            chunks.split_at(chunks.iter().take(MOST_CHUNKS).take_while(fits).count().max(1));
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
            Place::Device(region) => (Some(&region.memory), region.offset),
            Place::Host(block) => {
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
