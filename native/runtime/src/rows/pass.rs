//! One pass over partitions, on whichever sides they are.

use firesteel_core::device::Platform;
use firesteel_core::pass::{Centres, Draw, List, Nearest, Question, Sums, add};
use firesteel_core::rows::Kind;
use firesteel_core::{Error, Result, require, zeroed};
use firesteel_cpu::WorkerPool;
use parking_lot::Mutex;

use super::cpu_pass::CpuPass;
use super::distances::Distances;
use super::footprint::PassRoom;
use super::listing::Listing;
use super::{Partition, StoredChunk};
use crate::memory::{Allocation, MemoryOf};
use crate::{Context, gpu};

/// A thread helps to total this many sums.
const SUMS_PER_THREAD: usize = 32 << 10;
/// The sums that a thread totals at once, which stay in its cache.
const STRETCH: usize = 2 << 10;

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
    partition: usize,
}

impl<M> Run<'_, M> {
    pub(crate) fn kind(&self) -> Kind {
        self.chunks[0].layout.kind
    }
}

/// Hears the nearest centres of a chunk's rows.
pub(crate) type TakeNearest<'a, M> = &'a mut dyn FnMut(&StoredChunk<M>, &[Nearest]);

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
        let (threads, expected) = (threads.clamp(1, self.cpu.workers.threads()), question.width());
        for Partition { width, .. } in partitions {
            require!(*width == expected, "rows have {width} features, not {expected}");
        }
        let room = PassRoom::claim(self, partitions, question, threads, grouping)?;
        let _promise = room.claim.promise()?;
        let sums = match question {
            Question::Sums(sums) => sums,
            Question::List(list) => {
                let list_one = |index: usize| self.list(partitions[index], list, threads);
                let list_all = || {
                    self.cpu.workers.map(threads, partitions.len(), list_one).into_iter().collect()
                };
                let lists: Vec<_> = self.with_room_for(partitions, list_all)?;
                let is_done = grouping == Grouping::Apart || lists.len() == 1;
                return Ok(if is_done { lists } else { vec![lists.concat()] });
            }
        };

        if let (Grouping::Together, Some(device)) = (grouping, totalling_device(partitions)) {
            let (workers, runs) = (&self.cpu.workers, runs(partitions));
            let total = || gpu::total_rows(self.gpus.borrow_lane(device)?, workers, sums, &runs);
            return Ok(vec![self.with_room_for(partitions, total)?]);
        }
        let (count, mut totals) = (sums.work().sums(), Vec::new());
        for partitions in partitions.chunks(room.wave) {
            let runs = runs(partitions);
            let run_sums = self.sum_runs(partitions, &runs, sums, threads, room.strands)?;
            let mut by_partition = vec![Vec::new(); partitions.len()];
            for (run, sums) in runs.iter().zip(&run_sums) {
                by_partition[run.partition].push(&sums[..]);
            }
            let group_size = if grouping == Grouping::Apart { 1 } else { partitions.len() };
            for group in by_partition.chunks(group_size) {
                if grouping == Grouping::Apart || totals.is_empty() {
                    totals.push(zeroed(count)?);
                }
                let total = totals.last_mut().expect("there is one");
                add_partitions(&self.cpu.workers, threads, group, total);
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
        strands: usize,
    ) -> Result<Vec<Vec<f64>>> {
        let (workers, side_of) =
            (&self.cpu.workers, |run: &Run<'_, _>| partitions[run.partition].device);
        let mut sides: Vec<_> = runs.iter().map(side_of).collect();
        sides.sort_unstable();
        sides.dedup();
        let sum_side = |side: usize| {
            let there: Vec<_> = runs.iter().filter(|run| side_of(run) == sides[side]).collect();
            let sums = match sides[side] {
                Some(device) => {
                    gpu::sum_rows(self.gpus.borrow_lane(device)?, workers, sums, &there)
                }
                None => CpuPass::new(self, threads).sum(sums, &there, strands),
            };
            sums.map(Vec::into_iter)
        };
        let sum_sides = || workers.map(sides.len(), sides.len(), sum_side).into_iter().collect();
        let mut by_side: Vec<_> = self.with_room_for(partitions, sum_sides)?;
        let next = |run| by_side[sides.partition_point(|&side| side < side_of(run))].next();
        Ok(runs.iter().filter_map(next).collect())
    }

    fn list(&self, partition: &Partition<P>, list: &List<'_>, threads: usize) -> Result<Vec<f64>> {
        let mut listing = Listing::new(list, partition.number)?;
        let mut take = |chunk: &StoredChunk<_>, nearest: &[_]| {
            listing.take_nearest(chunk.layout.kind, &chunk.numbers, nearest);
        };
        match list {
            List::Nearest(centres) => self.find_nearest(partition, centres, threads, &mut take)?,
            List::Draws(centres, draw) => {
                if !self.draw(partition, centres, draw, threads, &mut take)? {
                    listing.lack_distances();
                }
            }
            List::Rows(width, _) => {
                for chunk in partition.chunks.iter().flatten() {
                    let read = |at: usize, to: &mut [u8]| match &chunk.place {
                        Allocation::Host(block) => {
                            to.copy_from_slice(&block[at..][..to.len()]);
                            Ok(())
                        }
                        Allocation::Device(region) => {
                            let device = partition.device.expect("the partition has a device");
                            self.gpus.started(device)?.read_bytes(&self.cpu.workers, region, at, to)
                        }
                    };
                    listing.take_rows(chunk.layout, &chunk.numbers, *width, &read)?;
                }
            }
        }
        Ok(listing.finish())
    }

    fn find_nearest(
        &self,
        partition: &Partition<P>,
        centres: &Centres<'_>,
        threads: usize,
        take: TakeNearest<'_, MemoryOf<P>>,
    ) -> Result<()> {
        let runs = runs(&[partition]);
        let Some(device) = partition.device else {
            CpuPass::new(self, threads).find_nearest(centres, &runs, take);
            return Ok(());
        };
        gpu::find_nearest(self.gpus.borrow_lane(device)?, &self.cpu.workers, centres, &runs, take)
    }

    /// Finds the distances for a draw, from those of the draw before it if they were kept.
    /// Returns false if it needs the centres that the draw omits.
    fn draw(
        &self,
        partition: &Partition<P>,
        centres: &Centres<'_>,
        &Draw { series, omitted, is_followed, .. }: &Draw<'_>,
        threads: usize,
        take: TakeNearest<'_, MemoryOf<P>>,
    ) -> Result<bool> {
        let count = omitted + centres.norms.len();
        let rows: usize = partition.chunks.iter().flatten().map(|chunk| chunk.layout.rows).sum();
        let (known, block) = match partition.distances.take(series) {
            Some(kept) if (omitted..=count).contains(&kept.centres) => {
                (kept.centres, Some(kept.block))
            }
            _ if omitted > 0 => return Ok(rows == 0),
            _ if is_followed && rows > 0 => (0, self.cpu.allocate(8 * rows, false)?),
            _ => (0, None),
        };
        let Some(mut block) = block else {
            return self.find_nearest(partition, centres, threads, take).map(|()| true);
        };
        let mut kept = bytemuck::cast_slice_mut::<_, f64>(&mut block[..8 * rows]).iter_mut();
        let mut take_least = |chunk: &StoredChunk<_>, found: &[Nearest]| {
            let least = |(found, kept): (&Nearest, &mut f64)| {
                *kept = if known > 0 { kept.min(found.distance) } else { found.distance };
                Nearest { distance: *kept, ..*found }
            };
            take(chunk, &found.iter().zip(&mut kept).map(least).collect::<Vec<_>>());
        };
        self.find_nearest(
            partition,
            &centres.from(known.min(count - 1) - omitted),
            threads,
            &mut take_least,
        )?;
        if is_followed {
            partition.distances.keep(Distances { series, centres: count, block });
        }
        Ok(true)
    }
}

/// The device that can add up these partitions' sums and give the host's bits: it has them all,
/// and each is one run.
fn totalling_device<P: Platform>(partitions: &[&Partition<P>]) -> Option<usize> {
    let device = partitions.first()?.device;
    let suits = |it: &&Partition<P>| {
        it.device == device && it.chunks[0].is_empty() != it.chunks[1].is_empty()
    };
    device.filter(|_| partitions.iter().all(suits))
}

/// Adds the sums of each partition's runs to a total. Threads share out the sums.
pub(super) fn add_partitions(
    workers: &WorkerPool,
    threads: usize,
    partitions: &[Vec<&[f64]>],
    total: &mut [f64],
) {
    let work = partitions.len() * total.len();
    let stretches: Vec<_> = total.chunks_mut(STRETCH).map(Mutex::new).collect();
    workers.map(threads.min(work / SUMS_PER_THREAD), stretches.len(), |index| {
        let mut total = stretches[index].lock();
        let mut own = vec![0.0; total.len()];
        for runs in partitions {
            own.fill(0.0);
            runs.iter().for_each(|sums| add(&sums[index * STRETCH..], &mut own));
            add(&own, &mut total);
        }
    });
}

fn runs<'a, P: Platform>(partitions: &[&'a Partition<P>]) -> Vec<Run<'a, MemoryOf<P>>> {
    let runs_of = |(partition, rows): (usize, &&'a Partition<P>)| {
        let kinds = rows.chunks.iter().filter(|chunks| !chunks.is_empty());
        kinds.map(move |chunks| Run { chunks, partition })
    };
    partitions.iter().enumerate().flat_map(runs_of).collect()
}
