//! Finds memory, with more and more effort: the pool, eviction, a collection, compaction.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use firesteel_core::device::Platform;
use firesteel_core::{Error, Result};
use firesteel_cpu::HostBlock;

use super::{Allocation, Listing, Location, MemoryOf, Storage, Tenure, Use};
use crate::Context;
use crate::gpu::ALIGNMENT;
use crate::stats::Activity;

/// How far an allocation goes. All but the first need the gate alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// It may release the pool.
    Pool,
    /// It may also wait for workspaces to come back, and evict.
    Evict,
    /// And it takes no byte more than it needs.
    Exact,
}

/// Whether a call has anywhere else to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// It can fall back, so leases that shut it out are not worth a collection.
    Preferred,
    OnlyHere,
}

impl<P: Platform> Context<P> {
    pub(super) fn allocate(
        &self,
        location: Location,
        bytes: usize,
        effort: Effort,
    ) -> Result<Allocation<MemoryOf<P>>> {
        let is_alone = effort != Effort::Pool;
        let place = match location {
            Location::Host if is_alone => {
                self.shed_until(|| self.cpu.allocate(bytes, true))?.map(Allocation::Host)
            }
            Location::Host => self.cpu.allocate(bytes, false)?.map(Allocation::Host),
            Location::Device(device) => {
                let started = self.gpus.at(location)?;
                let attempt = || started.allocate_matrix(bytes, is_alone, effort == Effort::Exact);
                if is_alone { self.evict_until(device, attempt)? } else { attempt()? }
                    .map(Allocation::Device)
            }
        };
        place.ok_or_else(|| {
            Error::OutOfMemory(format!("there is no room for {bytes} bytes on {location}"))
        })
    }

    /// Refuses a call that no eviction could help, before it stops any other.
    pub(super) fn check_need(
        &self,
        location: Location,
        operands: &[Use<'_, P>],
        scratch: usize,
        urgency: Urgency,
    ) -> Result<usize> {
        let (limit, size_for): (_, fn(usize) -> usize) = match location {
            Location::Host => {
                self.reclaim_staging();
                (self.cpu.limit(), HostBlock::size_for)
            }
            Location::Device(_) => {
                self.gpus.at(location)?.follow_free_memory();
                (self.gpus.at(location)?.limit(), |bytes| bytes.next_multiple_of(ALIGNMENT))
            }
        };
        let total = |counts: &dyn Fn(&Storage<P>) -> bool| {
            let sizes = operands.iter().filter(|it| counts(it.0)).map(|it| it.0.bytes);
            sizes.chain([scratch]).map(size_for).fold(0, usize::saturating_add)
        };
        let needed = total(&|_| true);
        let fits = || {
            let unleased = total(&|storage| !storage.is_leased_at(location));
            location == Location::Host || unleased <= self.movable_bytes(location)
        };
        let collect_and_fits = || {
            self.collect();
            fits()
        };
        if needed <= limit && (fits() || (urgency == Urgency::OnlyHere && collect_and_fits())) {
            return Ok(needed);
        }
        Err(self.shortage(
            location,
            needed,
            &format!("there is no room for {needed} bytes on {location}"),
        ))
    }

    /// What leases, buffers and training rows leave of a device's limit.
    fn movable_bytes(&self, location: Location) -> usize {
        self.gpus.at(location).map_or(0, |started| {
            started.limit().saturating_sub(
                self.leased_bytes(location) + started.buffer_bytes() + started.row_bytes(),
            )
        })
    }

    /// At most half of what operands of these bytes leave. As a power of two, it does not follow
    /// each change in what others hold.
    pub(crate) fn scratch_budget(&self, location: Location, operands: usize) -> usize {
        let (room, most) = match self.gpus.at(location) {
            Ok(started) => {
                (self.movable_bytes(location).saturating_sub(operands), started.headroom())
            }
            Err(_) => {
                let others = self.cpu.scratch.reserved().saturating_add(operands);
                (self.cpu.limit().saturating_sub(others), usize::MAX)
            }
        };
        1 << (room / 2).clamp(1, most).ilog2()
    }

    /// Whether matrices, or their pool, have taken room that workspaces could have.
    fn is_crowded(&self, device: usize) -> bool {
        let location = Location::Device(device);
        self.gpus.at(location).is_ok_and(|started| {
            let can_all_go = self.leased_bytes(location) + started.buffer_bytes() == 0;
            started.lacks_headroom(if can_all_go {
                usize::MAX
            } else {
                self.movable_bytes(location) / 2
            })
        })
    }

    /// With the gate alone, does all that can be done for a call that needs these bytes at once.
    pub(super) fn insist<R>(
        &self,
        location: Location,
        needed: usize,
        attempt: impl Fn(Effort) -> Result<R>,
    ) -> Result<R> {
        let is_short = |outcome: &Result<R>| matches!(outcome, Err(Error::OutOfMemory(_)));
        let mut outcome = attempt(Effort::Evict);
        if is_short(&outcome) {
            self.collect();
            outcome = attempt(Effort::Evict);
        }
        // The operands themselves may lie so that they waste the room that is missing.
        if let Location::Device(device) = location
            && is_short(&outcome)
        {
            self.evict_until(device, || Ok(None::<()>))?;
            self.gpus.at(location)?.release_pool();
            outcome = attempt(Effort::Exact);
        }
        match outcome {
            Err(Error::OutOfMemory(cause)) => Err(self.shortage(location, needed, &cause)),
            outcome => outcome,
        }
    }

    /// Has the JVM collect its garbage, and free what was never closed.
    pub(crate) fn collect(&self) {
        let held = |stats: crate::Stats| stats.resident_host_bytes + stats.resident_device_bytes;
        let (start, before) = (Instant::now(), held(self.stats()));
        (self.hooks.collect)();
        self.streams.settle();
        self.meters[Activity::Collection]
            .add(before.saturating_sub(held(self.stats())), start.elapsed());
    }

    fn leased_bytes(&self, location: Location) -> usize {
        self.memory.leased_bytes.lock().get(&location).copied().unwrap_or(0)
    }

    fn shortage(&self, location: Location, needed: usize, cause: &str) -> Error {
        let (leased, host) = (self.leased_bytes(location), self.host_usage());
        let locked = format!("Locked: {needed} bytes for this call's operands, {leased} by leases");
        Error::OutOfMemory(match self.gpus.at(location) {
            Err(_) => format!("{cause}. {locked}. {host}"),
            Ok(started) => format!(
                "{cause}. deviceMemoryLimit is {} bytes, and the driver has {} free. {locked}, {} by \
                 training rows, {} by buffers. Matrices hold {} there, and can be evicted only to \
                 the host: {host}",
                started.limit(),
                started.free_bytes().unwrap_or(0),
                started.row_bytes(),
                started.buffer_bytes(),
                started.matrix_bytes(),
            ),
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
    fn evict_until<R>(
        &self,
        device: usize,
        mut attempt: impl FnMut() -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        // Shedding one matrix's host copy for another's is a last resort.
        for may_shed in [false, true] {
            let mut last = (device, 0);
            let mut outcome = attempt()?;
            while let (None, Some((key, storage))) = (&outcome, self.listed_after(last)) {
                if key.0 != device {
                    break;
                }
                last = key;
                if self.evict(&storage, device, may_shed)? {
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
    fn evict(&self, storage: &Arc<Storage<P>>, device: usize, may_shed: bool) -> Result<bool> {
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
            let attempt = || self.cpu.allocate(storage.bytes, true);
            let block = if may_shed { self.shed_until(attempt)? } else { attempt()? };
            let Some(mut place) = block.map(Allocation::Host) else { return Ok(false) };
            storage.fill(&copies, Location::Host, &mut place)?;
            storage.add_copy(&mut copies, Location::Host, place);
        }
        storage.free_copies(&mut copies, |other| other == location);
        self.meters[Activity::Eviction].add(storage.bytes, start.elapsed());
        Ok(true)
    }

    /// Frees the host copies of matrices that are on a device too, until `attempt` succeeds.
    fn shed_until<R>(&self, mut attempt: impl FnMut() -> Result<Option<R>>) -> Result<Option<R>> {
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

    /// Makes matrices give way to something else that wants memory at a location.
    pub(crate) fn displace<R>(
        &self,
        location: Location,
        mut attempt: impl FnMut() -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        let mut outcome = attempt()?;
        if outcome.is_none() && location == Location::Host {
            self.reclaim_staging();
            outcome = attempt()?;
        }
        if outcome.is_some() || !self.gpus.hold_matrices() {
            return Ok(outcome);
        }
        self.streams.settle();
        let _gate = self.memory.gate.write();
        let Location::Device(device) = location else { return self.shed_until(attempt) };
        self.evict_until(device, || {
            self.gpus.at(location)?.release_pool();
            attempt()
        })
    }

    /// Does all that can be done for a buffer of these bytes, which `attempt` allocates.
    pub(crate) fn room_for_buffer<R>(
        &self,
        location: Location,
        bytes: usize,
        attempt: impl Fn() -> Result<Option<R>>,
    ) -> Result<R> {
        self.streams.reap();
        let mut found = attempt()?;
        if found.is_none() {
            self.streams.settle();
            self.check_need(location, &[], bytes, Urgency::OnlyHere)?;
            found = self.displace(location, &attempt)?;
        }
        if found.is_none() {
            self.collect();
            found = self.displace(location, &attempt)?;
        }
        if found.is_none() && location == Location::Host {
            found = self.in_turn((Tenure::Open, bytes), &mut || Ok(()), &mut || attempt())?;
        }
        let cause = || format!("there is no room for {bytes} bytes on {location}");
        found.ok_or_else(|| self.shortage(location, bytes, &cause()))
    }

    /// Runs a call that borrows workspaces, after evicting matrices if they leave it too little.
    /// `attempt` is run again only after a failure for which `lacked_memory` holds.
    pub(crate) fn with_workspaces<R, E: From<Error>>(
        &self,
        attempt: impl Fn() -> std::result::Result<R, E>,
        lacked_memory: impl Fn(&E) -> bool,
    ) -> std::result::Result<R, E> {
        let is_short =
            |outcome: &std::result::Result<R, E>| outcome.as_ref().is_err_and(&lacked_memory);
        if self.gpus.all_started().all(|(device, _)| !self.is_crowded(device)) {
            let outcome = attempt();
            if !is_short(&outcome) || !self.gpus.hold_matrices() {
                return outcome;
            }
        }
        self.streams.settle();
        // Alone, so that no matrix takes the room again before the call has borrowed it.
        let _gate = self.memory.gate.write();
        let clear_and_attempt = |wholly: bool| {
            for (device, started) in self.gpus.all_started() {
                self.evict_until(device, || {
                    started.release_pool();
                    Ok((!wholly && !self.is_crowded(device)).then_some(()))
                })?;
            }
            attempt()
        };
        let outcome = clear_and_attempt(false);
        if !is_short(&outcome) {
            return outcome;
        }
        self.collect();
        clear_and_attempt(true)
    }

    /// Gives memory that is kept for later calls back to the driver and the system.
    pub fn release_pools(&self) {
        self.streams.settle();
        self.cpu.release_scratch();
        for (_, started) in self.gpus.all_started() {
            started.release_pool();
            started.release_workspaces();
        }
    }
}
