//! A context's CPU side.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use firesteel_core::logistic::sigmoid;
use firesteel_core::{Element, Meter, Product, Result};
use firesteel_cpu::matrix::Multiplier;
use firesteel_cpu::{
    Blocking, HostBlock, Scratch, WorkerPool, address_space, dot, multiply_in_place,
};

use crate::memory::Turns;
use crate::pool::{Pool, Reservation};
use crate::stats::{Activity, Meters};

/// Scratch memory kept for later calls: two of the largest blocks.
const MOST_IDLE_SCRATCH: usize = 256 << 20;

/// The threads and the host memory that a context's calls share.
pub(crate) struct Cpu {
    pub(crate) workers: WorkerPool,
    /// A pool with no workers, for callers that have a thread on each core already.
    pub(crate) alone: WorkerPool,
    /// Scratch memory under the host limit. Resident data and claims are reserved from the same
    /// limit.
    pub(crate) scratch: Arc<Pool<Scratch>>,
    pub(crate) turns: Arc<Turns>,
    locked_bytes: Arc<AtomicUsize>,
    meters: Meters,
}

/// Resident data's host memory, which counts against the limit.
pub(crate) struct ReservedBlock {
    /// Only the drop takes the block, to time its freeing.
    block: Option<HostBlock>,
    reservation: Reservation,
    frees: Arc<Meter>,
    /// The pool that keeps the block afterwards, if one does.
    heir: Option<Arc<Pool<Scratch>>>,
}

impl ReservedBlock {
    /// Whether the block has its own part of the limit, and so may stay.
    pub(crate) fn is_reserved(&self) -> bool {
        self.reservation.size() > 0
    }
}

impl Deref for ReservedBlock {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.block.as_deref().unwrap_or_default()
    }
}

impl DerefMut for ReservedBlock {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.block.as_deref_mut().unwrap_or_default()
    }
}

impl Drop for ReservedBlock {
    fn drop(&mut self) {
        let start = Instant::now();
        let bytes = self.len();
        let mapping = self.block.take().and_then(HostBlock::into_scratch);
        if let Some((mapping, pool)) = mapping.zip(self.heir.take()) {
            pool.adopt(mapping, &mut self.reservation);
        }
        self.frees.add(bytes, start.elapsed());
    }
}

/// The part of the limit that a page-locked buffer holds.
pub(crate) struct LockedBytes {
    reservation: Reservation,
    total: Arc<AtomicUsize>,
}

impl Drop for LockedBytes {
    fn drop(&mut self) {
        self.total.fetch_sub(self.reservation.size(), Relaxed);
    }
}

impl Cpu {
    pub(crate) fn new(threads: usize, scratch_limit: usize, meters: Meters) -> Self {
        Self {
            workers: WorkerPool::new(threads),
            alone: WorkerPool::new(1),
            scratch: Arc::new(Pool::new(scratch_limit, MOST_IDLE_SCRATCH)),
            turns: Arc::default(),
            locked_bytes: Arc::default(),
            meters,
        }
    }

    /// What staging leaves of the host memory limit.
    pub(crate) fn limit(&self) -> usize {
        self.scratch.limit()
    }

    pub(crate) fn release_scratch(&self) {
        self.scratch.release();
    }

    /// The bytes of scratch memory, resident data and running work.
    pub(crate) fn held_bytes(&self) -> usize {
        self.scratch.held()
    }

    pub(crate) fn resident_bytes(&self) -> usize {
        self.scratch.reserved().saturating_sub(self.turns.held())
    }

    /// The part of the resident data that is page-locked buffers.
    pub(crate) fn locked_bytes(&self) -> usize {
        self.locked_bytes.load(Relaxed)
    }

    /// Reserves bytes for a page-locked buffer, or returns `None` at the limit.
    pub(crate) fn lock(&self, bytes: usize) -> Option<LockedBytes> {
        let reservation = self.reserve_leaving(bytes, true, 0)?;
        self.locked_bytes.fetch_add(bytes, Relaxed);
        Some(LockedBytes { reservation, total: Arc::clone(&self.locked_bytes) })
    }

    /// Allocates memory for resident data, or returns `None` at the limit. Nothing is left for
    /// products, which can do without scratch memory. A patient caller waits for the scratch memory
    /// that is in use.
    pub(crate) fn allocate(&self, bytes: usize, is_patient: bool) -> Result<Option<ReservedBlock>> {
        self.allocate_leaving(bytes, is_patient, 0)
    }

    /// Allocates for a matrix, whose memory need not be zero. It comes from the pool and goes back
    /// there, since faulting in new pages takes longer than most operations.
    pub(crate) fn allocate_matrix(
        &self,
        bytes: usize,
        is_patient: bool,
    ) -> Result<Option<ReservedBlock>> {
        let size = HostBlock::size_for(bytes);
        let Some(reservation) = self.reserve_leaving(size, is_patient, 0) else { return Ok(None) };
        let take =
            || self.scratch.withdraw(size).map_or_else(|| HostBlock::new(size), |it| Ok(it.into()));
        let mut block = self.block(size, reservation, take)?;
        block.heir = Some(Arc::clone(&self.scratch));
        Ok(Some(block))
    }

    /// Reserves bytes for resident data, on the terms of
    /// [`allocate_leaving`](Self::allocate_leaving).
    pub(crate) fn reserve_leaving(
        &self,
        size: usize,
        is_patient: bool,
        for_work: usize,
    ) -> Option<Reservation> {
        let headroom = for_work.saturating_sub(self.turns.held()).max(self.turns.kept_free());
        if is_patient {
            self.scratch.reserve_after_loans(size..=size, headroom)
        } else {
            self.scratch.reserve(size..=size, headroom)
        }
    }

    /// Allocates, but leaves `for_work` bytes to the work that runs now or later.
    pub(crate) fn allocate_leaving(
        &self,
        bytes: usize,
        is_patient: bool,
        for_work: usize,
    ) -> Result<Option<ReservedBlock>> {
        let size = HostBlock::size_for(bytes);
        let reservation = self.reserve_leaving(size, is_patient, for_work);
        reservation
            .map(|reservation| self.block(size, reservation, || HostBlock::new(size)))
            .transpose()
    }

    /// Allocates memory that the caller has claimed already.
    pub(crate) fn allocate_claimed(&self, bytes: usize) -> Result<ReservedBlock> {
        let size = HostBlock::size_for(bytes);
        self.block(size, self.scratch.nothing(), || HostBlock::new(size))
    }

    fn block(
        &self,
        size: usize,
        reservation: Reservation,
        take: impl FnOnce() -> Result<HostBlock>,
    ) -> Result<ReservedBlock> {
        let block = Some(self.meters[Activity::Allocation].time(size, take)?);
        Ok(ReservedBlock {
            block,
            reservation,
            frees: Arc::clone(&self.meters[Activity::Free]),
            heir: None,
        })
    }

    pub(crate) fn multiply_on<T: Element>(
        &self,
        workers: &WorkerPool,
        product: &Product<'_, T>,
    ) -> Result<()> {
        address_space::prepare_thread()?;
        loop {
            let lendable = self.scratch.lendable();
            let Some(blocking) = Blocking::choose(product, lendable & !7) else {
                return multiply_in_place(workers, product);
            };
            match self.scratch.take(blocking.scratch_bytes(), Scratch::new) {
                Ok(mut scratch) => {
                    return blocking.multiply(workers, product, scratch.elements());
                }
                // Resident data took the memory meanwhile.
                Err(_) if self.scratch.lendable() < lendable => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl Multiplier for Cpu {
    fn multiply<T: Element>(&self, product: &Product<'_, T>) -> Result<()> {
        self.multiply_on(&self.workers, product)
    }
}

/// The probability of one point, for callers that [may skip the
/// context](crate::Context::scores_point_directly).
#[inline]
pub fn score_point(data: &[Cell<f64>], weights: &[Cell<f64>], intercept: f64) -> f64 {
    sigmoid(dot(data, weights) + intercept)
}
