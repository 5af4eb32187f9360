//! Passes that sum over all rows.
//!
//! On the CPU, one thread sums a group of chunks from zero, and the groups are added in order. So
//! the bits depend neither on the threads nor on whether the rows were kept.

use firesteel_core::arithmetic::add;
use firesteel_core::device::Platform;
use firesteel_core::{Result, zeroed};
use firesteel_cpu::WorkerPool;
use parking_lot::Mutex;

use super::{Execution, Grouping};
use crate::dataset::Run;
use crate::dataset::loading::chunk_bytes;
use crate::gpu;
use crate::memory::MemoryOf;

/// A thread helps to total this many sums.
const SUMS_PER_THREAD: usize = 32 << 10;
/// The sums that a thread totals at once, which stay in its cache.
const STRETCH: usize = 2 << 10;

impl<P: Platform> Execution<'_, P> {
    /// The sums of each partition, or of them all.
    pub(super) fn sum(&self, grouping: Grouping) -> Result<Vec<Vec<f64>>> {
        let (gpus, workers) = (&self.context.gpus, &self.context.cpu.workers);
        if let (Grouping::Together, Some(device)) = (grouping, self.totalling_device()) {
            let runs: Vec<_> = self.partitions.iter().flat_map(|it| &it.runs).collect();
            let total = || gpu::total_rows(gpus.borrow_lane(device)?, workers, self.request, &runs);
            return Ok(vec![self.with_device_memory(total)?]);
        }
        let mut totals = Vec::new();
        for wave in self.partitions.chunks(self.memory.wave) {
            let runs: Vec<_> = wave.iter().flat_map(|partition| &partition.runs).collect();
            let run_sums = self.sum_runs(&runs)?;
            let mut each = run_sums.iter().map(Vec::as_slice);
            let by_partition: Vec<_> =
                wave.iter().map(|it| each.by_ref().take(it.runs.len()).collect()).collect();
            let group_size = if grouping == Grouping::Apart { 1 } else { wave.len() };
            for group in by_partition.chunks(group_size) {
                if grouping == Grouping::Apart || totals.is_empty() {
                    totals.push(zeroed(self.sizes.sums)?);
                }
                let total = totals.last_mut().expect("there is one");
                add_partitions(workers, self.threads, group, total);
            }
        }
        Ok(totals)
    }

    /// The device that can add up the partitions' sums and give the host's bits: it has them all,
    /// and each is one run.
    fn totalling_device(&self) -> Option<usize> {
        let device = self.partitions.first()?.runs.first()?.device;
        let suits = |runs: &[Run<_>]| matches!(runs, [only] if only.device == device);
        device.filter(|_| self.partitions.iter().all(|partition| suits(&partition.runs)))
    }

    /// The sums of each run. The CPU and the devices work at once.
    fn sum_runs(&self, runs: &[&Run<MemoryOf<P>>]) -> Result<Vec<Vec<f64>>> {
        let (gpus, workers) = (&self.context.gpus, &self.context.cpu.workers);
        let mut sides: Vec<_> = runs.iter().map(|run| run.device).collect();
        sides.sort_unstable();
        sides.dedup();
        let sum_side = |side: usize| {
            let there: Vec<_> =
                runs.iter().copied().filter(|run| run.device == sides[side]).collect();
            let sums = match sides[side] {
                Some(index) => {
                    gpu::sum_rows(gpus.borrow_lane(index)?, workers, self.request, &there)
                }
                None => self.sum_on_cpu(&there),
            };
            sums.map(Vec::into_iter)
        };
        let sum_sides = || workers.map(sides.len(), sides.len(), sum_side).into_iter().collect();
        let mut by_side: Vec<_> = self.with_device_memory(sum_sides)?;
        let next = |run: &&Run<_>| by_side[sides.partition_point(|&side| side < run.device)].next();
        Ok(runs.iter().filter_map(next).collect())
    }

    fn sum_on_cpu(&self, runs: &[&Run<MemoryOf<P>>]) -> Result<Vec<Vec<f64>>> {
        let (kernel, chunk_bytes) = (self.cpu_kernel(), chunk_bytes(&self.context.settings));
        let groups_of = |index: usize| {
            let length = kernel.group_length(runs[index].kind(), chunk_bytes);
            runs[index].chunks.chunks(length).map(move |group| (index, group))
        };
        let groups: Vec<_> = (0..runs.len()).flat_map(groups_of).collect();
        let mut totals = vec![Vec::new(); runs.len()];
        for wave in groups.chunks(self.memory.buffers) {
            let sums = self.context.cpu.workers.map(self.threads, wave.len(), |index| {
                let ((_, chunks), mut sums) = (wave[index], zeroed(self.sizes.sums)?);
                for chunk in chunks {
                    kernel.compute(chunk.on_host().expect("the run has no device"), &mut sums);
                }
                Ok::<_, firesteel_core::Error>(sums)
            });
            for (&(run, _), sums) in wave.iter().zip(sums) {
                if totals[run].is_empty() {
                    totals[run] = sums?;
                } else {
                    add(&sums?, &mut totals[run]);
                }
            }
        }
        Ok(totals)
    }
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
