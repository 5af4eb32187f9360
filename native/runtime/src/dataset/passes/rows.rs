//! Passes that look at rows one by one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice_mut;
use firesteel_core::device::Platform;
use firesteel_core::passes::{ChunkView, DerivedColumn, Output};
use firesteel_core::{Result, zeroed};

use super::Execution;
use crate::cpu::ReservedBlock;
use crate::dataset::columns::Column;
use crate::dataset::{Run, StoredChunk};
use crate::memory::MemoryOf;
use crate::{Partition, gpu};

/// Hears the values that were computed for a chunk's rows.
pub(crate) type TakeValues<'a, M> = &'a mut dyn FnMut(&StoredChunk<M>, &[f64]) -> Result<()>;

/// The GPU that a thread last used, and the workspace that has the pass's inputs there. Keeping it
/// from one run to the next spares uploading them for every partition.
pub(super) type Begun<'a, P> = Option<(usize, gpu::Pass<'a, <P as Platform>::Device>)>;

impl<P: Platform> Execution<'_, P> {
    /// The result of each partition, in any order.
    pub(super) fn collect(&self) -> Result<Vec<Output>> {
        let (workers, threads) = (&self.context.cpu.workers, self.at_once());
        self.with_device_memory(|| {
            let next = AtomicUsize::new(0);
            let share = |_| {
                let mut begun = None;
                let own = std::iter::from_fn(|| self.partitions.get(next.fetch_add(1, Relaxed)));
                own.map(|it| self.collect_from(it, &mut begun)).collect::<Result<Vec<_>>>()
            };
            let shares = workers.map(threads, threads, share).into_iter();
            Ok(shares.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        })
    }

    /// The partitions that are worked on at once, each with its share of the buffers.
    fn at_once(&self) -> usize {
        let buffers = if self.sizes.row_values > 0 { self.memory.buffers } else { usize::MAX };
        self.threads.min(self.partitions.len()).min(buffers)
    }

    fn collect_from<'a>(
        &'a self,
        partition: &Partition<P>,
        begun: &mut Begun<'a, P>,
    ) -> Result<Output> {
        let (rows, terms) = (partition.rows(), self.request.column());
        let mut block = None;
        if let Some(terms) = terms.filter(|_| rows > 0) {
            block = self.column_for(partition, terms)?;
            if block.is_none() && terms.needs > 0 {
                return Ok(Output::ColumnLost);
            }
        }
        let mut output = self.request.start();
        let mut rest = block.as_mut().map(|block| cast_slice_mut(&mut block[..8 * rows]));
        for run in &partition.runs {
            self.compute_rows(run, begun, &mut |chunk, values| {
                let view = ChunkView {
                    partition: partition.number,
                    layout: chunk.layout,
                    numbers: &chunk.numbers,
                    values,
                    column: rest.as_mut().and_then(|rest| rest.split_off_mut(..chunk.layout.rows)),
                    read: &|at, to| self.context.read_chunk(run, chunk, at, to),
                };
                self.request.take_chunk(&mut output, view)
            })?;
        }
        if let (Some(DerivedColumn { id, makes, is_kept: true, .. }), Some(block)) = (terms, block)
        {
            partition.columns.keep(Column { id, version: makes, block });
        }
        self.request.end_partition(&mut output);
        Ok(output)
    }

    /// The version of a column that a pass builds on, or else memory for a new one if there is any.
    fn column_for(
        &self,
        partition: &Partition<P>,
        DerivedColumn { id, needs, makes, is_kept }: DerivedColumn,
    ) -> Result<Option<ReservedBlock>> {
        match partition.columns.take(id) {
            Some(kept) if (needs..=makes).contains(&kept.version) => Ok(Some(kept.block)),
            _ if needs == 0 && is_kept => self.context.cpu.allocate(8 * partition.rows(), false),
            _ => Ok(None),
        }
    }

    /// Gives the values of each of a run's chunks to `take`, in order and on this thread.
    pub(super) fn compute_rows<'a>(
        &'a self,
        run: &Run<MemoryOf<P>>,
        begun: &mut Begun<'a, P>,
        take: TakeValues<'_, MemoryOf<P>>,
    ) -> Result<()> {
        if self.sizes.row_values == 0 {
            return run.chunks.iter().try_for_each(|chunk| take(chunk, &[]));
        }
        let (workers, buffers) = (&self.context.cpu.workers, self.memory.buffers / self.at_once());
        if let Some(device) = run.device {
            // A thread lets go of one lane before it waits for another.
            let kept = begun.take().filter(|(last, _)| *last == device);
            let (_, pass) = begun.insert(kept.map_or_else(|| self.begin_on(device), Ok)?);
            return pass.compute_rows(run, buffers, take);
        }
        let kernel = self.cpu_kernel();
        for wave in run.chunks.chunks(buffers.min(4 * self.threads)) {
            let all = workers.map(self.threads, wave.len(), |index| {
                let chunk = &wave[index];
                let mut values = zeroed(chunk.layout.rows * self.sizes.row_values)?;
                chunk.visit(|chunk| kernel.compute(chunk, &mut values))?;
                Ok::<_, firesteel_core::Error>(values)
            });
            wave.iter().zip(all).try_for_each(|(chunk, values)| take(chunk, &values?))?;
        }
        Ok(())
    }

    fn begin_on(&self, device: usize) -> Result<(usize, gpu::Pass<'_, P::Device>)> {
        let mut runs: Vec<_> = self.partitions.iter().flat_map(|it| self.runs_of(it)).collect();
        let (lane, workers) = (self.context.gpus.borrow_lane(device)?, &self.context.cpu.workers);
        let inputs = self.on_gpus.get_or_init(|| gpu::inputs_for(&lane, self.request, &runs));
        runs.retain(|run| run.device == Some(device));
        Ok((device, gpu::Pass::begin(lane, workers, self.request, inputs, &runs)?.0))
    }
}
