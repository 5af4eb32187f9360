//! Has a device do one piece of work for trees.

use bytemuck::{Pod, cast_slice_mut};
use firesteel_core::device::{Device, Platform, Queue, RunsPasses};
use firesteel_core::tree::{GrowsTrees, Placed, TreeArrays, TreePlan, TreeWork};
use firesteel_core::{Error, Result, zeroed};

use super::allocator::{ALIGNMENT, Region, aligned};
use super::copies::Copier;
use crate::Context;

/// More scratch memory would save few launches.
const MOST_SCRATCH: usize = 128 << 20;

impl<M> Region<M> {
    pub(crate) fn placed(&self) -> Placed<'_, M> {
        Placed { memory: &self.memory, offset: self.offset }
    }
}

impl<P: Platform> Context<P> {
    /// Waits for the work, and returns its result. The type's size is that of a word.
    pub(crate) fn run_tree_work<T: Pod + Default>(
        &self,
        device: usize,
        work: &TreeWork<'_, <P::Device as Device>::Memory>,
    ) -> Result<Vec<T>> {
        let run = || {
            let borrowed = self.gpus.borrow_lane(device)?;
            let budget = (borrowed.started.headroom() / 4).min(MOST_SCRATCH);
            let TreePlan { inputs, scratch, launches } = borrowed.lane.plan_trees(work, budget);
            let after = |start: usize, bytes: usize| aligned(start)..aligned(start) + bytes;
            let results = after(inputs.len(), 8 * work.words());
            let arrays = TreeArrays {
                inputs: 0..inputs.len(),
                scratch: after(results.end, scratch),
                results,
            };

            let mut copier = Copier::new(borrowed, &self.cpu.workers);
            // Memory is short only here, before anything has changed.
            copier.borrowed.reserve_bytes(aligned(arrays.scratch.end).max(ALIGNMENT))?;
            copier.borrowed.lane.clear(arrays.results.clone())?;
            copier.upload(&inputs, 0)?;
            copier.order(Queue::Upload, Queue::Compute)?;
            copier.borrowed.lane.run_trees(&launches, &arrays)?;
            copier.order(Queue::Compute, Queue::Download)?;
            let mut words = zeroed(work.words())?;
            copier
                .download_all([(arrays.results.start, cast_slice_mut(&mut words))].into_iter())?;
            copier.finish().map(|()| words)
        };
        self.with_workspaces(run, |error| matches!(error, Error::OutOfMemory(_)))
    }
}
