//! Locks a call's operands, and brings them to one location.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::device::Platform;
use firesteel_core::operation::{Operation, Outcome};
use firesteel_core::{Error, Result};
use firesteel_cpu::matrix::{self, Buffer};
use firesteel_cpu::{HostBlock, address_space};
use parking_lot::{RwLockReadGuard, RwLockWriteGuard};

use super::eviction::Effort;
use super::storage::Replica;
use super::{Allocation, Location, MemoryOf, Storage, Urgency};
use crate::Context;
use crate::gpu::Region;

/// What a call does to a storage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// The call writes, and needs the old values.
    Update,
    /// The call writes every element.
    Overwrite,
}

/// One of a call's operands. Several may have the same storage.
pub(crate) type Use<'a, P> = (&'a Arc<Storage<P>>, Mode);

/// Operands that are at a location, and stay there until this is dropped.
pub(crate) struct OperandGuard<'a, P: Platform> {
    context: &'a Context<P>,
    location: Location,
    locked: Locked<'a, P>,
    _gate: RwLockReadGuard<'a, ()>,
}

struct Locked<'a, P: Platform> {
    entries: Vec<Entry<'a, P>>,
    /// The index of each use's entry.
    entry_of: Vec<usize>,
    scratch: Option<Allocation<MemoryOf<P>>>,
}

struct Entry<'a, P: Platform> {
    storage: &'a Arc<Storage<P>>,
    mode: Mode,
    guard: Guard<'a, Vec<Replica<MemoryOf<P>>>>,
    /// Memory that becomes a copy only once it has been written, so that a failure loses nothing.
    blank: Option<Allocation<MemoryOf<P>>>,
}

enum Guard<'a, T> {
    Shared(RwLockReadGuard<'a, T>),
    Sole(RwLockWriteGuard<'a, T>),
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Shared(guard) => guard,
            Self::Sole(guard) => guard,
        }
    }
}

impl<'a, P: Platform> Entry<'a, P> {
    fn lock((storage, mode): Use<'a, P>, location: Location) -> Result<Self> {
        let shared = (mode == Mode::Read).then(|| storage.copies.read());
        let guard =
            match shared.filter(|copies| copies.iter().any(|copy| copy.location == location)) {
                Some(copies) => Guard::Shared(copies),
                None => Guard::Sole(storage.copies.write()),
            };
        if mode != Mode::Read {
            storage.check_writable_at(location)?;
            storage.version.fetch_add(1, Relaxed);
        }
        storage.touch();
        Ok(Self { storage, mode, guard, blank: None })
    }

    fn allocation(&self, location: Location) -> Option<&Allocation<MemoryOf<P>>> {
        let copy = self.guard.iter().find(|copy| copy.location == location);
        copy.map(|copy| &copy.allocation).or(self.blank.as_ref())
    }

    /// Returns `None` unless the storage is locked for writing.
    fn allocation_mut(&mut self, location: Location) -> Option<&mut Allocation<MemoryOf<P>>> {
        let Guard::Sole(copies) = &mut self.guard else { return None };
        let copy = copies.iter_mut().find(|copy| copy.location == location);
        copy.map(|copy| &mut copy.allocation).or(self.blank.as_mut())
    }

    fn buffer(&mut self) -> Buffer<'_> {
        if self.mode == Mode::Read {
            let Some(Allocation::Host(block)) = self.allocation(Location::Host) else {
                unreachable!("the operand is loaded")
            };
            return Buffer::reading(block);
        }
        let Some(Allocation::Host(block)) = self.allocation_mut(Location::Host) else {
            unreachable!("the operand is loaded")
        };
        Buffer::writing(block)
    }
}

impl<P: Platform> Context<P> {
    /// Brings operands to a location, beside some scratch memory, and reclaims memory if it has to.
    pub(crate) fn lock_operands<'a>(
        &'a self,
        location: Location,
        uses: &[Use<'a, P>],
        scratch: usize,
        urgency: Urgency,
    ) -> Result<OperandGuard<'a, P>> {
        // Locks are taken in the order of addresses, so no calls can wait for each other in a
        // circle.
        let mut order: Vec<_> = (0..uses.len()).collect();
        order.sort_unstable_by_key(|&index| Arc::as_ptr(uses[index].0));
        let (mut distinct, mut entry_of) = (Vec::<Use<'a, P>>::new(), vec![0; uses.len()]);
        for index in order {
            let (storage, mode) = uses[index];
            match distinct.last_mut().filter(|last| Arc::ptr_eq(last.0, storage)) {
                Some(last) if last.1 != mode => last.1 = Mode::Update,
                Some(_) => {}
                None => distinct.push((storage, mode)),
            }
            entry_of[index] = distinct.len() - 1;
        }
        let attempt = |effort| self.lock_and_load(location, &distinct, scratch, effort);

        let gate = self.memory.gate.read();
        let (locked, gate) = match attempt(Effort::Pool) {
            Err(Error::OutOfMemory(_)) => {
                drop(gate);
                self.streams.settle();
                let needed = self.check_need(location, &distinct, scratch, urgency)?;
                let lacking = || {
                    let absent = distinct.iter().filter(|it| !it.0.locations().contains(&location));
                    absent.map(|it| it.0.bytes).chain([scratch]).map(HostBlock::size_for).sum()
                };
                self.reclaim_for_operands(location, needed, lacking, attempt)?
            }
            outcome => (outcome?, gate),
        };
        Ok(OperandGuard {
            context: self,
            location,
            locked: Locked { entry_of, ..locked },
            _gate: gate,
        })
    }

    fn lock_and_load<'a>(
        &self,
        location: Location,
        distinct: &[Use<'a, P>],
        scratch: usize,
        effort: Effort,
    ) -> Result<Locked<'a, P>> {
        // All operands are locked first, so that finding memory for one operand cannot evict
        // another.
        let mut entries =
            distinct.iter().map(|&it| Entry::lock(it, location)).collect::<Result<Vec<_>>>()?;
        for entry in entries.iter_mut().filter(|entry| entry.allocation(location).is_none()) {
            let Guard::Sole(copies) = &mut entry.guard else { unreachable!("it has no copy") };
            let mut allocation = self.allocate(location, entry.storage.bytes, effort)?;
            if entry.mode == Mode::Overwrite || copies.is_empty() {
                entry.blank = Some(allocation);
            } else {
                entry.storage.fill(copies, location, &mut allocation)?;
                entry.storage.add_copy(copies, location, allocation);
            }
        }
        let scratch =
            (scratch > 0).then(|| self.allocate(location, scratch, effort)).transpose()?;
        Ok(Locked { entries, entry_of: Vec::new(), scratch })
    }
}

impl<P: Platform> OperandGuard<'_, P> {
    pub(crate) fn location(&self) -> Location {
        self.location
    }

    /// The memory of the first use, which writes.
    pub(crate) fn target(&mut self) -> &mut Allocation<MemoryOf<P>> {
        let Locked { entries, entry_of, .. } = &mut self.locked;
        entries[entry_of[0]]
            .allocation_mut(self.location)
            .expect("the operand is locked for writing")
    }

    /// Runs or queues an operation, whose buffers are the uses.
    pub(crate) fn run(&mut self, operation: &Operation) -> Result<Outcome> {
        let (Locked { entries, entry_of, scratch }, context) = (&mut self.locked, self.context);
        if self.location == Location::Host {
            let distinct: Vec<_> = entries.iter_mut().map(Entry::buffer).collect();
            let buffers: Vec<_> = entry_of.iter().map(|&entry| distinct[entry]).collect();
            let scratch =
                if let Some(Allocation::Host(block)) = scratch { &mut block[..] } else { &mut [] };
            return context.run_on_host(operation, &buffers, scratch);
        }
        let scratch = self.locked.scratch.as_ref().and_then(Allocation::region);
        context.gpus.at(self.location)?.queue(operation, &self.regions(), scratch)
    }

    /// The memory of each use, on a device.
    pub(crate) fn regions(&self) -> Vec<&Region<MemoryOf<P>>> {
        let Locked { entries, entry_of, .. } = &self.locked;
        let region =
            |&entry: &usize| entries[entry].allocation(self.location).and_then(Allocation::region);
        entry_of.iter().map(|entry| region(entry).expect("the operand is loaded")).collect()
    }

    /// Declares the writing failed. It may have begun, so this location's copy goes if there is
    /// another.
    pub(crate) fn abandon(&mut self) {
        for entry in self.locked.entries.iter_mut().filter(|entry| entry.mode != Mode::Read) {
            let Guard::Sole(copies) = &mut entry.guard else { unreachable!("it writes") };
            let has_other = copies.iter().any(|copy| copy.location != self.location);
            // A lease keeps its copy, and then the others must go for all to agree.
            let keeps_own = !has_other || entry.storage.is_leased_at(self.location);
            entry.storage.free_copies(copies, |location| (location == self.location) != keeps_own);
        }
    }

    /// Declares the writing done: this location's copy is now the only one.
    pub(crate) fn commit(&mut self) {
        for entry in self.locked.entries.iter_mut().filter(|entry| entry.mode != Mode::Read) {
            let Guard::Sole(copies) = &mut entry.guard else { unreachable!("it writes") };
            entry.storage.free_copies(copies, |location| location != self.location);
            if let Some(allocation) = entry.blank.take() {
                entry.storage.add_copy(copies, self.location, allocation);
            }
        }
    }
}

impl<P: Platform> Context<P> {
    pub(crate) fn run_on_host(
        &self,
        operation: &Operation,
        buffers: &[Buffer<'_>],
        scratch: &mut [u8],
    ) -> Result<Outcome> {
        address_space::prepare_thread()?;
        let outcome = matrix::run(&self.cpu.workers, &self.cpu, operation, buffers, scratch)?;
        if outcome == Outcome::Taken {
            self.count_cpu_call();
        }
        Ok(outcome)
    }
}
