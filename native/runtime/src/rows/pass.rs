//! One pass of logistic regression over partitions, on whichever sides they are.

use firesteel_core::device::Platform;
use firesteel_core::logistic_pass::{Point, add};
use firesteel_core::rows::Kind;
use firesteel_core::{Error, Result, require};
use firesteel_cpu::Crew;
use parking_lot::Mutex;

use super::writer::chunk_bytes;
use super::{Partition, StoredChunk, cpu_pass};
use crate::memory::MemoryOf;
use crate::{Context, gpu};

/// A thread helps to recentre this many sums.
const SUMS_PER_THREAD: usize = 32 << 10;
/// The sums that a thread recentres at once, which stay in its cache.
const STRETCH: usize = 2 << 10;

/// What a pass over several partitions returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// The sums of each, one after another.
    Apart,
    /// Their total.
    Together,
}

/// A partition's chunks of one kind. There is at least one.
pub(crate) struct Run<'a, M> {
    pub(crate) chunks: &'a [StoredChunk<M>],
    /// Those for the chunks' shift.
    pub(crate) intercepts: Vec<f64>,
    shift: &'a [f64],
    partition: usize,
}

/// Sparse rows are never shifted: that would fill them.
pub(super) fn shift_of(kind: Kind, shift: &[f64]) -> &[f64] {
    if kind == Kind::Dense { shift } else { &[] }
}

impl<P: Platform> Context<P> {
    /// The sums over partitions. Adding up those that are kept apart, in order, gives the bits of
    /// the total, so it does not matter how partitions are spread over processes.
    pub fn sum_logistic(
        &self,
        partitions: &[&Partition<P>],
        point: &Point<'_>,
        threads: usize,
        grouping: Grouping,
    ) -> Result<Vec<f64>> {
        let (crew, count) = (&self.cpu.crew, point.shape.sums());
        let threads = threads.clamp(1, crew.threads());
        let runs = runs(partitions, point)?;
        let mut sides: Vec<_> = runs.iter().map(|run| partitions[run.partition].device).collect();
        sides.sort_unstable();
        sides.dedup();
        let runs_on = |side: usize| {
            let is_there = |run: &&Run<'_, _>| partitions[run.partition].device == sides[side];
            runs.iter().filter(is_there).collect::<Vec<_>>()
        };

        let sum_side = |side: usize| match sides[side] {
            Some(device) => {
                gpu::sum_logistic(self.gpus.borrow_lane(device)?, crew, point, &runs_on(side))
            }
            None => {
                self.count_cpu_call();
                let chunk_bytes = chunk_bytes(&self.settings);
                Ok(cpu_pass::sum_logistic(crew, threads, chunk_bytes, point, &runs_on(side)))
            }
        };
        let sum_sides = || crew.map(sides.len(), sides.len(), sum_side).into_iter().collect();
        let by_side: Vec<_> = if sides.iter().any(Option::is_some) {
            self.with_workspaces(sum_sides, |error| matches!(error, Error::OutOfMemory(_)))?
        } else {
            sum_sides()?
        };
        let mut by_partition = vec![Vec::new(); partitions.len()];
        for (side, sums) in by_side.iter().enumerate() {
            for (run, sums) in runs_on(side).into_iter().zip(sums.chunks(count)) {
                by_partition[run.partition].push((run.shift, sums));
            }
        }

        let group_size = if grouping == Grouping::Apart { 1 } else { partitions.len().max(1) };
        let groups: Vec<_> = by_partition.chunks(group_size).collect();
        Ok(totals(crew, threads, point, &groups))
    }
}

/// A shift, and the sums over the rows that are stored less it.
type Shifted<'a> = (&'a [f64], &'a [f64]);

/// Recentres each partition's sums, and adds those of each group. Threads share out the features.
fn totals(
    crew: &Crew,
    threads: usize,
    point: &Point<'_>,
    groups: &[&[Vec<Shifted<'_>>]],
) -> Vec<f64> {
    let (count, sets) = (point.shape.sums(), point.shape.sets);
    let features = STRETCH.div_ceil(sets);
    let mut totals = vec![0.0; groups.len() * count];
    let mut stretches = Vec::new();
    for (group, total) in groups.iter().zip(totals.chunks_mut(count)) {
        let parts = total.chunks_mut(features * sets).enumerate();
        stretches.extend(parts.map(|(index, part)| (group, index * features, Mutex::new(part))));
    }
    let work = groups.iter().map(|group| group.len() * count).sum::<usize>();
    crew.map(threads.min(work / SUMS_PER_THREAD), stretches.len(), |index| {
        let (group, first, total) = &stretches[index];
        let mut total = total.lock();
        let mut recentred = vec![0.0; total.len()];
        for partition in **group {
            recentred.fill(0.0);
            for (shift, sums) in partition {
                point.add_recentred(shift, sums, *first, &mut recentred);
            }
            add(&recentred, &mut total);
        }
    });
    totals
}

fn runs<'a, P: Platform>(
    partitions: &[&'a Partition<P>],
    point: &Point<'_>,
) -> Result<Vec<Run<'a, MemoryOf<P>>>> {
    let (mut runs, mut unshifted) = (Vec::new(), None);
    for (index, partition) in partitions.iter().enumerate() {
        let (width, expected) = (partition.width, point.shape.width);
        require!(width == expected, "rows have {width} features, not {expected}");
        for (kind, chunks) in Kind::ALL.into_iter().zip(&partition.chunks) {
            let shift = shift_of(kind, &partition.shift);
            let intercepts = match (chunks.is_empty(), kind) {
                (true, _) => continue,
                (_, Kind::Dense) => point.intercepts_for(shift),
                _ => unshifted.get_or_insert_with(|| point.intercepts_for(shift)).clone(),
            };
            runs.push(Run { chunks, intercepts, shift, partition: index });
        }
    }
    Ok(runs)
}
