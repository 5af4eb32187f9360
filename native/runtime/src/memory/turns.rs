//! Who holds host memory for a while, and who may wait for whom.
//!
//! A job may need steps to finish, on any thread, so a step never waits for a job, and a running
//! job keeps some memory free for steps. A thread waits neither for itself nor, if it holds memory,
//! for one that waits too. So no waits form a circle.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use firesteel_core::Result;
use parking_lot::{Condvar, Mutex};

use crate::pool::{Pool, Reservation};

/// How often a waiting thread asks whether it was cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A job within this share of the limit is in nobody's way, and need not queue.
const UNQUEUED_SHARE: usize = 64;

/// For how long memory is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tenure {
    /// Memory is held until its owner is closed, so nobody waits for it.
    Open,
    /// Memory is held for a pass, or for reading a partition.
    Step,
    /// Memory is held for a whole fit or conversion, whose steps need `for_steps` bytes more.
    Job { for_steps: usize },
}

impl Tenure {
    pub(super) fn for_steps(self) -> usize {
        if let Self::Job { for_steps } = self { for_steps } else { 0 }
    }
}

/// The steps and jobs of one context.
#[derive(Default)]
pub(crate) struct Turns {
    state: Mutex<State>,
    ended: Condvar,
    held: AtomicUsize,
    kept_free: AtomicUsize,
}

#[derive(Default)]
struct State {
    holders: Vec<Holder>,
    /// The waiting threads, in order of arrival.
    waiters: Vec<Waiter>,
    /// Counts the turns that began, and those that ended.
    begun: u64,
    ended: u64,
}

struct Holder {
    turn: u64,
    thread: usize,
    tenure: Tenure,
    bytes: usize,
}

#[derive(Clone, Copy)]
struct Waiter {
    thread: usize,
    awaits_jobs: bool,
}

/// Unlike `thread::current`, this leaves no destructor on one of the JVM's threads.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl Holder {
    fn is_step(&self) -> bool {
        self.tenure == Tenure::Step
    }
}

impl State {
    fn holds(&self, thread: usize, is_step: bool) -> bool {
        self.holders.iter().any(|it| it.thread == thread && it.is_step() == is_step)
    }

    fn may_await(&self, waiter: Waiter, holder: &Holder) -> bool {
        let waits_alike =
            |it: &Waiter| it.thread == holder.thread && it.awaits_jobs != holder.is_step();
        holder.thread != waiter.thread
            && (holder.is_step() || waiter.awaits_jobs)
            && !(self.holds(waiter.thread, holder.is_step())
                && self.waiters.iter().any(waits_alike))
    }

    /// Whether a new job must let earlier ones go first, so that small ones cannot starve a large.
    fn must_queue(&self, thread: usize) -> bool {
        let mut earlier = self.waiters.iter().take_while(|it| it.thread != thread);
        earlier.any(|it| it.awaits_jobs) && self.holders.iter().all(|it| it.thread != thread)
    }

    /// What a request must leave free for the steps of running jobs, and for its own.
    fn kept_free(&self, tenure: Tenure) -> usize {
        let for_steps = self.holders.iter().map(|it| it.tenure.for_steps());
        let taken = self.holders.iter().filter(|it| it.is_step()).map(|it| it.bytes).sum();
        let wanted = for_steps.fold(tenure.for_steps(), usize::max);
        if tenure == Tenure::Step { 0 } else { wanted.saturating_sub(taken) }
    }
}

impl Turns {
    /// The bytes of all steps and jobs.
    pub(crate) fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// What resident data must leave free for the steps of running jobs.
    pub(crate) fn kept_free(&self) -> usize {
        self.kept_free.load(Relaxed)
    }

    fn publish(&self, state: &State) {
        self.held.store(state.holders.iter().map(|it| it.bytes).sum(), Relaxed);
        self.kept_free.store(state.kept_free(Tenure::Open), Relaxed);
    }

    /// Adds as much as it can of a range of sizes to a reservation, and to its turn, which this
    /// begins if it is `None`. Returns whether the least size fitted.
    pub(crate) fn extend<R>(
        &self,
        pool: &Pool<R>,
        (reservation, turn): (&mut Reservation, &mut Option<u64>),
        tenure: Tenure,
        sizes: RangeInclusive<usize>,
    ) -> bool {
        let mut state = self.state.lock();
        let kept_free = state.kept_free(tenure);
        let more = pool.reserve(sizes.clone(), kept_free);
        let Some(more) = more.or_else(|| pool.reserve_after_loans(sizes, kept_free)) else {
            return false;
        };
        reservation.absorb(more);
        if tenure != Tenure::Open {
            state.begun += 1;
            let (turn, bytes) = (*turn.get_or_insert(state.begun), reservation.size());
            state.holders.retain(|it| it.turn != turn);
            state.holders.push(Holder { turn, thread: this_thread(), tenure, bytes });
            self.publish(&state);
        }
        true
    }

    /// Gives back all but `bytes` of a turn's reservation. With none left, the turn ends.
    pub(crate) fn shrink(&self, reservation: &mut Reservation, turn: u64, bytes: usize) {
        let mut state = self.state.lock();
        reservation.shrink_to(bytes);
        let Some(index) = state.holders.iter().position(|it| it.turn == turn) else { return };
        state.holders[index].bytes = reservation.size();
        let is_step = state.holders[index].is_step();
        if bytes == 0 {
            state.holders.swap_remove(index);
        }
        state.ended += 1;
        self.publish(&state);
        // Steps end too often to wake those who wait for jobs.
        if !is_step || state.waiters.iter().any(|it| !it.awaits_jobs) {
            self.ended.notify_all();
        }
    }

    pub(crate) fn are_held_here(&self) -> bool {
        self.state.lock().holders.iter().any(|it| it.thread == this_thread())
    }

    /// Whether a new job on this thread must join those who wait, even if it fits.
    pub(crate) fn has_queue(&self) -> bool {
        self.state.lock().must_queue(this_thread())
    }

    /// Repeats an attempt to take `bytes`, while turns that will end are all that is in its way.
    /// `may_wait` says whether the thread may go on waiting for jobs, and its error ends the wait.
    pub(crate) fn wait<R, T>(
        &self,
        pool: &Pool<R>,
        (tenure, bytes): (Tenure, usize),
        may_wait: &mut dyn FnMut() -> Result<bool>,
        attempt: &mut dyn FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (thread, _leave) = (this_thread(), Leave(self));
        loop {
            let is_patient = tenure != Tenure::Step && may_wait()?;
            let state = self.state.lock();
            let waiter = Waiter { thread, awaits_jobs: is_patient && !state.holds(thread, true) };
            let is_large_job = tenure != Tenure::Open && bytes > pool.limit() / UNQUEUED_SHARE;
            let is_queued = waiter.awaits_jobs && is_large_job && state.must_queue(thread);
            let ended = state.ended;
            drop(state);
            if !is_queued && let Some(found) = attempt()? {
                return Ok(Some(found));
            }

            let mut state = self.state.lock();
            let (mut available, mut kept_free) = (pool.lendable(), tenure.for_steps());
            let mut has_hope = is_queued;
            for holder in &state.holders {
                if state.may_await(waiter, holder) {
                    (available, has_hope) = (available + holder.bytes, true);
                } else if tenure != Tenure::Step {
                    kept_free = kept_free.max(holder.tenure.for_steps());
                }
            }
            let has_changed = state.ended != ended;
            if bytes.saturating_add(kept_free) > available || !(has_hope || has_changed) {
                return Ok(None);
            }
            match state.waiters.iter_mut().find(|it| it.thread == thread) {
                Some(listed) => *listed = waiter,
                None => state.waiters.push(waiter),
            }
            if has_hope && (waiter.awaits_jobs || !has_changed) {
                self.ended.wait_for(&mut state, POLL_INTERVAL);
            }
        }
    }
}

/// Takes this thread off the list of those who wait.
struct Leave<'a>(&'a Turns);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        let thread = this_thread();
        self.0.state.lock().waiters.retain(|it| it.thread != thread);
    }
}
