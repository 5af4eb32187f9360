//! Reusable resources under a limit: lanes, device workspaces, scratch memory.

use std::ops::{Deref, DerefMut};

use firesteel_core::Result;
use parking_lot::{Condvar, Mutex};

/// Lends resources whose sizes, lent and idle together, never pass a limit.
pub(crate) struct Pool<R> {
    limit: usize,
    most_idle: usize,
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

impl<R> State<R> {
    fn idle_size(&self) -> usize {
        self.idle.iter().map(|(size, _)| size).sum()
    }
}

impl<R> Pool<R> {
    /// A pool that frees what is returned beyond `most_idle`.
    pub(crate) fn new(limit: usize, most_idle: usize) -> Self {
        let state = State { idle: Vec::new(), lent: 0, next_ticket: 0, serving: 0 };
        Self { limit, most_idle, state: Mutex::new(state), changed: Condvar::new() }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// The size of all resources, lent or idle.
    pub(crate) fn held(&self) -> usize {
        let state = self.state.lock();
        state.lent + state.idle_size()
    }

    /// Borrows a resource of at least `size`, waiting while others' loans leave no room.
    pub(crate) fn take(
        &self,
        size: usize,
        create: impl FnOnce(usize) -> Result<R>,
    ) -> Result<Loan<'_, R>> {
        assert!(size <= self.limit, "{size} can never fit under {}", self.limit);
        let mut state = self.state.lock();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        self.changed.wait_while(&mut state, |state| {
            state.serving != ticket || size > self.limit - state.lent
        });
        state.serving += 1;
        self.changed.notify_all();

        let fitting = state.idle.iter().enumerate().rev().filter(|(_, idle)| idle.0 >= size);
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
            .min(self.limit - state.lent);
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
        while state.idle_size() > self.pool.most_idle {
            state.idle.remove(0);
        }
        self.pool.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use firesteel_core::Error;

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
