//! The one order of a device's operations on resident matrices.
//!
//! Every thread queues on the same compute stream, so no operation needs a wait for another, and
//! memory can be reused the moment it is freed. Only copies on lanes have to be tied in.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::device::{ComputeStream, Device, MARKERS, Queue};
use firesteel_core::operation::{Operation, Outcome};
use firesteel_core::{Error, Result};
use parking_lot::{Mutex, MutexGuard};

use super::allocator::Region;
use super::managed::Started;
use crate::stats::Activity;

/// A compute stream whose steps are numbered from 1.
pub(super) struct Numbered<S> {
    compute_stream: S,
    steps: u64,
    /// The last step that is known to have run.
    finished: u64,
    /// The step that each marker follows, and the marker; the oldest first.
    marks: VecDeque<(u64, usize)>,
}

impl<S: ComputeStream> Numbered<S> {
    /// Numbers the next step, which touches these regions. Call this before queueing, since a step
    /// that fails may be partly queued.
    fn number<'a>(&mut self, regions: impl Iterator<Item = &'a Region<S::Memory>>)
    where
        S::Memory: 'a,
    {
        self.steps += 1;
        regions.for_each(|region| region.busy_until.store(self.steps, Relaxed));
    }

    /// Marks the present too, so that a later copy need not follow more than it has to.
    fn lead(&mut self, lane: &mut S::Lane, queue: Queue, step: u64) -> Result<()> {
        if self.marks.back().is_none_or(|&(last, _)| last < self.steps) {
            let marker = self.marks.back().map_or(0, |(_, marker)| (marker + 1) % MARKERS);
            self.marks.retain(|mark| mark.1 != marker);
            self.compute_stream.mark(marker)?;
            self.marks.push_back((self.steps, marker));
        }
        match self.marks.iter().find(|mark| mark.0 >= step) {
            Some(&(_, marker)) if step > 0 => self.compute_stream.lead(lane, queue, marker),
            _ => Ok(()),
        }
    }
}

impl<D: Device> Started<D> {
    fn compute_stream(&self) -> Result<MutexGuard<'_, Numbered<D::ComputeStream>>> {
        let open = || {
            let compute_stream =
                self.meters[Activity::Startup].time(0, || self.device.open_compute_stream());
            compute_stream.map(|compute_stream| {
                Mutex::new(Numbered {
                    compute_stream,
                    steps: 0,
                    finished: 0,
                    marks: VecDeque::new(),
                })
            })
        };
        self.compute_stream.get_or_try_init(open).map(Mutex::lock)
    }

    pub(crate) fn queue(
        &self,
        operation: &Operation,
        regions: &[&Region<D::Memory>],
        scratch: Option<&Region<D::Memory>>,
    ) -> Result<Outcome> {
        let outcome = self.queue_uncounted(operation, regions, scratch)?;
        self.calls.fetch_add((outcome == Outcome::Taken).into(), Relaxed);
        Ok(outcome)
    }

    pub(super) fn queue_uncounted(
        &self,
        operation: &Operation,
        regions: &[&Region<D::Memory>],
        scratch: Option<&Region<D::Memory>>,
    ) -> Result<Outcome> {
        let spans: Vec<_> = regions.iter().map(|region| region.span()).collect();
        let mut numbered = self.compute_stream()?;
        numbered.number(regions.iter().copied().chain(scratch));
        numbered.compute_stream.run(operation, &spans, scratch.map(Region::span))
    }

    /// See [`ComputeStream::take_cudnn_failure`].
    pub(crate) fn take_cudnn_failure(&self) -> Option<Error> {
        self.compute_stream.get()?.lock().compute_stream.take_cudnn_failure()
    }

    /// Has `queue` add a step that touches these regions.
    pub(crate) fn step<R>(
        &self,
        regions: &[&Region<D::Memory>],
        queue: impl FnOnce(&mut D::ComputeStream) -> Result<R>,
    ) -> Result<R> {
        let mut numbered = self.compute_stream()?;
        numbered.number(regions.iter().copied());
        queue(&mut numbered.compute_stream)
    }

    /// Whether steps that touch a region may not have run yet.
    pub(super) fn may_be_busy(&self, region: &Region<D::Memory>) -> Result<bool> {
        let (step, mut numbered) = (region.busy_until.load(Relaxed), self.compute_stream()?);
        if step > numbered.finished && numbered.compute_stream.is_idle()? {
            numbered.finished = numbered.steps;
        }
        Ok(step > numbered.finished)
    }

    /// Queues a short copy as a step of the compute stream.
    pub(super) fn write_inline(
        &self,
        bytes: &[u8],
        to: &Region<D::Memory>,
        offset: usize,
    ) -> Result<()> {
        self.step(&[to], |compute_stream| {
            let write = || compute_stream.write(bytes, to.span(), offset);
            self.meters[Activity::Upload].time(bytes.len(), write)
        })
    }

    /// Holds a lane's queue back until the compute stream is done with a region.
    pub(super) fn lead(
        &self,
        lane: &mut D::Lane,
        queue: Queue,
        region: &Region<D::Memory>,
    ) -> Result<()> {
        self.compute_stream()?.lead(lane, queue, region.busy_until.load(Relaxed))
    }
}
