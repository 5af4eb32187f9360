//! Runs a product's stages on a lane, so that host copies, both directions of the link and the
//! arithmetic all overlap.
//!
//! Only the calling thread can pin its arrays, so it drives every device. It never blocks on one:
//! it moves whichever window is ready, and touches no device while an array is pinned.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use firesteel_core::device::{Device, Lane, Lines, MARKERS, Multiplies, Queue, SLOTS};
use firesteel_core::{Element, Finish, Output, Product, Result};
use firesteel_cpu::{Packing, Stager, WorkerPool, scatter};

use super::copies::pause;
use super::managed::BorrowedLane;
use super::plan::{self, Download, Stage, Upload};
use super::tiling::{MOST_IN_FLIGHT, Tiling};

/// The host copies from one download slot while two are on the link. Uploads have the other slots,
/// and all of them until the first results are due.
const DOWNLOAD_SLOTS: usize = SLOTS / 2;
/// Markers below this one say that a stage's product is done; this one, that its uploads are.
const UPLOADED: usize = MOST_IN_FLIGHT;
const _: () = assert!(UPLOADED < MARKERS);

/// Runs the pipelines to their ends. `output_touched` is set before any result is written.
pub(super) fn drive<T: Element, D: Device>(
    pipelines: &mut [Pipeline<'_, T, D>],
    workers: &WorkerPool,
    output_touched: &mut bool,
) -> Result<()> {
    let mut waiting_since = None;
    while !pipelines.iter().all(Pipeline::is_done) {
        let mut progressed = false;
        for pipeline in pipelines.iter_mut() {
            progressed |= pipeline.send(workers)?;
            pipeline.request_results()?;
            progressed |= pipeline.receive(workers, output_touched)?;
            pipeline.request_results()?;
            progressed |= pipeline.retire()?;
        }
        if progressed {
            waiting_since = None;
        } else {
            pause(&mut waiting_since);
        }
    }
    Ok(())
}

/// One device's share of a product, under way.
pub(super) struct Pipeline<'a, T, D: Device> {
    borrowed: BorrowedLane<'a, D>,
    finish: Finish<T>,
    slot_len: usize,
    stager: Stager,
    most_in_flight: usize,
    later: Box<dyn Iterator<Item = Stage<'a, T>> + 'a>,
    /// The stage that is being uploaded, or waits for its turn.
    sending: Option<Stage<'a, T>>,
    /// Stages whose product is queued, oldest first, and how many came before them.
    launched: VecDeque<Launched<'a, T>>,
    retired: usize,
    /// Windows on their way to the download slots, oldest first.
    arriving: VecDeque<Window<'a, T>>,
    /// The slots for uploads, the longest unused first, and the free ones for downloads.
    upload_slots: VecDeque<usize>,
    download_slots: VecDeque<usize>,
}

struct Launched<'a, T> {
    download: Option<Download<'a, T>>,
    /// How many elements of the download have been asked for.
    requested: usize,
}

struct Window<'a, T> {
    stage: usize,
    slot: usize,
    to: Output<'a, T>,
    elements: Range<usize>,
}

impl<'a, T: Element> Launched<'a, T> {
    fn unrequested(&self) -> Option<Download<'a, T>> {
        self.download.filter(|download| self.requested < download.to.view().len())
    }
}

impl<'a, T: Element, D: Device> Pipeline<'a, T, D> {
    pub(super) fn new(
        borrowed: BorrowedLane<'a, D>,
        product: Product<'a, T>,
        tiling: Tiling,
    ) -> Self {
        let mut later = Box::new(plan::stages(product, tiling));
        Self {
            slot_len: borrowed.started.slot_bytes / size_of::<T>(),
            borrowed,
            stager: Stager::default(),
            finish: product.finish,
            most_in_flight: tiling.in_flight,
            sending: later.next(),
            later,
            launched: VecDeque::new(),
            retired: 0,
            arriving: VecDeque::new(),
            upload_slots: (0..SLOTS).collect(),
            download_slots: VecDeque::new(),
        }
    }

    fn is_done(&self) -> bool {
        self.sending.is_none() && self.launched.is_empty()
    }

    /// Stages and uploads one window, and queues its stage's product if it was the last.
    fn send(&mut self, workers: &WorkerPool) -> Result<bool> {
        let Some(stage) = &mut self.sending else { return Ok(false) };
        let most_launched = if stage.starts_afresh { 1 } else { self.most_in_flight };
        if self.launched.len() >= most_launched {
            return Ok(false);
        }
        let (lane, slot) = (&mut *self.borrowed.lane, self.upload_slots[0]);
        let Some(buffer) = lane.slot(slot)? else { return Ok(false) };

        let upload = stage.uploads.last_mut().expect("a stage uploads something");
        let (elements, lines) = next_window(upload, self.slot_len);
        upload.sent = elements.end;
        let start = Instant::now();
        self.stager.gather(workers, upload.from, elements, bytemuck::cast_slice_mut(buffer))?;
        lane.upload(slot, lines)?;
        self.borrowed.uploaded.add(lines.bytes(), start);
        self.upload_slots.rotate_left(1);
        stage.uploads.pop_if(|upload| upload.sent == upload.from.view().len());

        if stage.uploads.is_empty() {
            lane.mark(Queue::Upload, UPLOADED)?;
            lane.follow(Queue::Compute, UPLOADED)?;
            lane.multiply(&stage.product)?;
            lane.mark(Queue::Compute, marker(self.retired + self.launched.len()))?;
            self.launched.push_back(Launched { download: stage.download, requested: 0 });
            self.sending = self.later.next();
        }
        Ok(true)
    }

    /// Queues downloads, in order, into every free slot.
    fn request_results(&mut self) -> Result<()> {
        let lane = &mut *self.borrowed.lane;
        for (stage, launched) in (self.retired..).zip(&mut self.launched) {
            while let Some(Download { offset, to }) = launched.unrequested() {
                if self.download_slots.is_empty() && self.arriving.len() < DOWNLOAD_SLOTS {
                    self.download_slots.extend(self.upload_slots.pop_front());
                }
                // A slot that uploads have just given up may still be on its way.
                let Some(&slot) = self.download_slots.front() else { return Ok(()) };
                if lane.slot(slot)?.is_none() {
                    return Ok(());
                }
                if launched.requested == 0 {
                    lane.follow(Queue::Download, marker(stage))?;
                }
                let elements =
                    launched.requested..to.view().len().min(launched.requested + self.slot_len);
                let bytes = (offset + elements.start) * size_of::<T>()
                    ..(offset + elements.end) * size_of::<T>();
                lane.download(Lines::of(bytes), slot)?;
                self.download_slots.pop_front();
                launched.requested = elements.end;
                self.arriving.push_back(Window { stage, slot, to, elements });
            }
        }
        Ok(())
    }

    /// Finishes the oldest window into the output, if it has arrived.
    fn receive(&mut self, workers: &WorkerPool, output_touched: &mut bool) -> Result<bool> {
        let Some(Window { slot, to, elements, .. }) = self.arriving.front() else {
            return Ok(false);
        };
        let Some(sums) = self.borrowed.lane.slot(*slot)? else {
            return Ok(false);
        };
        *output_touched = true;
        let start = Instant::now();
        scatter(
            workers,
            bytemuck::cast_slice(sums),
            &Packing::Window(elements.clone()),
            self.finish,
            *to,
        )?;
        self.borrowed.downloaded.add(elements.len() * size_of::<T>(), start);
        self.download_slots.extend(self.arriving.pop_front().map(|window| window.slot));
        Ok(true)
    }

    /// Lets go of the oldest stage, if its memory is no longer needed.
    fn retire(&mut self) -> Result<bool> {
        let Some(oldest) = self.launched.front() else { return Ok(false) };
        let is_over = if oldest.download.is_some() {
            oldest.unrequested().is_none()
                && self.arriving.front().is_none_or(|window| window.stage != self.retired)
        } else {
            self.borrowed.lane.reached(marker(self.retired))?
        };
        if is_over {
            self.launched.pop_front();
            self.retired += 1;
        }
        Ok(is_over)
    }
}

fn marker(stage: usize) -> usize {
    stage % MOST_IN_FLIGHT
}

/// The next elements of an upload that fit a slot and one copy, and where they go.
fn next_window<T: Element>(upload: &Upload<'_, T>, slot_len: usize) -> (Range<usize>, Lines) {
    let view = upload.from.view();
    let line = if upload.pitch == view.cols { view.len() } else { view.cols };
    let (row, col) = (upload.sent / line, upload.sent % line);
    let width = slot_len.min(line - col);
    let count = if width == line { slot_len.min(view.len() - upload.sent) / line } else { 1 };
    let lines = Lines {
        offset: (upload.offset + row * upload.pitch + col) * size_of::<T>(),
        width: width * size_of::<T>(),
        count,
        pitch: upload.pitch * size_of::<T>(),
    };
    (upload.sent..upload.sent + count * width, lines)
}
