//! The bytes behind a matrix and its views.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use firesteel_core::device::Platform;
use firesteel_core::{Access, Result, ranges, zeroed};
use parking_lot::{Mutex, RwLock};

use super::{Allocation, Location, MemoryOf};
use crate::Context;

/// What crosses the host at once on its way between devices.
const BOUNCE_BYTES: usize = 16 << 20;

pub(crate) struct Storage<P: Platform> {
    pub(crate) bytes: usize,
    /// The device that computes what is written here, counted round and round the list.
    pub(crate) home: AtomicUsize,
    pub(super) last_used: AtomicU64,
    /// Counts the calls that have locked the storage for writing.
    pub(crate) version: AtomicU64,
    /// The list is empty only until the first write.
    pub(super) copies: RwLock<Vec<Replica<MemoryOf<P>>>>,
    /// Leases are added only with `copies` locked, but may end at any time.
    pub(super) leases: Mutex<Vec<(Location, Access)>>,
    pub(crate) context: Arc<Context<P>>,
}

/// One current copy.
pub(super) struct Replica<M> {
    pub(super) location: Location,
    pub(super) allocation: Allocation<M>,
    /// For a copy on a device, its time in the manager's `recency`.
    pub(super) listed_at: u64,
}

impl<P: Platform> Storage<P> {
    /// The `home` of a storage that only the CPU computes.
    pub(crate) const NO_DEVICE: usize = usize::MAX;

    /// A storage that has no memory yet.
    pub(crate) fn new(context: &Arc<Context<P>>, bytes: usize, home: usize) -> Arc<Self> {
        let (last_used, version, copies, leases) = Default::default();
        let context = Arc::clone(context);
        Arc::new(Self { bytes, home: home.into(), last_used, version, copies, leases, context })
    }

    /// Where there are copies.
    pub(crate) fn locations(&self) -> Vec<Location> {
        let _gate = self.context.memory.gate.read();
        self.copies.read().iter().map(|copy| copy.location).collect()
    }

    /// Visits a copy, the host's if there is one, which meanwhile neither changes nor goes.
    pub(crate) fn visit<R>(
        &self,
        visit: impl FnOnce(Location, &Allocation<MemoryOf<P>>) -> R,
    ) -> R {
        let (_gate, copies) = (self.context.memory.gate.read(), self.copies.read());
        self.touch();
        let source = best_source(&copies).expect("a matrix is written before it is read");
        visit(source.location, &source.allocation)
    }

    pub(super) fn touch(&self) {
        self.last_used.store(self.context.memory.clock.fetch_add(1, Relaxed), Relaxed);
    }

    pub(super) fn add_copy(
        self: &Arc<Self>,
        copies: &mut Vec<Replica<MemoryOf<P>>>,
        location: Location,
        allocation: Allocation<MemoryOf<P>>,
    ) {
        let listed_at = self.last_used.load(Relaxed);
        if let Location::Device(device) = location {
            self.context.memory.recency.lock().insert((device, listed_at), Arc::downgrade(self));
        }
        copies.push(Replica { location, allocation, listed_at });
    }

    pub(super) fn free_copies(
        &self,
        copies: &mut Vec<Replica<MemoryOf<P>>>,
        at: impl Fn(Location) -> bool,
    ) {
        for copy in copies.extract_if(.., |copy| at(copy.location)) {
            if let Location::Device(device) = copy.location {
                self.context.memory.recency.lock().remove(&(device, copy.listed_at));
            }
        }
    }

    /// Fills new memory at `location` from the other copies, if there are any.
    pub(super) fn fill(
        &self,
        copies: &[Replica<MemoryOf<P>>],
        location: Location,
        allocation: &mut Allocation<MemoryOf<P>>,
    ) -> Result<()> {
        let Some(source) = best_source(copies) else { return Ok(()) };
        let (context, bytes) = (&self.context, self.bytes);
        let (workers, device) = (&context.cpu.workers, |location| context.gpus.at(location));
        match (&source.allocation, allocation) {
            (Allocation::Host(from), Allocation::Device(to)) => {
                device(location)?.write_bytes(workers, &from[..bytes], to, 0)
            }
            (Allocation::Device(from), Allocation::Host(to)) => {
                device(source.location)?.read_bytes(workers, from, 0, &mut to[..bytes])
            }
            (Allocation::Device(from), Allocation::Device(to)) => {
                let mut bounce = zeroed(bytes.min(BOUNCE_BYTES))?;
                ranges(0..bytes, BOUNCE_BYTES).try_for_each(|part| {
                    let bounce = &mut bounce[..part.len()];
                    device(source.location)?.read_bytes(workers, from, part.start, bounce)?;
                    device(location)?.write_bytes(workers, bounce, to, part.start)
                })
            }
            (Allocation::Host(_), Allocation::Host(_)) => {
                unreachable!("the host has a copy already")
            }
        }
    }
}

fn best_source<M>(copies: &[Replica<M>]) -> Option<&Replica<M>> {
    copies.iter().find(|copy| copy.location == Location::Host).or(copies.first())
}

impl<P: Platform> Drop for Storage<P> {
    fn drop(&mut self) {
        self.free_copies(&mut self.copies.write(), |_| true);
    }
}
