//! What the scheduler needs of an accelerator. CUDA implements it, and so do host-backed test
//! devices.

use std::ops::Range;
use std::sync::Arc;

use crate::{Precision, Result, Strided};

/// The staging slots in a lane.
pub const SLOTS: usize = 6;
/// The markers in a lane.
pub const MARKERS: usize = 9;

/// Finds devices.
pub trait Platform: Send + Sync {
    /// The kind of device found.
    type Device: Device;

    /// How many devices there are, or why there are none.
    fn device_count(&self) -> Result<usize>;

    /// Starts a device.
    fn open(&self, ordinal: usize) -> Result<Self::Device>;

    /// What was found and what was not, in lines for people.
    fn describe(&self) -> String;
}

/// One started accelerator.
pub trait Device: Send + Sync {
    /// An allocation, freed on drop.
    type Memory: Send + Sync;
    /// See [`Lane`].
    type Lane: Lane<Memory = Self::Memory> + Multiplies + DotsRows;

    /// The bytes that nobody has allocated.
    fn free_memory(&self) -> Result<usize>;

    /// Allocates device memory.
    fn allocate(&self, bytes: usize) -> Result<Self::Memory>;

    /// Makes a lane with [`SLOTS`] staging slots of this size.
    fn open_lane(&self, slot_bytes: usize) -> Result<Self::Lane>;
}

/// One of a lane's queues. Each runs its work in order, and independently of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Copies to the device.
    Upload,
    /// Kernels.
    Compute,
    /// Copies from the device.
    Download,
}

/// Equally spaced lines of bytes in a lane's workspace.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    /// Where the first starts.
    pub offset: usize,
    /// The length of each.
    pub width: usize,
    /// How many there are.
    pub count: usize,
    /// The step from one's start to the next's.
    pub pitch: usize,
}

/// Queues, markers and page-locked staging slots that one call at a time uses.
///
/// Only [`finish`](Self::finish) waits; everything else queues work or asks about it.
pub trait Lane: Send {
    /// The device's allocations.
    type Memory;

    /// Sets the memory that offsets refer to, and keeps it alive until [`finish`](Self::finish).
    fn begin(&mut self, workspace: Arc<Self::Memory>);

    /// A staging slot, or `None` while a copy is using it.
    fn slot(&mut self, slot: usize) -> Result<Option<&mut [u8]>>;

    /// Queues a copy of the start of a slot, where the lines are packed, to the workspace.
    fn upload(&mut self, slot: usize, to: Lines) -> Result<()>;

    /// Queues a copy of workspace bytes to the start of a slot.
    fn download(&mut self, from: Range<usize>, slot: usize) -> Result<()>;

    /// Puts one of the [`MARKERS`] behind the work in a queue.
    fn mark(&mut self, queue: Queue, marker: usize) -> Result<()>;

    /// Holds a queue's later work back until the marker, where it is now, has been reached.
    fn follow(&mut self, queue: Queue, marker: usize) -> Result<()>;

    /// Whether the work before a marker is done.
    fn reached(&mut self, marker: usize) -> Result<bool>;

    /// Waits for all queued work, and lets go of the workspace.
    fn finish(&mut self) -> Result<()>;
}

/// C = alpha A B, or C += alpha A B, on views of a lane's workspace that have a unit stride.
#[derive(Clone, Copy, Debug)]
pub struct DeviceProduct {
    /// The element type, in which the views count.
    pub precision: Precision,
    /// Scales the product.
    pub alpha: f64,
    /// Whether to add to C rather than replace it.
    pub accumulate: bool,
    /// The left factor.
    pub a: Strided,
    /// The right factor.
    pub b: Strided,
    /// The output.
    pub c: Strided,
}

/// Dense matrix products.
pub trait Multiplies {
    /// Queues a product on [`Queue::Compute`].
    fn multiply(&mut self, product: &DeviceProduct) -> Result<()>;
}

/// A few rows times a vector, straight from staging memory.
pub trait DotsRows {
    /// Computes the sums, and waits for them. The slot holds the vector, then the rows, then room
    /// for the sums, all `f64`.
    fn row_dots(&mut self, slot: usize, rows: usize, width: usize) -> Result<()>;
}
