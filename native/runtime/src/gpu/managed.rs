//! One device's lanes, upload buffers, compute stream and memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use firesteel_core::device::{Device, Lane, Platform, SLOTS};
use firesteel_core::{Error, Extent, Precision, Result};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::allocator::{Allocator, Policy};
use super::bounce_buffer::BounceBuffers;
use super::buffers::Buffers;
use super::compute_stream::Numbered;
use super::tiling::Tiling;
use crate::pool::{Loan, Pool};
use crate::stats::{Activity, Meters};

/// Calls that run on a device at once. More could only share the same link.
const LANES: usize = 4;
/// Smaller windows spend more of their time waiting for their last task.
const LARGEST_SLOT: usize = 8 << 20;
const PAGE: usize = 4096;
/// The upload buffers that a device always has, one for each thread that loads rows. Each takes a
/// quarter of a slot. Spare staging memory doubles them, so that filling and sending overlap.
const UPLOAD_BUFFERS: usize = 16;
/// The page-locked memory that a device needs, in slots.
const STAGING_SLOTS: usize = LANES * SLOTS + UPLOAD_BUFFERS / 4;
/// The page-locked memory that gives one GPU the largest slots.
pub(crate) const FULL_STAGING: usize = STAGING_SLOTS * LARGEST_SLOT;
/// The most page-locked memory of one GPU.
pub(crate) const MOST_STAGING: usize = FULL_STAGING + UPLOAD_BUFFERS / 4 * LARGEST_SLOT;
/// A workspace of this size hides every copy behind the arithmetic; more would sit idle between
/// calls.
const LARGEST_WORKSPACE: usize = 2 << 30;
/// The smallest and the largest slab that chunks of rows share.
const ROW_SLABS: (usize, usize) = (32 << 20, 1 << 30);
/// The slab that small matrices share. All of them must be evicted to free it, so it stays small.
const MATRIX_SLAB: usize = 32 << 20;

/// One entry of a context's device list. The device starts on its first call.
pub(super) struct ManagedDevice<D: Device> {
    ordinal: usize,
    memory_limit: Option<usize>,
    slot_bytes: usize,
    upload_buffers: usize,
    started: OnceCell<Started<D>>,
    meters: Meters,
}

pub(crate) struct Started<D: Device> {
    lanes: Pool<D::Lane>,
    pub(super) slot_bytes: usize,
    pub(super) compute_stream: OnceCell<Mutex<Numbered<D::ComputeStream>>>,
    pub(super) upload_buffers: Pool<D::UploadBuffer>,
    pub(super) upload_buffer_bytes: usize,
    /// Workspaces under the device's limit. The allocators' slabs are reserved from the same limit.
    pub(super) workspaces: Pool<Arc<D::Memory>>,
    /// Whether no setting fixed the device's limit.
    has_default_limit: bool,
    /// Bytes that count as held, but that the driver has not yet handed over.
    pub(super) on_order: AtomicUsize,
    pub(super) rows: Allocator<D::Memory>,
    pub(super) matrices: Allocator<D::Memory>,
    pub(super) buffers: Buffers<D::Memory>,
    pub(super) bounce_buffers: BounceBuffers<D::Memory>,
    pub(super) calls: AtomicU64,
    pub(super) meters: Meters,
    pub(crate) device: D,
}

/// A lane on loan to one call, with the workspace that the call reserved.
pub(crate) struct BorrowedLane<'a, D: Device> {
    pub(super) lane: Loan<'a, D::Lane>,
    pub(super) uploaded: Traffic,
    pub(super) downloaded: Traffic,
    /// A call that has itself waited for all its work clears this.
    pub(super) needs_finish: bool,
    workspace: Option<Loan<'a, Arc<D::Memory>>>,
    pub(super) started: &'a Started<D>,
}

/// The bytes that one call copied in one direction, and its time for that.
#[derive(Default)]
pub(super) struct Traffic(usize, Duration);

impl Traffic {
    pub(super) fn add(&mut self, bytes: usize, start: Instant) {
        *self = Self(self.0 + bytes, self.1 + start.elapsed());
    }
}

impl<D: Device> ManagedDevice<D> {
    pub(super) fn new(
        ordinal: usize,
        memory_limit: Option<usize>,
        staging_limit: usize,
        meters: Meters,
    ) -> Self {
        let slot_bytes = staging_limit.min(FULL_STAGING) / STAGING_SLOTS / PAGE * PAGE;
        let upload_buffers =
            UPLOAD_BUFFERS + staging_limit.saturating_sub(FULL_STAGING) / (LARGEST_SLOT / 4);
        Self { ordinal, memory_limit, slot_bytes, upload_buffers, started: OnceCell::new(), meters }
    }

    pub(super) fn ordinal(&self) -> usize {
        self.ordinal
    }

    pub(super) fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    pub(super) fn calls(&self) -> u64 {
        self.started.get().map_or(0, |started| started.calls.load(Relaxed))
    }

    pub(super) fn started(&self) -> Option<&Started<D>> {
        self.started.get()
    }

    pub(super) fn page_locked_bytes(&self) -> usize {
        self.started.get().map_or(0, |started| {
            started.lanes.held() * SLOTS * self.slot_bytes
                + started.upload_buffers.held() * started.upload_buffer_bytes
        })
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.started.get().map_or(0, |started| started.workspaces.held())
    }

    pub(super) fn resident_bytes(&self) -> usize {
        self.started.get().map_or(0, |started| {
            started.rows.used() + started.matrices.used() + started.buffers.used()
        })
    }

    pub(super) fn start(&self, platform: &impl Platform<Device = D>) -> Result<&Started<D>> {
        let slot_bytes = self.slot_bytes;
        if slot_bytes == 0 {
            return Err(Error::OutOfMemory(format!(
                "hostMemoryLimit leaves no room for staging: allow {} bytes for each device",
                2 * STAGING_SLOTS * PAGE
            )));
        }
        self.started.get_or_try_init(|| {
            let (meters, startup) = (&self.meters, &self.meters[Activity::Startup]);
            let device = startup.time(0, || platform.open(self.ordinal, Arc::clone(startup)))?;
            let limit = match self.memory_limit {
                Some(limit) => limit,
                None => default_limit(device.free_memory()?),
            };
            let slab = MATRIX_SLAB.min(limit / 16);
            let allocator = |shared_sizes, is_pool| {
                Allocator::new(Policy { shared_sizes, is_pool }, meters.clone())
            };
            Ok(Started {
                lanes: Pool::new(LANES, LANES),
                slot_bytes,
                compute_stream: OnceCell::new(),
                upload_buffers: Pool::new(self.upload_buffers, self.upload_buffers),
                upload_buffer_bytes: slot_bytes / 4,
                workspaces: Pool::new(limit, usize::MAX),
                has_default_limit: self.memory_limit.is_none(),
                on_order: AtomicUsize::new(0),
                rows: allocator(ROW_SLABS.0..=ROW_SLABS.1, false),
                matrices: allocator(slab..=slab, true),
                buffers: Buffers::new(slab, meters),
                bounce_buffers: BounceBuffers::new(),
                calls: AtomicU64::new(0),
                meters: meters.clone(),
                device,
            })
        })
    }

    /// Waits for a lane, and counts a call.
    pub(super) fn borrow_lane(
        &self,
        platform: &impl Platform<Device = D>,
    ) -> Result<BorrowedLane<'_, D>> {
        self.start(platform)?
            .borrow_lane()
            .inspect(|lane| _ = lane.started.calls.fetch_add(1, Relaxed))
    }
}

fn default_limit(available: usize) -> usize {
    available / 10 * 9
}

impl<D: Device> Started<D> {
    /// Raises a default limit by what others have freed. It asks the driver, so it is for when the
    /// limit is in the way.
    pub(crate) fn follow_free_memory(&self) {
        if !self.has_default_limit {
            return;
        }
        let held = || self.workspaces.held().saturating_sub(self.on_order.load(SeqCst));
        let before = held();
        // After a failure the limit stays, and the work that follows reports what is wrong.
        if let Ok(free) = self.device.free_memory() {
            self.workspaces.raise_limit(default_limit(free + before.min(held())));
        }
    }

    /// Raises a default limit if it leaves less than `bytes`.
    pub(super) fn widen_for(&self, bytes: usize) {
        if bytes > self.workspaces.lendable() {
            self.follow_free_memory();
        }
    }

    fn open_lane(&self) -> Result<D::Lane> {
        let open = || self.device.open_lane(self.slot_bytes);
        self.meters[Activity::Startup].time(SLOTS * self.slot_bytes, open)
    }

    /// Opens now the lanes that calls would open when they first need them.
    pub(crate) fn open_all_lanes(&self) -> Result<()> {
        self.lanes.fill(|| self.open_lane())
    }

    /// Waits for a lane.
    pub(super) fn borrow_lane(&self) -> Result<BorrowedLane<'_, D>> {
        let lane = self.lanes.take(1, |_| self.open_lane())?;
        let (uploaded, downloaded) = Default::default();
        Ok(BorrowedLane {
            lane,
            uploaded,
            downloaded,
            needs_finish: true,
            workspace: None,
            started: self,
        })
    }
}

impl<D: Device> BorrowedLane<'_, D> {
    /// Waits for a workspace.
    pub(super) fn reserve_bytes(&mut self, bytes: usize) -> Result<()> {
        let started = self.started;
        started.widen_for(bytes);
        let workspace =
            started.workspaces.take(bytes, |bytes| started.allocate(bytes).map(Arc::new));
        let workspace = workspace.map_err(|error| match error {
            Error::OutOfMemory(cause) => {
                Error::OutOfMemory(format!("no workspace under deviceMemoryLimit: {cause}"))
            }
            other => other,
        })?;
        self.lane.begin(Arc::clone(&workspace));
        self.workspace = Some(workspace);
        Ok(())
    }

    /// Tiles a product to fit the limit, and waits for the memory that those tiles need.
    pub(super) fn reserve_workspace(
        &mut self,
        extent: Extent,
        precision: Precision,
    ) -> Result<Tiling> {
        let whole = (extent.elements() as usize).saturating_mul(precision.bytes());
        self.started.widen_for(whole.min(LARGEST_WORKSPACE));
        let limit = self.started.workspaces.limit();
        let mut capacity = self.started.workspaces.lendable().min(LARGEST_WORKSPACE);
        let mut shortage = None;
        while let Some(tiling) = Tiling::choose(extent, precision, capacity) {
            match self.reserve_bytes(tiling.bytes()) {
                Ok(()) => return Ok(tiling),
                // Someone else has the memory that the limit promised. Smaller tiles may fit.
                Err(error @ Error::OutOfMemory(_)) => {
                    (capacity, shortage) = (tiling.bytes() / 2, Some(error));
                }
                Err(error) => return Err(error),
            }
        }
        Err(shortage.unwrap_or_else(|| {
            Error::OutOfMemory(format!(
                "deviceMemoryLimit is {limit} bytes, too little for even the smallest tile of a \
                 product"
            ))
        }))
    }
}

impl<D: Device> Drop for BorrowedLane<'_, D> {
    /// After an error or a panic, work may still be queued on memory that is about to be lent on.
    fn drop(&mut self) {
        if self.needs_finish && self.lane.finish().is_err() {
            self.lane.discard();
        }
        let both = [(Activity::Upload, &self.uploaded), (Activity::Download, &self.downloaded)];
        for (activity, &Traffic(bytes, took)) in both.into_iter().filter(|it| it.1.0 > 0) {
            self.started.meters[activity].add(bytes, took);
        }
    }
}
