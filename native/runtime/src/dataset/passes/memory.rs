//! How much host memory a pass takes, and so how much it does at once.

use firesteel_core::Result;
use firesteel_core::device::Platform;
use firesteel_core::passes::Sizes;

use super::Grouping;
use crate::memory::{Claim, Tenure};
use crate::{Context, Partition};

/// A pass takes no more than one part in this many of the host limit, unless it must.
const PASS_SHARE: usize = 4;
/// Partitions are summed at once while their sums take no more than this share of the limit.
const WAVE_SHARE: usize = 16;
/// The buffers that are held at once take this much, unless the threads need more.
const BUFFER_BYTES: usize = 16 << 20;

impl<P: Platform> Context<P> {
    /// The most partitions whose results are worth holding at once.
    pub fn results_at_once(&self, sizes: Sizes) -> usize {
        (self.settings.host_memory_limit / WAVE_SHARE / (8 * sizes.sums).max(1)).max(1)
    }
}

/// The memory of one pass. How much it gets changes its speed, and no bit of its result.
pub(super) struct PassMemory {
    pub(super) claim: Claim,
    /// The partitions that are summed at once.
    pub(super) wave: usize,
    /// The buffers that may be held at once. Each takes the sums of a group of chunks, or the
    /// values of one chunk's rows.
    pub(super) buffers: usize,
}

impl PassMemory {
    /// Waits for the least that will do, and takes more if it is free.
    pub(super) fn claim<P: Platform>(
        context: &Context<P>,
        partitions: &[&Partition<P>],
        sizes: Sizes,
        threads: usize,
        grouping: Grouping,
    ) -> Result<Self> {
        let (each, runs, chunks) = if sizes.sums > 0 {
            let runs = partitions.iter().map(|partition| partition.runs.len()).fold(1, usize::max);
            let on_cpu =
                partitions.iter().flat_map(|it| &it.runs).filter(|run| run.device.is_none());
            (8 * sizes.sums, runs, on_cpu.map(|run| run.chunks.len()).sum())
        } else {
            let all_runs = || partitions.iter().flat_map(|partition| partition.all_runs());
            let rows = || all_runs().flat_map(|run| &run.chunks).map(|chunk| chunk.layout.rows);
            (8 * sizes.row_values * rows().max().unwrap_or(0), 0, rows().count())
        };
        // The total of one partition is made only when its buffers have gone.
        let results = match (partitions.len(), grouping) {
            (1, _) => 0,
            (count, Grouping::Apart) => count,
            (_, Grouping::Together) => 1,
        };
        let fixed = 8 * (sizes.request + results * sizes.sums);

        let buffers = (BUFFER_BYTES / each.max(1)).max(threads).min(chunks).max(1);
        let wave = context.results_at_once(sizes).min(partitions.len()).max(1);
        let least = fixed + (runs + 1) * each;
        let share = context.settings.host_memory_limit / PASS_SHARE;
        let most = fixed + ((wave * runs + buffers) * each).min(share);

        let mut claim = Claim::new(context, Tenure::Step);
        let need = format_args!("a pass over the rows needs {least} bytes");
        claim.grow(context, least..=most.max(least), need, &mut || Ok(()))?;
        let copies = (claim.bytes() - fixed) / each.max(1);
        let for_runs = copies - buffers.min(threads).min(copies / 2);
        let wave = (for_runs / runs.max(1)).clamp(1, wave);
        let buffers = copies.saturating_sub(wave * runs).max(1);
        Ok(Self { claim, wave, buffers })
    }
}
