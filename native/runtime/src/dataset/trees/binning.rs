//! Cuts partitions into pages, and bins their rows.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice;
use firesteel_core::device::Platform;
use firesteel_core::rows::{Kind, Numbers};
use firesteel_core::tree::{Binning, PageLayout, TreeWork, Unbinned};
use firesteel_core::{Result, require};
use firesteel_cpu::trees::Binner;

use super::storage::Kept;
use crate::Context;
use crate::dataset::loading::chunk_bytes;
use crate::dataset::positions::PositionedRun;
use crate::dataset::{Partition, StoredChunk};
use crate::memory::MemoryOf;

/// A page has no more rows than this, unless one chunk has. It is one thread's work on the CPU.
const MOST_ROWS: usize = 1 << 15;
/// Sparse rows get dense pages if those take no more bytes for each stored value than this, which is
/// less than the value itself takes.
const BYTES_PER_VALUE: usize = 8;
/// They also do if a row then takes no more than this.
const ALWAYS_DENSE_BYTES: usize = 128;

/// A partition's binned rows.
pub(super) struct Bins<M> {
    pub(super) binning: Arc<Binning>,
    pub(super) pages: Vec<BinnedPage<M>>,
}

pub(super) struct BinnedPage<M> {
    pub(super) layout: PageLayout,
    pub(super) kept: Arc<Kept<M>>,
    /// The index of the page's run. Positions rise throughout a run.
    pub(super) run: usize,
    pub(super) positions: Numbers,
}

/// A page that is yet to be binned.
struct Draft<'a, P: Platform> {
    /// The indexes of its partition and of its run.
    place: [usize; 2],
    source: (&'a Partition<P>, &'a PositionedRun<'a, MemoryOf<P>>),
    chunks: Range<usize>,
    /// A sparse page may come to have fewer entries.
    layout: PageLayout,
}

impl<P: Platform> Draft<'_, P> {
    fn chunks(&self) -> &[StoredChunk<MemoryOf<P>>] {
        &self.source.1.run.chunks[self.chunks.clone()]
    }

    fn positions(&self) -> Numbers {
        let each = self.source.1.positions[self.chunks.clone()].iter().zip(self.chunks());
        let mut all = Vec::with_capacity(self.layout.rows);
        each.for_each(|(own, chunk)| all.extend((0..chunk.layout.rows).map(|row| own.get(row))));
        Numbers::of(&all)
    }
}

fn layout_of<M>(binning: &Binning, chunks: &[StoredChunk<M>], has_weight: bool) -> PageLayout {
    let (features, bin_bytes) = (binning.features.len(), binning.bin_bytes());
    let [rows, values] = chunks
        .iter()
        .fold([0; 2], |[rows, values], it| [rows + it.layout.rows, values + it.layout.values]);
    let is_sparse = chunks[0].layout.kind == Kind::Sparse
        && rows * features * bin_bytes > (BYTES_PER_VALUE * values).max(ALWAYS_DENSE_BYTES * rows);
    let is_weighted = !has_weight || chunks.iter().any(|it| it.layout.is_weighted);
    PageLayout {
        rows,
        entries: if is_sparse { values } else { rows * features },
        bin_bytes,
        is_sparse,
        is_weighted,
    }
}

impl<P: Platform> Context<P> {
    /// Bins each of some partitions.
    pub(super) fn bin(
        &self,
        partitions: &[&Partition<P>],
        binning: &Arc<Binning>,
        threads: usize,
    ) -> Result<Vec<Bins<MemoryOf<P>>>> {
        binning.check()?;
        require!(
            partitions.iter().all(|it| it.width == binning.width),
            "rows lack {} features",
            binning.width
        );
        let runs = partitions.iter().map(|it| it.positioned_runs()).collect::<Result<Vec<_>>>()?;
        let mut drafts = Vec::new();
        for (index, (&partition, runs)) in partitions.iter().zip(&runs).enumerate() {
            for (at, run) in runs.iter().enumerate() {
                drafts.extend(self.cut(binning, run).into_iter().map(|(chunks, layout)| Draft {
                    place: [index, at],
                    source: (partition, run),
                    chunks,
                    layout,
                }));
            }
        }
        let mut done = self.bin_on_devices(&drafts, binning)?;
        let left: Vec<_> = (0..drafts.len()).filter(|&at| done[at].is_none()).collect();
        left.iter().try_for_each(|&at| {
            self.allow_spilling(drafts[at].source.0, drafts[at].layout.bytes())
        })?;
        // A page is built in wider numbers, packed, and copied to where it stays.
        let buffers =
            |&at: &usize| 6 * drafts[at].layout.bytes() + 2 * drafts[at].chunks()[0].bytes;
        let (claim, binners) =
            self.claim_buffers(0, left.iter().map(buffers).fold(0, usize::max), threads)?;
        let _promise = claim.promise()?;
        let binned = self
            .cpu
            .workers
            .map(binners, left.len(), |at| self.bin_on_host(&drafts[left[at]], binning));
        for (&at, page) in left.iter().zip(binned) {
            done[at] = Some(page?);
        }

        let positions = self.cpu.workers.map(threads, drafts.len(), |at| drafts[at].positions());
        let mut all: Vec<_> = partitions
            .iter()
            .map(|_| Bins { binning: Arc::clone(binning), pages: Vec::new() })
            .collect();
        for ((draft, (layout, kept)), positions) in
            drafts.iter().zip(done.into_iter().flatten()).zip(positions)
        {
            let [partition, run] = draft.place;
            all[partition].pages.push(BinnedPage { layout, kept: Arc::new(kept), run, positions });
        }
        Ok(all)
    }

    /// The chunks and the layout of each page of a run.
    fn cut(
        &self,
        binning: &Binning,
        run: &PositionedRun<'_, MemoryOf<P>>,
    ) -> Vec<(Range<usize>, PageLayout)> {
        let chunks = &run.run.chunks;
        let (mut pages, mut start, most_bytes) = (Vec::new(), 0, 2 * chunk_bytes(&self.settings));
        let most_bytes = most_bytes.min(self.settings.smallest_limit() / 64);
        while start < chunks.len() {
            let layout = |end: usize| layout_of(binning, &chunks[start..end], run.has_weight);
            let fits =
                |&end: &usize| layout(end).rows <= MOST_ROWS && layout(end).bytes() <= most_bytes;
            let end = (start + 2..=chunks.len()).take_while(fits).last().unwrap_or(start + 1);
            pages.push((start..end, layout(end)));
            start = end;
        }
        pages
    }

    /// Bins the pages whose chunks are dense and on a device that has room. It leaves the others,
    /// and any that has a bad value, which the CPU then names.
    #[expect(clippy::type_complexity, reason = "it is a list of pages")]
    fn bin_on_devices(
        &self,
        drafts: &[Draft<'_, P>],
        binning: &Binning,
    ) -> Result<Vec<Option<(PageLayout, Kept<MemoryOf<P>>)>>> {
        let reserve = |draft: &Draft<'_, P>| {
            let suits =
                draft.chunks().iter().all(|it| draft.source.1.dense_on_device(it).is_some());
            let kept = self.keep_on_device(
                draft.source.1.run.device.filter(|_| suits),
                draft.layout.bytes(),
            )?;
            Ok(kept.map(|kept| (draft.layout, kept)))
        };
        let mut done = drafts.iter().map(reserve).collect::<Result<Vec<_>>>()?;
        let (mut sides, mut faulty) = (BTreeMap::<_, (Vec<_>, Vec<_>)>::new(), Vec::new());
        for (at, (draft, page)) in drafts.iter().zip(&done).enumerate() {
            if let &Some((layout, Kept::Device(device, ref region))) = page {
                let chunks = draft
                    .chunks()
                    .iter()
                    .filter_map(|it| Some((it.layout, it.region()?.placed())))
                    .collect();
                sides
                    .entry(device)
                    .or_default()
                    .extend([(at, Unbinned { layout, page: region.placed(), chunks })]);
            }
        }
        for (device, (indexes, pages)) in sides {
            let faults: Vec<u64> = self.run_tree_work(device, &TreeWork::Bin(binning, &pages))?;
            faulty.extend(indexes.into_iter().zip(faults).filter(|it| it.1 != 0).map(|it| it.0));
        }
        faulty.into_iter().for_each(|at| done[at] = None);
        Ok(done)
    }

    fn bin_on_host(
        &self,
        draft: &Draft<'_, P>,
        binning: &Binning,
    ) -> Result<(PageLayout, Kept<MemoryOf<P>>)> {
        let mut binner = Binner::new(binning, draft.layout);
        for chunk in draft.chunks() {
            self.inspect(draft.source, chunk, |chunk, declared| {
                binner.add(chunk, declared, draft.source.1.has_weight)
            })?;
        }
        let (layout, words) = binner.finish()?;
        let bytes: &[u8] = cast_slice(&words);
        let kept = match self.keep_on_device(draft.source.1.run.device, bytes.len())? {
            Some(kept) => self.overwrite(&kept, 0, bytes).map(|()| kept),
            None => self.keep_on_host(draft.source.0, bytes.len(), |to| {
                to.copy_from_slice(bytes);
                Ok(())
            }),
        };
        Ok((layout, kept?))
    }
}
