//! The bytes behind a matrix and its views.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use firesteel_core::device::Platform;
use firesteel_core::{Access, Result, ranges, zeroed};
use parking_lot::{Mutex, RwLock};

use super::{MemoryOf, Place, Site};
use crate::Context;

/// What crosses the host at once on its way between devices.
const BOUNCE_BYTES: usize = 16 << 20;

pub(crate) struct Storage<P: Platform> {
    pub(crate) bytes: usize,
    /// The device that computes what is written here, counted round and round the list.
    pub(crate) home: AtomicUsize,
    pub(super) last_used: AtomicU64,
    /// Counts the calls that have locked it for writing.
    pub(crate) version: AtomicU64,
    /// Empty only until the first write.
    pub(super) copies: RwLock<Vec<Replica<MemoryOf<P>>>>,
    /// They are added only with `copies` locked, but may end at any time.
    pub(super) leases: Mutex<Vec<(Site, Access)>>,
    pub(crate) context: Arc<Context<P>>,
}

/// One current copy.
pub(super) struct Replica<M> {
    pub(super) site: Site,
    pub(super) place: Place<M>,
    /// On a device, its time in the manager's `recency`.
    pub(super) listed_at: u64,
}

impl<P: Platform> Storage<P> {
    /// The `home` of a storage that only the CPU computes.
    pub(crate) const NO_DEVICE: usize = usize::MAX;

    /// Takes no memory yet.
    pub(crate) fn new(context: &Arc<Context<P>>, bytes: usize, home: usize) -> Arc<Self> {
        let (last_used, version, copies, leases) = Default::default();
        let context = Arc::clone(context);
        Arc::new(Self { bytes, home: home.into(), last_used, version, copies, leases, context })
    }

    /// Where there are copies.
    pub(crate) fn sites(&self) -> Vec<Site> {
        let _gate = self.context.memory.gate.read();
        self.copies.read().iter().map(|copy| copy.site).collect()
    }

    /// Visits a copy, the host's if there is one, which meanwhile neither changes nor goes.
    pub(crate) fn visit<R>(&self, visit: impl FnOnce(Site, &Place<MemoryOf<P>>) -> R) -> R {
        let (_gate, copies) = (self.context.memory.gate.read(), self.copies.read());
        self.touch();
        let source = best_source(&copies).expect("a matrix is written before it is read");
        visit(source.site, &source.place)
    }

    pub(super) fn touch(&self) {
        self.last_used.store(self.context.memory.clock.fetch_add(1, Relaxed), Relaxed);
    }

    pub(super) fn add_copy(
        self: &Arc<Self>,
        copies: &mut Vec<Replica<MemoryOf<P>>>,
        site: Site,
        place: Place<MemoryOf<P>>,
    ) {
        let listed_at = self.last_used.load(Relaxed);
        if let Site::Device(device) = site {
            self.context.memory.recency.lock().insert((device, listed_at), Arc::downgrade(self));
        }
        copies.push(Replica { site, place, listed_at });
    }

    pub(super) fn free_copies(
        &self,
        copies: &mut Vec<Replica<MemoryOf<P>>>,
        at: impl Fn(Site) -> bool,
    ) {
        for copy in copies.extract_if(.., |copy| at(copy.site)) {
            if let Site::Device(device) = copy.site {
                self.context.memory.recency.lock().remove(&(device, copy.listed_at));
            }
        }
    }

    /// Fills new memory at `site` from the other copies, if there are any.
    pub(super) fn fill(
        &self,
        copies: &[Replica<MemoryOf<P>>],
        site: Site,
        place: &mut Place<MemoryOf<P>>,
    ) -> Result<()> {
        let Some(source) = best_source(copies) else { return Ok(()) };
        let (context, bytes) = (&self.context, self.bytes);
        let (crew, device) = (&context.cpu.crew, |site| context.gpus.at(site));
        match (&source.place, place) {
            (Place::Host(from), Place::Device(to)) => {
                device(site)?.write_bytes(crew, &from[..bytes], to, 0)
            }
            (Place::Device(from), Place::Host(to)) => {
                device(source.site)?.read_bytes(crew, from, 0, &mut to[..bytes])
            }
            (Place::Device(from), Place::Device(to)) => {
                let mut bounce = zeroed(bytes.min(BOUNCE_BYTES))?;
                ranges(0..bytes, BOUNCE_BYTES).try_for_each(|part| {
                    let bounce = &mut bounce[..part.len()];
                    device(source.site)?.read_bytes(crew, from, part.start, bounce)?;
                    device(site)?.write_bytes(crew, bounce, to, part.start)
                })
            }
            (Place::Host(_), Place::Host(_)) => unreachable!("the host has a copy already"),
        }
    }
}

fn best_source<M>(copies: &[Replica<M>]) -> Option<&Replica<M>> {
    copies.iter().find(|copy| copy.site == Site::Host).or(copies.first())
}

impl<P: Platform> Drop for Storage<P> {
    fn drop(&mut self) {
        self.free_copies(&mut self.copies.write(), |_| true);
    }
}
