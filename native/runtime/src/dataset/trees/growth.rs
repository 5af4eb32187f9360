//! What one fit derives for a partition: its bins, and each row's counts, margin and target.

use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::passes::Histograms;
use firesteel_core::tree::{PageLayout, PlacedPage, Setup, StateLayout};
use firesteel_core::{Result, zeroed};
use firesteel_cpu::trees::Bags;

use super::binning::{BinnedPage, Bins};
use super::storage::Kept;
use crate::Context;
use crate::dataset::Partition;
use crate::memory::MemoryOf;

/// A histogram takes no more than one part in this many of a workspace. Tables and slots take the rest.
const NODE_SHARE: usize = 3;

pub(super) struct Growth<M> {
    pub(super) fit: u64,
    pub(super) validates: bool,
    pub(super) setup: Arc<Setup>,
    /// Whether the fit's solver is in another process.
    is_remote: bool,
    partition: usize,
    bins: Arc<Bins<M>>,
    pub(super) pages: Vec<GrowingPage<M>>,
    /// The rounds that the margins include, once they have been started.
    pub(super) rounds: Option<usize>,
    /// The round for which the counts were drawn, if they were.
    drawn: Option<usize>,
    /// The loss of the margins, in a high and a low part.
    pub(super) loss: [f64; 2],
}

/// A page and its derived columns, which are both on one device or both on the host.
pub(super) struct GrowingPage<M> {
    pub(super) layout: PageLayout,
    pub(super) bins: Arc<Kept<M>>,
    pub(super) state_layout: StateLayout,
    pub(super) state: Option<Kept<M>>,
}

impl<M> GrowingPage<M> {
    /// The page as a device takes it, and that device, unless it is on the host.
    pub(super) fn placed(&self) -> Option<(usize, PlacedPage<'_, M>)> {
        let (Kept::Device(device, page), &Self { layout, state_layout, .. }) = (&*self.bins, self)
        else {
            return None;
        };
        let state = if let Some(Kept::Device(_, state)) = &self.state {
            Some(state.placed())
        } else {
            None
        };
        Some((*device, PlacedPage { layout, page: page.placed(), state_layout, state }))
    }
}

impl<P: Platform> Context<P> {
    /// Takes out each partition's columns for a pass, and starts those that are missing. Returns
    /// `None` if the request does not suffice to bring them all up to date.
    pub(super) fn take_growths(
        &self,
        partitions: &[&Partition<P>],
        pass: &Histograms,
        threads: usize,
        is_remote: bool,
    ) -> Result<Option<Vec<Growth<MemoryOf<P>>>>> {
        let (mut all, mut missing) = (Vec::new(), Vec::new());
        let rounds = pass.first_stage..=pass.first_stage + pass.stages.len();
        for (index, &partition) in partitions.iter().enumerate() {
            let fits = &mut partition.trees.lock().fits;
            fits.retain(|it| it.fit == pass.fit || !it.is_remote);
            let is_own = |it: &Growth<_>| {
                it.fit == pass.fit
                    && it.validates == partition.validates(index, it.setup.validating)
                    && rounds.contains(&it.rounds.unwrap_or(0))
            };
            all.push(fits.iter().position(is_own).map(|at| fits.swap_remove(at)));
            missing.extend(all[index].is_none().then_some(index));
        }
        if !missing.is_empty() {
            let Some(setup) = pass.setup.as_ref().filter(|_| pass.first_stage == 0) else {
                partitions.iter().zip(all).for_each(|(it, own)| it.trees.lock().fits.extend(own));
                return Ok(None);
            };
            let lacking: Vec<_> = missing.iter().map(|&index| partitions[index]).collect();
            for (index, bins) in missing.into_iter().zip(self.bins_for(&lacking, setup, threads)?) {
                let partition = partitions[index];
                let validates = partition.validates(index, setup.validating);
                let start = |page| self.start_page(partition, page, setup, validates);
                all[index] = Some(Growth {
                    fit: pass.fit,
                    validates,
                    setup: Arc::clone(setup),
                    is_remote,
                    partition: partition.number,
                    pages: bins.pages.iter().map(start).collect::<Result<_>>()?,
                    bins,
                    rounds: None,
                    drawn: None,
                    loss: [0.0; 2],
                });
            }
        }
        Ok(all.into_iter().collect())
    }

    /// The bins that each partition has kept, if they suit, and else new ones.
    fn bins_for(
        &self,
        partitions: &[&Partition<P>],
        setup: &Setup,
        threads: usize,
    ) -> Result<Vec<Arc<Bins<MemoryOf<P>>>>> {
        let kept = partitions.iter().map(|partition| {
            let kept = &mut partition.trees.lock().bins;
            kept.take_if(|it| it.binning != setup.binning);
            kept.clone()
        });
        let kept: Vec<_> = kept.collect();
        let unbinned: Vec<_> =
            partitions.iter().zip(&kept).filter(|it| it.1.is_none()).map(|it| *it.0).collect();
        let mut new = self.bin(&unbinned, &setup.binning, threads)?.into_iter().map(Arc::new);
        let all: Vec<_> = kept.into_iter().filter_map(|kept| kept.or_else(|| new.next())).collect();
        for (partition, bins) in partitions.iter().zip(&all).filter(|_| setup.keeps_bins) {
            partition.trees.lock().bins = Some(Arc::clone(bins));
        }
        Ok(all)
    }

    /// A page is copied to the host if its device has no room for its derived columns, or can never
    /// be sure of a workspace for one node.
    fn start_page(
        &self,
        partition: &Partition<P>,
        page: &BinnedPage<MemoryOf<P>>,
        setup: &Setup,
        validates: bool,
    ) -> Result<GrowingPage<MemoryOf<P>>> {
        let (layout, state_layout) = (page.layout, setup.state_layout(page.layout.rows, validates));
        let (bytes, bins) = (state_layout.bytes(), Arc::clone(&page.kept));
        let mut growing = GrowingPage { layout, bins, state_layout, state: None };
        if let &Kept::Device(device, _) = &*page.kept
            && 8 * setup.node_words <= self.gpus.started(device)?.headroom() / NODE_SHARE
        {
            growing.state = self.keep_on_device((bytes > 0).then_some(device), bytes)?;
            if bytes == 0 || growing.state.is_some() {
                return Ok(growing);
            }
        }
        self.allow_spilling(partition, bytes.max(layout.bytes()))?;
        let _claim = self.claim_buffers(0, bytes.max(layout.bytes()), 1)?;
        if let Kept::Device(device, region) = &*page.kept {
            let read = |to: &mut [u8]| {
                self.gpus.started(*device)?.read_bytes(&self.cpu.workers, region, 0, to)
            };
            growing.bins = Arc::new(self.keep_on_host(partition, layout.bytes(), read)?);
        }
        growing.state =
            (bytes > 0).then(|| self.keep_on_host(partition, bytes, |_| Ok(()))).transpose()?;
        Ok(growing)
    }

    /// Draws the counts for a round, where that has not been done.
    pub(super) fn draw_bags(
        &self,
        growths: &mut [Growth<MemoryOf<P>>],
        round: usize,
        threads: usize,
    ) -> Result<()> {
        let mut tasks = Vec::new();
        for growth in growths.iter().filter(|it| !it.validates && it.drawn != Some(round)) {
            let Some(bagging) = growth.setup.bagging else { continue };
            let pages: Vec<_> = growth.bins.pages.iter().zip(&growth.pages).collect();
            // One generator serves a whole run, unless it is seeded again every few rows.
            let runs = pages.chunk_by(|left, right| {
                left.0.run == right.0.run && bagging.rows_per_seed.is_none()
            });
            tasks.extend(runs.map(|pages| (bagging, growth.partition, pages.to_vec())));
        }
        let sizes = tasks.iter().flat_map(|it| &it.2).map(|it| it.1.state_layout.bytes());
        let (_claim, threads) = self.claim_buffers(0, sizes.fold(0, usize::max), threads)?;
        let draw = |index: usize| {
            let (bagging, partition, ref pages) = tasks[index];
            let mut bags = Bags::new(bagging, partition, round);
            pages.iter().try_for_each(|(binned, page)| {
                let [.., part] = page.state_layout.parts();
                let mut counts = zeroed(part.len())?;
                bags.draw(&binned.positions, &mut counts);
                page.state.iter().try_for_each(|state| self.overwrite(state, part.start, &counts))
            })
        };
        self.cpu.workers.map(threads, tasks.len(), draw).into_iter().collect::<Result<()>>()?;
        growths.iter_mut().for_each(|growth| growth.drawn = Some(round));
        Ok(())
    }
}
