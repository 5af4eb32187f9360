//! One pass over partitions, on whichever sides they are.

use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::pass::{List, Nearest, Question, Sums, add};
use firesteel_core::rows::Kind;
use firesteel_core::{Error, Result, require, zeroed};
use firesteel_cpu::Crew;
use parking_lot::Mutex;

use super::cpu_pass::CpuPass;
use super::listing::Listing;
use super::{Partition, StoredChunk};
use crate::memory::{MemoryOf, Place};
use crate::{Context, gpu};

/// A thread helps to total this many sums.
const SUMS_PER_THREAD: usize = 32 << 10;
/// The sums that a thread totals at once, which stay in its cache.
const STRETCH: usize = 2 << 10;
/// Partitions are summed at once while their sums take no more than this share of the host limit.
const WAVE_SHARE: usize = 16;

/// What a pass over several partitions returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// An answer for each.
    Apart,
    /// One for them all.
    Together,
}

/// A partition's chunks of one kind. There is at least one.
pub(crate) struct Run<'a, M> {
    pub(crate) chunks: &'a [StoredChunk<M>],
    /// The question's, for the chunks' shift. All sparse runs share theirs.
    pub(crate) input: Arc<[f64]>,
    shift: &'a [f64],
    partition: usize,
}

impl<M> Run<'_, M> {
    pub(crate) fn kind(&self) -> Kind {
        self.chunks[0].layout.kind
    }
}

/// Hears the nearest centres of a chunk's rows.
pub(crate) type TakeNearest<'a, M> = &'a mut dyn FnMut(&StoredChunk<M>, &[Nearest]);

/// Sparse rows are never shifted: that would fill them.
pub(super) fn shift_of(kind: Kind, shift: &[f64]) -> &[f64] {
    if kind == Kind::Dense { shift } else { &[] }
}

impl<P: Platform> Context<P> {
    /// Answers a question. Merging the answers that are kept apart, in order, gives the bits of the
    /// one for them all, so it does not matter how partitions are spread over processes.
    pub fn answer(
        &self,
        partitions: &[&Partition<P>],
        question: &Question<'_>,
        threads: usize,
        grouping: Grouping,
    ) -> Result<Vec<Vec<f64>>> {
        let (threads, expected) = (threads.clamp(1, self.cpu.crew.threads()), question.width());
        for Partition { width, .. } in partitions {
            require!(*width == expected, "rows have {width} features, not {expected}");
        }
        let sums = match question {
            Question::Sums(sums) => sums,
            Question::List(list) => {
                let list_one = |index: usize| self.list(partitions[index], list, threads);
                let list_all =
                    || self.cpu.crew.map(threads, partitions.len(), list_one).into_iter().collect();
                let lists: Vec<_> = self.with_room_for(partitions, list_all)?;
                return Ok(if grouping == Grouping::Apart { lists } else { vec![lists.concat()] });
            }
        };

        if let (Grouping::Together, Some(device)) = (grouping, totalling_device(partitions, sums)) {
            let (crew, runs) = (&self.cpu.crew, runs(partitions, question));
            let total = || gpu::total_rows(self.gpus.borrow_lane(device)?, crew, sums, &runs);
            return Ok(vec![self.with_room_for(partitions, total)?]);
        }
        let (count, mut totals) = (sums.work().sums(), Vec::new());
        let wave = (self.settings.host_memory_limit / WAVE_SHARE / (8 * count)).max(1);
        for partitions in partitions.chunks(wave) {
            let runs = runs(partitions, question);
            let run_sums = self.sum_runs(partitions, &runs, sums, threads)?;
            let mut by_partition = vec![Vec::new(); partitions.len()];
            for (run, sums) in runs.iter().zip(&run_sums) {
                by_partition[run.partition].push((run.shift, &sums[..]));
            }
            let group_size = if grouping == Grouping::Apart { 1 } else { partitions.len() };
            for group in by_partition.chunks(group_size) {
                if grouping == Grouping::Apart || totals.is_empty() {
                    totals.push(zeroed(count)?);
                }
                let total = totals.last_mut().expect("there is one");
                add_partitions(&self.cpu.crew, threads, sums, group, total);
            }
        }
        Ok(totals)
    }

    fn with_room_for<R>(&self, rows: &[&Partition<P>], work: impl Fn() -> Result<R>) -> Result<R> {
        if rows.iter().all(|partition| partition.device.is_none()) {
            return work();
        }
        self.with_workspaces(work, |error| matches!(error, Error::OutOfMemory(_)))
    }

    /// The sums of each run. The sides work at once.
    fn sum_runs(
        &self,
        partitions: &[&Partition<P>],
        runs: &[Run<'_, MemoryOf<P>>],
        sums: &Sums<'_>,
        threads: usize,
    ) -> Result<Vec<Vec<f64>>> {
        let (crew, side_of) = (&self.cpu.crew, |run: &Run<'_, _>| partitions[run.partition].device);
        let mut sides: Vec<_> = runs.iter().map(side_of).collect();
        sides.sort_unstable();
        sides.dedup();
        let sum_side = |side: usize| {
            let there: Vec<_> = runs.iter().filter(|run| side_of(run) == sides[side]).collect();
            let sums = match sides[side] {
                Some(device) => gpu::sum_rows(self.gpus.borrow_lane(device)?, crew, sums, &there),
                None => CpuPass::new(self, threads).sum(sums, &there),
            };
            sums.map(Vec::into_iter)
        };
        let sum_sides = || crew.map(sides.len(), sides.len(), sum_side).into_iter().collect();
        let mut by_side: Vec<_> = self.with_room_for(partitions, sum_sides)?;
        let next = |run| by_side[sides.partition_point(|&side| side < side_of(run))].next();
        Ok(runs.iter().filter_map(next).collect())
    }

    fn list(&self, partition: &Partition<P>, list: &List<'_>, threads: usize) -> Result<Vec<f64>> {
        let (crew, mut listing) = (&self.cpu.crew, Listing::new(list, partition.number)?);
        let runs = runs(&[partition], &Question::List(*list));
        let mut take = |chunk: &StoredChunk<_>, nearest: &[_]| {
            listing.take_nearest(chunk.layout.kind, &chunk.numbers, nearest);
        };
        match (list, partition.device) {
            (List::Nearest(centres) | List::Draws(centres, _), None) => {
                CpuPass::new(self, threads).find_nearest(centres, &runs, &mut take);
            }
            (List::Nearest(centres) | List::Draws(centres, _), Some(device)) => {
                gpu::find_nearest(self.gpus.borrow_lane(device)?, crew, centres, &runs, &mut take)?;
            }
            (List::Rows(..), device) => {
                for (run, chunk) in
                    runs.iter().flat_map(|run| run.chunks.iter().map(move |it| (run, it)))
                {
                    let read = |at: usize, to: &mut [u8]| match &chunk.place {
                        Place::Host(block) => {
                            to.copy_from_slice(&block[at..][..to.len()]);
                            Ok(())
                        }
                        Place::Device(region) => {
                            let device = device.expect("the chunk is on the partition's device");
                            self.gpus.started(device)?.read_bytes(crew, region, at, to)
                        }
                    };
                    listing.take_rows(chunk.layout, &chunk.numbers, &run.input, &read)?;
                }
            }
        }
        Ok(listing.finish())
    }
}

/// The device that can add up these partitions' sums and give the host's bits: it has them all,
/// each is one run, and none needs recentring.
fn totalling_device<P: Platform>(partitions: &[&Partition<P>], sums: &Sums<'_>) -> Option<usize> {
    let device = partitions.first()?.device;
    let suits = |it: &&Partition<P>| {
        it.device == device && it.chunks[0].is_empty() != it.chunks[1].is_empty()
    };
    device.filter(|_| !matches!(sums, Sums::Gradient(_)) && partitions.iter().all(suits))
}

/// A shift, and the sums over the rows that are stored less it.
pub(super) type Shifted<'a> = (&'a [f64], &'a [f64]);

/// Adds each partition's sums to a total, those of a gradient recentred. Threads share out the sums.
pub(super) fn add_partitions(
    crew: &Crew,
    threads: usize,
    question: &Sums<'_>,
    partitions: &[Vec<Shifted<'_>>],
    total: &mut [f64],
) {
    let sets = if let Sums::Gradient(point) = question { point.shape.sets } else { 1 };
    let (features, work) = (STRETCH.div_ceil(sets), partitions.len() * total.len());
    let stretches: Vec<_> = total.chunks_mut(features * sets).map(Mutex::new).collect();
    crew.map(threads.min(work / SUMS_PER_THREAD), stretches.len(), |index| {
        let (first, mut total) = (index * features, stretches[index].lock());
        let mut own = vec![0.0; total.len()];
        for partition in partitions {
            own.fill(0.0);
            for (shift, sums) in partition {
                match question {
                    Sums::Gradient(point) => point.add_recentred(shift, sums, first, &mut own),
                    _ => add(&sums[first..], &mut own),
                }
            }
            add(&own, &mut total);
        }
    });
}

fn runs<'a, P: Platform>(
    partitions: &[&'a Partition<P>],
    question: &Question<'_>,
) -> Vec<Run<'a, MemoryOf<P>>> {
    let (mut runs, mut unshifted) = (Vec::new(), None);
    for (index, partition) in partitions.iter().enumerate() {
        for (kind, chunks) in Kind::ALL.into_iter().zip(&partition.chunks) {
            let shift = shift_of(kind, &partition.shift);
            let input = || Arc::from(question.input_for(shift));
            let input = match (chunks.is_empty(), kind) {
                (true, _) => continue,
                (_, Kind::Dense) => input(),
                _ => Arc::clone(unshifted.get_or_insert_with(input)),
            };
            runs.push(Run { chunks, input, shift, partition: index });
        }
    }
    runs
}
