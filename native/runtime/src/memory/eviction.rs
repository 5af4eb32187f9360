//! Allocates memory for matrices, and evicts the least recently used to make way.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use firesteel_core::device::Platform;
use firesteel_core::{Error, Result};

use super::{Allocation, Listing, Location, MemoryOf, Storage};
use crate::Context;
use crate::stats::Activity;

/// How far an allocation goes. All but the first effort need the gate alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// The allocation may release the pool.
    Pool,
    /// The allocation may also wait for workspaces to come back, and evict.
    Evict,
    /// The allocation may evict, and takes no byte more than it needs.
    Exact,
}

impl<P: Platform> Context<P> {
    pub(super) fn allocate(
        &self,
        location: Location,
        bytes: usize,
        effort: Effort,
    ) -> Result<Allocation<MemoryOf<P>>> {
        let is_alone = effort != Effort::Pool;
        let allocation = match location {
            Location::Host if is_alone => self
                .drop_host_copies_until(|| self.cpu.allocate_matrix(bytes, true))?
                .map(Allocation::Host),
            Location::Host => self.cpu.allocate_matrix(bytes, false)?.map(Allocation::Host),
            Location::Device(device) => {
                let started = self.gpus.at(location)?;
                let attempt = || started.allocate_matrix(bytes, is_alone, effort == Effort::Exact);
                if is_alone { self.evict_until(device, attempt)? } else { attempt()? }
                    .map(Allocation::Device)
            }
        };
        allocation.ok_or_else(|| {
            Error::OutOfMemory(format!("there is no room for {bytes} bytes on {location}"))
        })
    }

    /// The storage whose copy on a device is listed next after a time.
    fn listed_after(&self, (device, time): Listing) -> Option<(Listing, Arc<Storage<P>>)> {
        let recency = self.memory.recency.lock();
        recency
            .range((device, time + 1)..)
            .find_map(|(key, storage)| Some((*key, storage.upgrade()?)))
    }

    /// Evicts a device's matrices, the least recently used first, until `attempt` succeeds.
    pub(super) fn evict_until<R>(
        &self,
        device: usize,
        mut attempt: impl FnMut() -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        // Dropping one matrix's host copy for another's is a last resort.
        for may_drop_host_copies in [false, true] {
            let mut last = (device, 0);
            let mut outcome = attempt()?;
            while let (None, Some((key, storage))) = (&outcome, self.listed_after(last)) {
                if key.0 != device {
                    break;
                }
                last = key;
                if self.evict(&storage, device, may_drop_host_copies)? {
                    outcome = attempt()?;
                }
            }
            if outcome.is_some() {
                return Ok(outcome);
            }
        }
        Ok(None)
    }

    /// Frees a copy on a device, unless it has to stay or was used since it was listed.
    fn evict(
        &self,
        storage: &Arc<Storage<P>>,
        device: usize,
        may_drop_host_copies: bool,
    ) -> Result<bool> {
        let (start, location) = (Instant::now(), Location::Device(device));
        let Some(mut copies) = storage.copies.try_write() else { return Ok(false) };
        let Some(copy) = copies.iter_mut().find(|copy| copy.location == location) else {
            return Ok(false);
        };
        let last_used = storage.last_used.load(Relaxed);
        if last_used > copy.listed_at {
            let mut recency = self.memory.recency.lock();
            recency.remove(&(device, std::mem::replace(&mut copy.listed_at, last_used)));
            recency.insert((device, last_used), Arc::downgrade(storage));
            return Ok(false);
        }
        if storage.is_leased_at(location) {
            return Ok(false);
        }
        if copies.len() == 1 {
            let attempt = || self.cpu.allocate_matrix(storage.bytes, true);
            let block = if may_drop_host_copies {
                self.drop_host_copies_until(attempt)?
            } else {
                attempt()?
            };
            let Some(mut allocation) = block.map(Allocation::Host) else { return Ok(false) };
            storage.fill(&copies, Location::Host, &mut allocation)?;
            storage.add_copy(&mut copies, Location::Host, allocation);
        }
        storage.free_copies(&mut copies, |other| other == location);
        self.meters[Activity::Eviction].add(storage.bytes, start.elapsed());
        Ok(true)
    }

    /// Frees the host copies of matrices that are on a device too, until `attempt` succeeds.
    pub(super) fn drop_host_copies_until<R>(
        &self,
        mut attempt: impl FnMut() -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        let (mut outcome, mut last) = (attempt()?, (0, 0));
        while let (None, Some((key, storage))) = (&outcome, self.listed_after(last)) {
            last = key;
            let has_spare = |copies: &&mut Vec<super::storage::Replica<_>>| {
                copies.len() > 1 && copies.iter().any(|copy| copy.location == Location::Host)
            };
            let mut guard =
                storage.copies.try_write().filter(|_| !storage.is_leased_at(Location::Host));
            if let Some(copies) = guard.as_deref_mut().filter(has_spare) {
                storage.free_copies(copies, |location| location == Location::Host);
                outcome = attempt()?;
            }
        }
        Ok(outcome)
    }
}
