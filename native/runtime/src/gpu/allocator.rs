//! Long-lived device memory, cut from a few large allocations.
//!
//! The driver takes a fraction of a millisecond to allocate, and stops the whole device to free.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_core::{Error, Result};
use parking_lot::Mutex;

use crate::pool::Reservation;

/// Regions start on multiples of this.
pub(super) const ALIGNMENT: usize = 256;
/// A new slab is a tenth of what is held, which bounds what is held and unused, within these sizes.
const SMALLEST_SLAB: usize = 32 << 20;
const LARGEST_SLAB: usize = 1 << 30;

/// Hands out regions, first fit.
pub(super) struct Allocator<M>(Arc<Mutex<Vec<Slab<M>>>>);

/// One allocation from the driver.
pub(super) struct Slab<M> {
    memory: Arc<M>,
    /// The starts and ends of the free ranges, no two of which touch.
    free: BTreeMap<usize, usize>,
    used: usize,
    reservation: Reservation,
}

/// Part of a slab, which goes back when dropped.
pub(crate) struct Region<M> {
    pub(super) memory: Arc<M>,
    pub(super) offset: usize,
    bytes: usize,
    slabs: Arc<Mutex<Vec<Slab<M>>>>,
}

impl<M> Slab<M> {
    pub(super) fn new(memory: M, reservation: Reservation) -> Self {
        let free = BTreeMap::from([(0, reservation.size())]);
        Self { memory: Arc::new(memory), free, used: 0, reservation }
    }

    fn take(&mut self, bytes: usize) -> Option<(Arc<M>, usize)> {
        let (&start, &end) = self.free.iter().find(|(start, end)| *end - *start >= bytes)?;
        self.free.remove(&start);
        if start + bytes < end {
            self.free.insert(start + bytes, end);
        }
        self.used += bytes;
        Some((Arc::clone(&self.memory), start))
    }

    fn give_back(&mut self, start: usize, bytes: usize) {
        let end = self.free.remove(&(start + bytes)).unwrap_or(start + bytes);
        let before = self.free.range(..start).next_back().filter(|(_, end)| **end == start);
        self.free.insert(before.map_or(start, |(start, _)| *start), end);
        self.used -= bytes;
    }
}

impl<M> Allocator<M> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// The bytes in regions.
    pub(super) fn used(&self) -> usize {
        self.0.lock().iter().map(|slab| slab.used).sum()
    }

    /// A region, or `None` if there is no room. `grow` gets the least and the preferred size of a
    /// new slab.
    pub(super) fn allocate(
        &self,
        bytes: usize,
        grow: impl FnOnce(usize, usize) -> Result<Option<Slab<M>>>,
    ) -> Result<Option<Region<M>>> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let mut slabs = self.0.lock();
        let mut place = slabs.iter_mut().find_map(|slab| slab.take(bytes));
        if place.is_none() {
            slabs.retain(|slab| slab.used > 0);
            let held: usize = slabs.iter().map(|slab| slab.reservation.size()).sum();
            let preferred = (held / 10).clamp(SMALLEST_SLAB, LARGEST_SLAB).max(bytes);
            let mut slab = match grow(bytes, preferred) {
                Ok(Some(slab)) => slab,
                Ok(None) | Err(Error::OutOfMemory(_)) => return Ok(None),
                Err(error) => return Err(error),
            };
            place = slab.take(bytes);
            slabs.push(slab);
        }
        Ok(place.map(|(memory, offset)| Region { memory, offset, bytes, slabs: self.0.clone() }))
    }
}

impl<M> Drop for Region<M> {
    /// One empty slab is kept for the next request, but none once nothing at all is in use.
    fn drop(&mut self) {
        let mut slabs = self.slabs.lock();
        let slab = slabs.iter_mut().find(|slab| Arc::ptr_eq(&slab.memory, &self.memory));
        let slab = slab.expect("a slab outlives its regions");
        slab.give_back(self.offset, self.bytes);
        if slab.used == 0 {
            let mut keeps_one = slabs.iter().any(|slab| slab.used > 0);
            slabs.retain(|slab| slab.used > 0 || std::mem::take(&mut keeps_one));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pool::Pool;

    #[test]
    fn regions_never_overlap_and_everything_goes_back() {
        let (pool, allocator) = (Pool::<()>::new(200 << 20, 0), Allocator::new());
        let grow =
            |least, most| Ok(pool.reserve(least..=most, 0).map(|bytes| Slab::new((), bytes)));
        let (mut random, mut regions, mut refusals) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
        for _ in 0..5000 {
            if random.u8(0..5) < 2 && !regions.is_empty() {
                regions.swap_remove(random.usize(..regions.len()));
            } else if let Some(new) = allocator.allocate(random.usize(1..4 << 20), grow).unwrap() {
                assert!(regions.iter().all(|old: &Region<()>| {
                    !Arc::ptr_eq(&old.memory, &new.memory)
                        || old.offset + old.bytes <= new.offset
                        || new.offset + new.bytes <= old.offset
                }));
                regions.push(new);
            } else {
                refusals += 1;
            }
            assert_eq!(allocator.used(), regions.iter().map(|region| region.bytes).sum());
            assert!(allocator.used() <= pool.held() && pool.held() <= 200 << 20);
        }
        assert!(refusals > 0);

        // Freed neighbours merge again, so a whole slab fits without growing.
        regions.truncate(1);
        let whole = allocator.allocate(8 << 20, |_, _| panic!("there is room")).unwrap();
        drop((whole.unwrap(), regions));
        assert_eq!(pool.held(), 0);
    }
}
