//! What holds each location's memory, and what that leaves for a call.

use firesteel_core::device::Platform;
use firesteel_core::{Error, Result};
use firesteel_cpu::HostBlock;

use super::{Location, Storage, Use};
use crate::Context;
use crate::gpu::ALIGNMENT;

/// Whether a call has anywhere else to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// The call can fall back, so leases that shut it out are not worth a collection.
    Preferred,
    OnlyHere,
}

impl<P: Platform> Context<P> {
    /// Refuses a call that no eviction could help, before it stops any other call. Otherwise
    /// returns the bytes that the call needs at once.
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

    /// The scratch memory for a call: at most half of what its operands leave. As a power of two,
    /// the budget does not follow each change in what others hold.
    pub(crate) fn scratch_budget(&self, location: Location, operands: usize) -> usize {
        let (spare, most) = match self.gpus.at(location) {
            Ok(started) => {
                (self.movable_bytes(location).saturating_sub(operands), started.headroom())
            }
            Err(_) => {
                let others = self.cpu.scratch.reserved().saturating_add(operands);
                (self.cpu.limit().saturating_sub(others), usize::MAX)
            }
        };
        1 << (spare / 2).clamp(1, most).ilog2()
    }

    /// Whether matrices, or their pool, have taken memory that workspaces could have.
    pub(super) fn is_crowded(&self, device: usize) -> bool {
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

    fn leased_bytes(&self, location: Location) -> usize {
        self.memory.leased_bytes.lock().get(&location).copied().unwrap_or(0)
    }

    /// The error for a call that got no memory. It says what holds the location's limit.
    pub(super) fn shortage(&self, location: Location, needed: usize, cause: &str) -> Error {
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

    /// What holds the host's limit, for a message.
    pub(crate) fn host_usage(&self) -> String {
        self.reclaim_staging();
        let limit = self.settings.host_memory_limit;
        format!(
            "hostMemoryLimit is {limit} bytes, of which {} are set aside for staging, running work \
             holds {}, and open matrices, buffers, builders and training rows hold {}",
            (limit & !7) - self.cpu.limit(),
            self.cpu.turns.held(),
            self.cpu.resident_bytes()
        )
    }
}
