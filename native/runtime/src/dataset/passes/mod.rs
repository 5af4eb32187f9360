//! Runs any pass over partitions, wherever their rows are.

mod memory;
mod prediction;
mod rows;
mod sums;
mod vectors;

use firesteel_core::device::Platform;
use firesteel_core::passes::{Output, Request, Sizes};
use firesteel_core::{Error, Result, require};
use firesteel_cpu::passes::Kernel;
use once_cell::sync::OnceCell;

use self::memory::PassMemory;
pub(crate) use self::rows::TakeValues;
pub use self::vectors::DeviceVectors;
use super::{Partition, Run};
use crate::Context;
use crate::gpu::Inputs;
use crate::memory::MemoryOf;

/// A pass that is running.
struct Execution<'a, P: Platform> {
    context: &'a Context<P>,
    partitions: &'a [&'a Partition<P>],
    /// Whether the pass is over the rows of weight 0, and not over the others.
    is_of_weightless: bool,
    request: &'a Request,
    sizes: Sizes,
    threads: usize,
    memory: PassMemory,
    on_cpu: OnceCell<Kernel>,
    /// The inputs of a pass that has no sums, which all its lanes upload.
    on_gpus: OnceCell<Inputs<'a>>,
}

impl<P: Platform> Context<P> {
    /// Runs a pass, and returns one unfinished result for all the partitions. Results merge in any
    /// order, so it does not matter how partitions are spread over processes.
    /// A final result will be merged with no other, so its sums may come already rounded.
    pub fn run_pass(
        &self,
        partitions: &[&Partition<P>],
        request: &Request,
        threads: usize,
        is_final: bool,
    ) -> Result<Output> {
        let threads = threads.clamp(1, self.cpu.workers.threads());
        match request {
            Request::Spread(pass) => {
                return request
                    .check()
                    .and_then(|()| self.spread(partitions, pass, threads))
                    .map(Output::Spread);
            }
            Request::Sample(pass) => {
                return request
                    .check()
                    .and_then(|()| self.sample(partitions, pass, threads))
                    .map(Output::Sample);
            }
            Request::Histograms(pass) => {
                return self.histograms(partitions, pass, threads, is_final);
            }
            _ => {}
        }
        let mut widths =
            partitions.iter().map(|it| it.narrow_width()).collect::<Result<Vec<_>>>()?;
        widths.dedup();
        widths.into_iter().try_for_each(|width| check(request, width))?;
        let execution = Execution::start(self, partitions, request, threads)?;
        let _promise = execution.memory.claim.promise()?;
        if execution.sizes.sums > 0 {
            return execution.sum(is_final).map(Output::Sums);
        }
        Output::merge_all(execution.collect()?.into_iter().map(Ok))
    }
}

/// Refuses a request that does not suit rows of this width.
fn check(request: &Request, width: usize) -> Result<()> {
    request.check()?;
    let expected = request.sizes().width;
    require!(width == expected, "rows have {width} features, not {expected}");
    Ok(())
}

impl<'a, P: Platform> Execution<'a, P> {
    fn start(
        context: &'a Context<P>,
        partitions: &'a [&'a Partition<P>],
        request: &'a Request,
        threads: usize,
    ) -> Result<Self> {
        let (sizes, threads) = (request.sizes(), threads.clamp(1, context.cpu.workers.threads()));
        let memory = PassMemory::claim(context, partitions, sizes, threads)?;
        let (on_cpu, on_gpus) = Default::default();
        Ok(Self {
            context,
            partitions,
            is_of_weightless: false,
            request,
            sizes,
            threads,
            memory,
            on_cpu,
            on_gpus,
        })
    }

    /// The runs that the pass is over. Its request need not suit the partition's other rows.
    fn runs_of<'p>(&self, partition: &'p Partition<P>) -> &'p [Run<MemoryOf<P>>] {
        if self.is_of_weightless { &partition.weightless } else { &partition.runs }
    }

    fn cpu_kernel(&self) -> &Kernel {
        self.on_cpu.get_or_init(|| {
            self.context.count_cpu_call();
            Kernel::new(self.request)
        })
    }

    /// Runs work again, after making room, if a device lacked the memory for it.
    fn with_device_memory<R>(&self, work: impl Fn() -> Result<R>) -> Result<R> {
        if self.partitions.iter().flat_map(|it| self.runs_of(it)).all(|run| run.device.is_none()) {
            return work();
        }
        self.context.with_workspaces(work, |error| matches!(error, Error::OutOfMemory(_)))
    }
}
