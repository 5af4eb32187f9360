//! Memory that takes an upload whose target is still in use.
//!
//! A copy queued on the compute stream then moves it there. So the caller need not wait, and one
//! batch uploads while the last is computed.

use firesteel_core::Result;
use firesteel_core::device::Device;
use parking_lot::Mutex;

use super::allocator::{Allocator, Policy, Region};
use super::managed::Started;
use crate::stats::Meters;

/// Bounce buffers stay in the pool, where two larger ones would be missed more than a wait would.
const LARGEST_BOUNCE_BUFFER: usize = 256 << 20;

pub(super) struct BounceBuffers<M> {
    allocator: Allocator<M>,
    /// The latest bounce buffer is held back until the next has been used, so that two take turns.
    last: Mutex<Option<Region<M>>>,
}

impl<M> BounceBuffers<M> {
    pub(super) fn new() -> Self {
        let policy = Policy { shared_sizes: 0..=0, is_pool: true };
        Self { allocator: Allocator::new(policy, Meters::default()), last: Mutex::new(None) }
    }

    pub(super) fn put_back(&self, bounce_buffer: Region<M>) {
        *self.last.lock() = Some(bounce_buffer);
    }

    /// Returns whether any memory went back to the driver.
    pub(super) fn release(&self) -> bool {
        let held = self.allocator.held();
        *self.last.lock() = None;
        self.allocator.release();
        self.allocator.held() < held
    }
}

impl<D: Device> Started<D> {
    /// Returns `None` if the upload should go straight to its target. A bounce buffer evicts
    /// nothing.
    pub(super) fn bounce_buffer_for(
        &self,
        target: &Region<D::Memory>,
        bytes: usize,
    ) -> Result<Option<Region<D::Memory>>> {
        if bytes > LARGEST_BOUNCE_BUFFER || !self.may_be_busy(target)? {
            return Ok(None);
        }
        let grow = |sizes| self.grow_gently(sizes);
        self.bounce_buffers.allocator.allocate(bytes.next_power_of_two(), false, &grow)
    }
}
