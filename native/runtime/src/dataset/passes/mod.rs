//! Runs any pass over partitions, wherever their rows are. Nothing here knows one pass from another.

mod memory;
mod prediction;
mod rows;
mod streaming;
mod sums;

use firesteel_core::device::Platform;
use firesteel_core::passes::{Output, Request, Sizes};
use firesteel_core::{Error, Result, require};
use firesteel_cpu::passes::Kernel;
use once_cell::sync::OnceCell;

use self::memory::PassMemory;
pub(crate) use self::rows::TakeValues;
pub(super) use self::streaming::Streaming;
use super::Partition;
use crate::Context;

/// What a pass over several partitions returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// A result for each.
    Apart,
    /// One result for them all.
    Together,
}

/// A pass that is running.
struct Execution<'a, P: Platform> {
    context: &'a Context<P>,
    partitions: &'a [&'a Partition<P>],
    request: &'a Request,
    sizes: Sizes,
    threads: usize,
    memory: PassMemory,
    on_cpu: OnceCell<Kernel>,
}

impl<P: Platform> Context<P> {
    /// Runs a pass. Merging the results that are kept apart, in order, gives the bits of the one
    /// for them all, so it does not matter how partitions are spread over processes.
    pub fn run_pass(
        &self,
        partitions: &[&Partition<P>],
        request: &Request,
        threads: usize,
        grouping: Grouping,
    ) -> Result<Vec<Output>> {
        let execution = Execution::start(self, partitions, request, threads, grouping)?;
        let _promise = execution.memory.claim.promise()?;
        if execution.sizes.sums > 0 {
            let all = execution.sum(grouping)?.into_iter();
            return Ok(all.map(|sums| request.finish(request.start(), sums)).collect());
        }
        let apart = execution.collect()?;
        match grouping {
            Grouping::Apart => Ok(apart),
            Grouping::Together => Ok(vec![Output::merge_all(apart.into_iter().map(Ok))?]),
        }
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
        grouping: Grouping,
    ) -> Result<Self> {
        partitions.iter().try_for_each(|partition| check(request, partition.width))?;
        let (sizes, threads) = (request.sizes(), threads.clamp(1, context.cpu.workers.threads()));
        let memory = PassMemory::claim(context, partitions, sizes, threads, grouping)?;
        Ok(Self { context, partitions, request, sizes, threads, memory, on_cpu: OnceCell::new() })
    }

    fn cpu_kernel(&self) -> &Kernel {
        self.on_cpu.get_or_init(|| {
            self.context.count_cpu_call();
            Kernel::new(self.request)
        })
    }

    /// Runs work again, after making room, if a device lacked the memory for it.
    fn with_device_memory<R>(&self, work: impl Fn() -> Result<R>) -> Result<R> {
        if self.partitions.iter().flat_map(|it| it.all_runs()).all(|run| run.device.is_none()) {
            return work();
        }
        self.context.with_workspaces(work, |error| matches!(error, Error::OutOfMemory(_)))
    }
}
