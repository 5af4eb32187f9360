//! A pass on the CPU.
//!
//! A strand of chunks is summed from zero by one thread, and the strands are added in order. So
//! the bits depend neither on the threads nor on whether the rows were kept.

use firesteel_core::device::{Platform, Work};
use firesteel_core::pass::{Centres, Sums, add};
use firesteel_core::rows::{Chunk, Kind};
use firesteel_core::{Result, zeroed};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::rows::Tables;

use super::writer::chunk_bytes;
use super::{Run, StoredChunk, TakeNearest};
use crate::Context;

/// Enough chunks that adding up a strand's sums costs little beside making them.
pub(super) fn strand_length(work: Work, kind: Kind, chunk_bytes: usize) -> usize {
    let values = match (work, kind) {
        // Every dense row adds to every sum.
        (Work::Scatter(width), Kind::Dense) => 2048 * width,
        _ => 16 * work.sums(),
    };
    (8 * values).div_ceil(chunk_bytes)
}

pub(super) struct CpuPass<'a> {
    workers: &'a WorkerPool,
    threads: usize,
    chunk_bytes: usize,
    tables: Tables,
}

fn on_host<M>(chunk: &StoredChunk<M>) -> Chunk<'_> {
    chunk.on_host().expect("the CPU's chunks are on the host")
}

impl<'a> CpuPass<'a> {
    pub(super) fn new<P: Platform>(context: &'a Context<P>, threads: usize) -> Self {
        context.count_cpu_call();
        Self {
            workers: &context.cpu.workers,
            threads,
            chunk_bytes: chunk_bytes(&context.settings),
            tables: Tables::default(),
        }
    }

    /// The sums of each run. Those of `at_once` strands are held at a time.
    pub(super) fn sum<M: Send + Sync>(
        &self,
        question: &Sums<'_>,
        runs: &[&Run<'_, M>],
        at_once: usize,
    ) -> Result<Vec<Vec<f64>>> {
        let (work, count) = (question.work(), question.work().sums());
        let strands_of = |index: usize| {
            let length = strand_length(work, runs[index].kind(), self.chunk_bytes);
            runs[index].chunks.chunks(length).map(move |strand| (index, strand))
        };
        let strands: Vec<_> = (0..runs.len()).flat_map(strands_of).collect();
        let mut totals = vec![Vec::new(); runs.len()];
        for wave in strands.chunks(at_once) {
            let sums = self.workers.map(self.threads, wave.len(), |index| {
                let ((_, chunks), mut sums) = (wave[index], zeroed(count)?);
                for chunk in chunks {
                    self.tables.add(on_host(chunk), question, &mut sums);
                }
                Ok(sums)
            });
            for (&(run, _), sums) in wave.iter().zip(sums.into_iter().collect::<Result<Vec<_>>>()?)
            {
                if totals[run].is_empty() {
                    totals[run] = sums;
                } else {
                    add(&sums, &mut totals[run]);
                }
            }
        }
        Ok(totals)
    }

    /// Tells what was found for each chunk, in order.
    pub(super) fn find_nearest<M: Send + Sync>(
        &self,
        centres: &Centres<'_>,
        runs: &[Run<'_, M>],
        take: TakeNearest<'_, M>,
    ) {
        for run in runs {
            for wave in run.chunks.chunks(4 * self.threads) {
                let find = |index| self.tables.nearest(on_host(&wave[index]), centres);
                let found = self.workers.map(self.threads, wave.len(), find);
                wave.iter().zip(found).for_each(|(chunk, nearest)| take(chunk, &nearest));
            }
        }
    }
}
