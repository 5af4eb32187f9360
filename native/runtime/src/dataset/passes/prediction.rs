//! Predictions, whose values go straight to the caller, in the order in which the rows were added.

use std::cell::RefCell;

use firesteel_core::device::Platform;
use firesteel_core::passes::Request;
use firesteel_core::preload::Upcoming;
use firesteel_core::{Element, Error, HostArray, Operand, Result, require};
use firesteel_cpu::SparseRows;

use super::{Execution, check};
use crate::dataset::positions::{Cursor, Gaps};
use crate::{Context, DeviceChoice, Partition, gpu};

/// A slice is long enough that loading it hides what each slice costs besides.
const LARGEST_SLICE: usize = 512 << 20;
/// A slice takes no more than one part in this many of the host limit.
const SLICE_SHARE: usize = 8;

impl<P: Platform> Context<P> {
    /// How many bytes of a caller's rows to load at once, if they are loaded only for a prediction.
    pub fn prediction_slice_bytes(&self) -> usize {
        LARGEST_SLICE.min(self.settings.host_memory_limit / SLICE_SHARE)
    }

    /// See [`SparseRows::multiply`]. The CPU does it under every back end, because it reads each
    /// value once, as a copy to a GPU would.
    pub fn multiply_sparse_rows<T: Element>(
        &self,
        rows: &SparseRows<'_, T>,
        vectors: &dyn HostArray<f64>,
        products: &dyn HostArray<f64>,
    ) -> Result<()> {
        self.count_cpu_call();
        rows.multiply(&self.cpu.workers, vectors, products)
    }

    /// Like [`predict`](Self::predict), on dense rows that are neither loaded nor checked, so that a
    /// GPU takes them as fast as they can be copied. The pass must give NaN for a doubtful row.
    ///
    /// Returns false if the rows must be loaded after all: they belong on the CPU, one of them is
    /// doubtful, or the GPU has failed. Loading them then names the fault, or finds another way.
    pub fn predict_unchecked<T: Element>(
        &self,
        rows: Operand<'_, T>,
        request: &Request,
        mut take: impl FnMut(usize, &[f64]) -> Result<()>,
    ) -> Result<bool> {
        check(request, rows.view().cols)?;
        if !self.is_partition_worth_a_gpu(size_of::<T>() * rows.view().len()) {
            return Ok(false);
        }
        let Some((device, _preloading)) =
            self.device_to_keep(DeviceChoice::All, Upcoming::Kernels)?
        else {
            return Ok(false);
        };
        let execution = Execution::start(self, &[], request, 1)?;
        let _promise = execution.memory.claim.promise()?;
        let take = &mut |first, values: &[f64]| {
            if values.iter().any(|value| value.is_nan()) {
                return Ok(false);
            }
            take(first, values).map(|()| true)
        };
        let lane = self.gpus.borrow_lane(device);
        match lane.and_then(|lane| gpu::compute_array(lane, &self.cpu.workers, request, rows, take))
        {
            Err(Error::OutOfMemory(_) | Error::Unavailable(_) | Error::Poisoned(_)) => Ok(false),
            outcome => outcome,
        }
    }

    /// Runs a pass that computes values for each row, even one of weight 0. `request_for` hears
    /// whether the rows are renumbered. `take` hears where a row's values lie among those of all
    /// rows, and the values of that row and some that follow it. It hears them on this thread, in no
    /// set order, and perhaps twice.
    pub fn predict(
        &self,
        partition: &Partition<P>,
        request_for: impl Fn(bool) -> Result<Request>,
        take: impl FnMut(usize, &[f64]) -> Result<()>,
    ) -> Result<()> {
        let (width, take) = (partition.narrow_width()?, RefCell::new(take));
        let gaps = Gaps::of(&partition.weightless, partition.all_rows())?;
        let request = request_for(width != partition.width)?;
        check(&request, width)?;
        self.predict_runs((partition, Some(&gaps)), &request, &take)?;
        if partition.weightless.is_empty() {
            return Ok(());
        }
        let request = if width == partition.width { request } else { request_for(false)? };
        check(&request, partition.width)?;
        self.predict_runs((partition, None), &request, &take)
    }

    /// Predicts on the rows that have weight, which lie between the gaps, or else on the others.
    fn predict_runs(
        &self,
        (partition, gaps): (&Partition<P>, Option<&Gaps>),
        request: &Request,
        take: &RefCell<impl FnMut(usize, &[f64]) -> Result<()>>,
    ) -> Result<()> {
        let partitions = [partition];
        let mut execution = Execution::start(self, &partitions, request, usize::MAX)?;
        execution.is_of_weightless = gaps.is_none();
        let (_promise, each) = (execution.memory.claim.promise()?, execution.sizes.row_values);
        require!(each > 0, "the pass predicts nothing");
        execution.with_device_memory(|| {
            let mut begun = None;
            for run in execution.runs_of(partition) {
                let mut cursor = Cursor::default();
                execution.compute_rows(run, &mut begun, &mut |chunk, values| {
                    let position_of = |row| match gaps {
                        Some(gaps) => gaps.position_of(chunk.numbers.get(row), &mut cursor),
                        None => chunk.numbers.get(row),
                    };
                    let mut positions = (0..chunk.layout.rows).map(position_of).peekable();
                    let mut rest = values;
                    while let Some(first) = positions.next() {
                        let mut count = 1;
                        while positions.next_if_eq(&(first + count)).is_some() {
                            count += 1;
                        }
                        let (stretch, later) = rest.split_at(count * each);
                        take.borrow_mut()(first * each, stretch)?;
                        rest = later;
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })
    }
}
