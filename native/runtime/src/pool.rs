//! Reusable resources under a limit: lanes, device workspaces, scratch memory. Resident data shares
//! the limit through reservations.

use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::{Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

/// Whether this build shares no allocation, and makes none larger than was asked. compute-sanitizer
/// knows only the driver's allocations, and misses an overrun into the rest of one.
pub(crate) const IS_FOR_MEMCHECK: bool = option_env!("FIRESTEEL_MEMCHECK").is_some();

/// Only an equal size reuses an adopted resource, so odd sizes must not pile up.
const MOST_ADOPTED: usize = 64;

/// Lends resources whose sizes, lent, idle and reserved together, never pass a limit.
pub(crate) struct Pool<R> {
    /// The limit only grows, and only under the lock.
    limit: AtomicUsize,
    most_idle: usize,
    /// The reserved total grows only under the lock.
    reserved: Arc<AtomicUsize>,
    state: Mutex<State<R>>,
    changed: Condvar,
}

struct State<R> {
    /// Sizes and resources, the most recently used last.
    idle: Vec<(usize, R)>,
    lent: usize,
    /// Borrowers are served in order, so small requests cannot starve a large one.
    next_ticket: u64,
    serving: u64,
}

/// A borrowed resource, which goes back when dropped.
pub(crate) struct Loan<'a, R> {
    pool: &'a Pool<R>,
    size: usize,
    resource: Option<R>,
}

/// A part of a pool's limit that is held until dropped. Nobody waits for it.
pub(crate) struct Reservation {
    size: usize,
    reserved: Arc<AtomicUsize>,
}

impl Reservation {
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Takes over another reservation from the same pool.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.size += std::mem::take(&mut other.size);
    }

    pub(crate) fn shrink_to(&mut self, size: usize) {
        let spare = self.size.saturating_sub(size);
        self.size -= spare;
        self.reserved.fetch_sub(spare, SeqCst);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.reserved.fetch_sub(self.size, SeqCst);
    }
}

impl<R> State<R> {
    fn idle_size(&self) -> usize {
        self.idle.iter().map(|(size, _)| size).sum()
    }

    /// Frees the least recently used resources, until the idle ones take no more than this.
    fn trim(&mut self, most: usize) {
        while self.idle_size() > most {
            self.idle.remove(0);
        }
    }
}

impl<R> Pool<R> {
    /// A pool that frees what is returned beyond `most_idle`.
    pub(crate) fn new(limit: usize, most_idle: usize) -> Self {
        let state = State { idle: Vec::new(), lent: 0, next_ticket: 0, serving: 0 };
        Self {
            limit: limit.into(),
            most_idle,
            reserved: Arc::default(),
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit.load(SeqCst)
    }

    pub(crate) fn raise_limit(&self, limit: usize) {
        let _state = self.state.lock();
        self.limit.fetch_max(limit, SeqCst);
        self.changed.notify_all();
    }

    pub(crate) fn reserved(&self) -> usize {
        self.reserved.load(SeqCst)
    }

    /// The largest loan that reservations leave room for.
    pub(crate) fn lendable(&self) -> usize {
        let reserved = self.reserved();
        self.limit() - reserved
    }

    /// A reservation of no size, to add others to.
    pub(crate) fn nothing(&self) -> Reservation {
        Reservation { size: 0, reserved: Arc::clone(&self.reserved) }
    }

    /// Reserves as much as it can of a range of sizes, and leaves `headroom` for loans.
    pub(crate) fn reserve(
        &self,
        sizes: RangeInclusive<usize>,
        headroom: usize,
    ) -> Option<Reservation> {
        self.reserve_locked(&mut self.state.lock(), sizes, headroom)
    }

    /// Like [`reserve`](Self::reserve), but waits if only loans are in the way.
    pub(crate) fn reserve_after_loans(
        &self,
        sizes: RangeInclusive<usize>,
        headroom: usize,
    ) -> Option<Reservation> {
        let least = *sizes.start();
        if least > self.lendable().saturating_sub(headroom) {
            return None;
        }
        self.reserve_locked(&mut self.wait_for_capacity(least), sizes, headroom)
    }

    /// Takes an idle resource of just this size out of the pool, for good.
    pub(crate) fn withdraw(&self, size: usize) -> Option<R> {
        let idle = &mut self.state.lock().idle;
        idle.iter().rposition(|it| it.0 == size).map(|index| idle.remove(index).1)
    }

    /// Keeps a resource that was not lent, in the place of its reservation.
    pub(crate) fn adopt(&self, resource: R, reservation: &mut Reservation) {
        if reservation.size > self.most_idle / 2 || IS_FOR_MEMCHECK {
            return;
        }
        let mut state = self.state.lock();
        state.idle.push((reservation.size, resource));
        reservation.shrink_to(0);
        if state.idle.len() > MOST_ADOPTED {
            state.idle.remove(0);
        }
        state.trim(self.most_idle);
    }

    /// Frees all that is idle.
    pub(crate) fn release(&self) {
        self.state.lock().idle.clear();
    }

    /// Waits until it is the caller's turn, and no loans are in the caller's way.
    fn wait_for_capacity(&self, size: usize) -> MutexGuard<'_, State<R>> {
        let mut state = self.state.lock();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        self.changed.wait_while(&mut state, |state| {
            state.serving != ticket || (state.lent > 0 && size > self.lendable() - state.lent)
        });
        state.serving += 1;
        self.changed.notify_all();
        state
    }

    fn reserve_locked(
        &self,
        state: &mut State<R>,
        sizes: RangeInclusive<usize>,
        headroom: usize,
    ) -> Option<Reservation> {
        let size = self.lendable().saturating_sub(headroom.max(state.lent)).min(*sizes.end());
        if size < *sizes.start() {
            return None;
        }
        state.trim(self.lendable() - state.lent - size);
        self.reserved.fetch_add(size, SeqCst);
        Some(Reservation { size, reserved: Arc::clone(&self.reserved) })
    }

    /// The size of all resources and reservations.
    pub(crate) fn held(&self) -> usize {
        let state = self.state.lock();
        state.lent + state.idle_size() + self.reserved()
    }

    /// Creates resources of size 1 while the limit has room, and waits for no loan.
    pub(crate) fn fill(&self, create: impl Fn() -> Result<R>) -> Result<()> {
        for _ in 0..self.most_idle {
            let mut state = self.state.lock();
            if state.lent + state.idle_size() >= self.lendable() {
                break;
            }
            state.lent += 1;
            drop(state);
            let mut loan = Loan { pool: self, size: 1, resource: None };
            loan.resource = Some(create()?);
        }
        Ok(())
    }

    /// Borrows a resource of at least `size`, waiting while others' loans leave no room.
    pub(crate) fn take(
        &self,
        size: usize,
        create: impl FnOnce(usize) -> Result<R>,
    ) -> Result<Loan<'_, R>> {
        self.lend(self.wait_for_capacity(size), size, create)
    }

    /// Like [`take`](Self::take), but returns `None` rather than wait.
    pub(crate) fn take_if_free(
        &self,
        size: usize,
        create: impl FnOnce(usize) -> Result<R>,
    ) -> Result<Option<Loan<'_, R>>> {
        let state = self.state.lock();
        let is_free = state.serving == state.next_ticket && state.lent + size <= self.lendable();
        is_free.then(|| self.lend(state, size, create)).transpose()
    }

    fn lend(
        &self,
        mut state: MutexGuard<'_, State<R>>,
        size: usize,
        create: impl FnOnce(usize) -> Result<R>,
    ) -> Result<Loan<'_, R>> {
        if size > self.lendable() {
            return Err(Error::OutOfMemory(format!(
                "{size} bytes are needed, and resident data leaves {} of {}",
                self.lendable(),
                self.limit()
            )));
        }

        let most = if IS_FOR_MEMCHECK { size } else { usize::MAX };
        let idle = state.idle.iter().enumerate().rev();
        let fitting = idle.filter(|(_, idle)| (size..=most).contains(&idle.0));
        if let Some((index, _)) = fitting.min_by_key(|(_, idle)| idle.0) {
            let (size, resource) = state.idle.remove(index);
            state.lent += size;
            return Ok(Loan { pool: self, size, resource: Some(resource) });
        }

        // All that is idle is too small, and the new resource will serve its purposes too.
        // Rounding up keeps slowly growing requests from allocating every time.
        state.idle.clear();
        let size = size
            .next_multiple_of(size.next_power_of_two().div_ceil(8))
            .min(most.min(self.lendable() - state.lent));
        state.lent += size;
        drop(state);
        let mut loan = Loan { pool: self, size, resource: None };
        loan.resource = Some(create(size)?);
        Ok(loan)
    }
}

impl<R> Loan<'_, R> {
    /// Frees a broken resource, so that it is never lent again. The loan must not be used after.
    pub(crate) fn discard(&mut self) {
        self.resource = None;
    }
}

impl<R> Deref for Loan<'_, R> {
    type Target = R;

    fn deref(&self) -> &R {
        self.resource.as_ref().expect("the loan was discarded")
    }
}

impl<R> DerefMut for Loan<'_, R> {
    fn deref_mut(&mut self) -> &mut R {
        self.resource.as_mut().expect("the loan was discarded")
    }
}

impl<R> Drop for Loan<'_, R> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.lent -= self.size;
        state.idle.extend(self.resource.take().map(|resource| (self.size, resource)));
        state.trim(self.pool.most_idle);
        self.pool.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warm_request_creates_nothing_and_a_failed_one_holds_nothing() {
        let pool = Pool::new(100, 100);
        let fail = |_| Err(Error::OutOfMemory("full".into()));
        drop(pool.take(40, Ok).unwrap());
        assert_eq!(*pool.take(30, fail).unwrap(), 40);
        assert!(pool.take(90, fail).is_err());
        assert_eq!(pool.held(), 0);
    }

    #[test]
    fn a_filled_pool_lends_up_to_its_limit_and_creates_nothing() {
        let pool = Pool::new(3, 3);
        let first = pool.take(1, Ok).unwrap();
        pool.fill(|| Ok(7)).unwrap();
        pool.fill(|| unreachable!()).unwrap();
        let rest = [(); 2].map(|()| pool.take(1, |_| unreachable!()).unwrap());
        assert_eq!([*first, *rest[0], *rest[1], pool.held()], [1, 7, 7, 3]);
    }

    #[test]
    fn reservations_push_out_what_is_idle_and_make_no_borrower_wait() {
        let pool = Pool::new(100, 100);
        drop(pool.take(64, Ok).unwrap());
        let reservation = pool.reserve(10..=95, 20).unwrap();
        assert_eq!((reservation.size(), pool.held()), (80, 80));
        assert!(pool.reserve(1..=1, 20).is_none() && pool.take(21, Ok).is_err());
        drop(reservation);
        assert_eq!(*pool.take(100, Ok).unwrap(), 100);
    }

    #[test]
    fn many_borrowers_stay_under_the_limit() {
        let pool = &Pool::new(1000, 500);
        std::thread::scope(|scope| {
            for seed in 0..8 {
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(seed);
                    for _ in 0..2000 {
                        let size = random.usize(1..=1000);
                        let loan = pool.take(size, Ok).unwrap();
                        assert!(*loan >= size && pool.held() <= 1000);
                    }
                });
            }
        });
        assert!(pool.held() <= 500);
    }
}
