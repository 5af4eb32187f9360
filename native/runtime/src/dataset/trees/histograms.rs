//! Runs a pass of histograms. The CPU and the devices work at once, each on its own pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::device::Platform;
use firesteel_core::passes::{HistogramSums, Histograms, Output, Pass, Total};
use firesteel_core::tree::{Job, Page, PlacedPage, Setup, Stage, TILE_ROWS, TreeWork};
use firesteel_core::{Error, Result, ranges, zeroed};
use firesteel_cpu::trees::{Adder, SharedSums, advance};

use super::growth::{GrowingPage, Growth};
use super::storage::Kept;
use crate::Context;
use crate::dataset::Partition;
use crate::memory::MemoryOf;

/// The CPU's work is cut into about this many tasks for each thread, so that they end together.
const TASKS_PER_THREAD: usize = 2;
/// What a thread takes for each row of its page: the row's place in a list, and a spare one.
const ROUTING_BYTES: usize = 8;

/// The pages of the CPU or of one device, each with the index of its partition.
struct Side<'a, M> {
    device: Option<usize>,
    pages: Vec<(usize, &'a GrowingPage<M>)>,
    placed: Vec<PlacedPage<'a, M>>,
}

fn sides<M>(growths: &[Growth<M>], is_wanted: impl Fn(&Growth<M>) -> bool) -> Vec<Side<'_, M>> {
    let mut sides = BTreeMap::new();
    for (index, growth) in growths.iter().enumerate().filter(|it| is_wanted(it.1)) {
        for page in &growth.pages {
            let (device, placed) = page.placed().unzip();
            let side = sides.entry(device).or_insert_with(|| Side {
                device,
                pages: Vec::new(),
                placed: Vec::new(),
            });
            side.pages.push((index, page));
            side.placed.extend(placed);
        }
    }
    sides.into_values().collect()
}

impl<M> Side<'_, M> {
    /// What a thread needs for any of the pages, if the CPU works on them.
    fn buffer_bytes(&self) -> usize {
        let bytes =
            |page: &GrowingPage<M>| page.state_layout.bytes() + ROUTING_BYTES * page.layout.rows;
        self.pages
            .iter()
            .filter(|_| self.device.is_none())
            .map(|it| bytes(it.1))
            .fold(0, usize::max)
    }
}

impl<M> GrowingPage<M> {
    /// Shows a page that is on the host to `look`, with its derived columns.
    fn visit<R>(&self, look: impl FnOnce(Page<'_>, &[u8]) -> R) -> Result<R> {
        let Kept::Host(bins) = &*self.bins else { unreachable!("the page is on a device") };
        let with =
            |state: &[u8]| bins.visit(|bytes| look(Page { layout: self.layout, bytes }, state));
        if let Some(Kept::Host(state)) = &self.state { state.visit_apart(with)? } else { with(&[]) }
    }
}

impl<P: Platform> Context<P> {
    pub(in crate::dataset) fn histograms(
        &self,
        partitions: &[&Partition<P>],
        pass: &Histograms,
        threads: usize,
        is_local: bool,
    ) -> Result<Output> {
        let Some(mut growths) = self.take_growths(partitions, pass, threads, !is_local)? else {
            return Ok(Output::ColumnLost);
        };
        let first = growths.first().ok_or_else(|| Error::Internal("a pass has no rows".into()))?;
        let (setup, mut sums) = (Arc::clone(&first.setup), HistogramSums::default());
        if setup.loss.is_some() {
            self.advance(&mut growths, &setup, None, threads)?;
            for (round, stage) in (pass.first_stage..).zip(&pass.stages) {
                stage.check(&setup.binning)?;
                self.advance(&mut growths, &setup, Some((round, stage)), threads)?;
            }
        }
        if !pass.nodes.is_empty() {
            self.draw_bags(&mut growths, pass.first_stage + pass.stages.len(), threads)?;
            sums = self.sum_histograms(&growths, &Job::new(&setup, pass)?, threads)?;
        }
        for (partition, growth) in partitions.iter().zip(growths) {
            let loss = &mut sums.losses[usize::from(growth.validates)];
            *loss = Total::add_pair(*loss, growth.loss);
            partition.trees.lock().fits.push(growth);
        }
        Ok(Output::Histograms(sums))
    }

    /// Adds a round to the margins that have all the earlier ones, or starts those that have none.
    fn advance(
        &self,
        growths: &mut [Growth<MemoryOf<P>>],
        setup: &Setup,
        next: Option<(usize, &Stage)>,
        threads: usize,
    ) -> Result<()> {
        let (round, stage) = next.unzip();
        let sides = sides(growths, |it| it.rounds == round);
        let each = sides.first().map_or(0, |side| 2 * side.buffer_bytes());
        let (_claim, threads) = self.claim_buffers(0, each, threads)?;
        let on_host = |page: &GrowingPage<_>| {
            let mut columns = zeroed::<f64>(2 * page.layout.rows)?;
            let losses = page.visit(|page, state| {
                let bytes: &mut [u8] = cast_slice_mut(&mut columns);
                bytes.copy_from_slice(&state[..bytes.len()]);
                advance(setup, stage, page, bytes)
            })?;
            page.state
                .iter()
                .try_for_each(|state| self.overwrite(state, 0, cast_slice(&columns)))
                .map(|()| losses)
        };
        let of_side = |side: &Side<'_, _>| match side.device {
            Some(device) => {
                self.run_tree_work(device, &TreeWork::Advance(setup, stage, &side.placed))
            }
            None => {
                let all =
                    self.cpu.workers.map(threads, side.pages.len(), |at| on_host(side.pages[at].1));
                Ok(all.into_iter().collect::<Result<Vec<_>>>()?.concat())
            }
        };
        let mut totals = vec![[0.0; 2]; growths.len()];
        for (side, losses) in
            sides
                .iter()
                .zip(self.cpu.workers.map(sides.len(), sides.len(), |at| of_side(&sides[at])))
        {
            let owners = side.pages.iter().flat_map(|&(index, page)| {
                std::iter::repeat_n(index, page.layout.rows.div_ceil(TILE_ROWS))
            });
            for (index, loss) in owners.zip(losses?) {
                totals[index] = Total::add_pair(totals[index], [loss, 0.0]);
            }
        }
        for (growth, loss) in growths.iter_mut().zip(totals).filter(|it| it.0.rounds == round) {
            (growth.rounds, growth.loss) = (Some(round.map_or(0, |it| it + 1)), loss);
        }
        Ok(())
    }

    fn sum_histograms(
        &self,
        growths: &[Growth<MemoryOf<P>>],
        job: &Job<'_>,
        threads: usize,
    ) -> Result<HistogramSums> {
        let sides = sides(growths, |it| !it.validates);
        let longest = job.nodes.iter().map(|node| 8 * node.words as usize).fold(0, usize::max);
        let each = sides
            .first()
            .filter(|it| it.device.is_none())
            .map_or(0, |it| it.buffer_bytes() + longest);
        let (_claim, threads) =
            self.claim_buffers(8 * job.words * (sides.len() + 1), each, threads)?;
        let of_side = |side: &Side<'_, _>| match side.device {
            Some(device) => self.run_tree_work(device, &TreeWork::Sum(job, &side.placed)),
            None => self.sum_on_cpu(side, job, threads),
        };
        let mut total = HistogramSums::default();
        for words in self.cpu.workers.map(sides.len(), sides.len(), |at| of_side(&sides[at])) {
            Histograms::merge(
                &mut total,
                HistogramSums { words: words?, ..HistogramSums::default() },
            );
        }
        Ok(total)
    }

    fn sum_on_cpu(
        &self,
        side: &Side<'_, MemoryOf<P>>,
        job: &Job<'_>,
        threads: usize,
    ) -> Result<Vec<i64>> {
        self.count_cpu_call();
        let (trees, cuts) =
            (&job.request.trees, (TASKS_PER_THREAD * threads).div_ceil(side.pages.len()));
        // Threads that run together take different trees, and so seldom want the same node.
        let groups = trees.chunks(trees.len().div_ceil(cuts.max(threads)));
        let (mut tasks, row_cuts) = (Vec::new(), cuts.div_ceil(groups.len()));
        for &(_, page) in &side.pages {
            let rows =
                ranges(0..page.layout.rows, page.layout.rows.div_ceil(row_cuts).max(TILE_ROWS));
            tasks.extend(
                rows.flat_map(|rows| groups.clone().map(move |trees| (page, trees, rows.clone()))),
            );
        }
        let mut words = zeroed(job.words)?;
        let sums = SharedSums::new(job, &mut words);
        let add = |index: usize| {
            let (page, trees, ref rows) = tasks[index];
            page.visit(|bins, state| {
                Adder::new(job, bins, page.state_layout, state).add(trees, rows.clone(), &sums);
            })
        };
        self.cpu.workers.map(threads, tasks.len(), add).into_iter().collect::<Result<()>>()?;
        drop(sums);
        Ok(words)
    }
}
