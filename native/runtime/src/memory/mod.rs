//! The memory manager: where each resident matrix's elements are, and what gives way when memory
//! runs short.
//!
//! Every copy of a matrix that exists is current, because a write frees the others. So a copy on a
//! device can simply be dropped unless it is the only one.
//!
//! Calls share the gate and lock their own operands. A call that finds no memory lets go of all
//! that, and takes the gate alone. It can then evict whatever is not leased, and no two calls ever
//! wait for each other's memory.

mod budget;
mod claim;
mod eviction;
mod lease;
mod location;
mod operands;
mod reclaim;
mod storage;
mod turns;

use std::collections::{BTreeMap, HashMap};
use std::sync::Weak;
use std::sync::atomic::AtomicU64;

use firesteel_core::device::Platform;
use parking_lot::{Mutex, RwLock};

pub(crate) use self::budget::Urgency;
pub(crate) use self::claim::Claim;
pub use self::lease::Lease;
pub use self::location::Location;
pub(crate) use self::location::{Allocation, MemoryOf};
pub(crate) use self::operands::{Mode, OperandGuard, Use};
pub(crate) use self::storage::Storage;
pub(crate) use self::turns::{Tenure, Turns};

/// A device, and the time of a use.
type Listing = (usize, u64);

/// What a context's matrices have in common.
pub(crate) struct Manager<P: Platform> {
    gate: RwLock<()>,
    /// The clock ticks for each use of a storage.
    clock: AtomicU64,
    /// The copies on devices. A use does not move its entry; eviction does, when it gets there.
    recency: Mutex<BTreeMap<Listing, Weak<Storage<P>>>>,
    leased_bytes: Mutex<HashMap<Location, usize>>,
}

impl<P: Platform> Manager<P> {
    pub(crate) fn new() -> Self {
        let (gate, recency, leased_bytes) = Default::default();
        Self { gate, clock: AtomicU64::new(1), recency, leased_bytes }
    }
}
