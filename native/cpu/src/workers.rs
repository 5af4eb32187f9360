//! Worker threads for work that is too short to wait for.
//!
//! A shared window lasts about 200 µs, and runs under a pin. So, unlike in a general pool, the
//! caller takes no lock, works on its own job, and never waits behind another caller's; and
//! workers stay awake between windows.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use firesteel_stack::with_enough_stack;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::address_space::{prepare_thread, start_thread};
use crate::faer_threads::FaerThreads;
use crate::store_trials::StoreTrials;

/// Callers beyond this many at once work alone: the workers are busy anyway.
const POSTS: usize = 8;
/// Covers the gaps between one call's windows. Waking a thread costs half a window.
const STAY_AWAKE: Duration = Duration::from_millis(1);

/// A context's worker threads, started when first needed.
pub struct WorkerPool {
    board: Arc<Board>,
    /// `None` where the system refused a thread; the work is then shared among fewer.
    workers: Box<[OnceCell<Option<JoinHandle<()>>>]>,
    pub(crate) store_trials: Mutex<StoreTrials>,
    pub(crate) faer_threads: FaerThreads,
}

/// A caller and the workers that it may use, all started.
pub(crate) struct Team<'a> {
    pool: &'a WorkerPool,
    workers: usize,
}

struct Board {
    posts: [Post; POSTS],
    parked: Box<[AtomicBool]>,
    closed: AtomicBool,
}

/// Where one caller shows its job to the workers.
#[derive(Default)]
#[repr(align(128))]
struct Post {
    taken: AtomicBool,
    job: AtomicPtr<Job<'static>>,
    workers: AtomicUsize,
    /// Workers that may be looking at the job, which lives until there are none.
    visitors: AtomicUsize,
}

#[repr(align(128))]
struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    count: usize,
    next: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Job<'_> {
    fn work(&self) {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let claims = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed));
            claims.take_while(|&index| index < self.count).for_each(self.task);
        }));
        if let Err(payload) = outcome {
            self.next.store(self.count, Relaxed);
            *self.panic.lock() = Some(payload);
        }
    }
}

impl Post {
    fn wants(&self, worker: usize) -> bool {
        !self.job.load(SeqCst).is_null() && worker < self.workers.load(Relaxed)
    }

    fn visit(&self) {
        self.visitors.fetch_add(1, SeqCst);
        // SAFETY: the caller clears the pointer and then waits for the visitors to leave. We
        // counted ourselves first, so a job that we still see outlives this visit.
        if let Some(job) = unsafe { self.job.load(SeqCst).as_ref() } {
            job.work();
            self.job.store(ptr::null_mut(), SeqCst);
        }
        self.visitors.fetch_sub(1, SeqCst);
    }
}

impl Board {
    fn help(&self, worker: usize) {
        let wanted = || self.posts.iter().find(|post| post.wants(worker));
        let mut last_worked = Instant::now();
        while !self.closed.load(SeqCst) {
            // Address space may have been limited since this thread started. It then sits out.
            if let Some(post) = wanted().filter(|_| prepare_thread().is_ok()) {
                post.visit();
                last_worked = Instant::now();
            } else if last_worked.elapsed() < STAY_AWAKE {
                thread::yield_now();
            } else {
                self.parked[worker].store(true, SeqCst);
                if wanted().is_none() {
                    thread::park();
                }
                self.parked[worker].store(false, SeqCst);
                last_worked = Instant::now();
            }
        }
    }
}

impl WorkerPool {
    /// A worker pool with which one call runs on at most `threads` threads, its own among them.
    pub fn new(threads: usize) -> Self {
        let board = Board {
            posts: Default::default(),
            parked: (1..threads).map(|_| AtomicBool::new(false)).collect(),
            closed: AtomicBool::new(false),
        };
        let workers = (1..threads).map(|_| OnceCell::new()).collect();
        let faer_threads = FaerThreads::new(threads);
        Self { board: Arc::new(board), workers, store_trials: Mutex::default(), faer_threads }
    }

    /// The most threads that work on one call.
    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Runs `task` for each index below `count`, on at most `threads` threads.
    pub fn map<R: Send>(
        &self,
        threads: usize,
        count: usize,
        task: impl Fn(usize) -> R + Sync,
    ) -> Vec<R> {
        let results: Vec<_> = (0..count).map(|_| Mutex::new(None)).collect();
        self.team(threads.min(count)).run(count, &|index| {
            let result = task(index);
            *results[index].lock() = Some(result);
        });
        results.into_iter().map(|result| result.into_inner().expect("every task ran")).collect()
    }

    /// Starts what is missing of a team of this size. Call it before pinning.
    pub(crate) fn team(&self, threads: usize) -> Team<'_> {
        let workers = threads.saturating_sub(1).min(self.workers.len());
        for (index, worker) in self.workers[..workers].iter().enumerate() {
            // A worker that lacks address space now may have it for a later call.
            let _ = worker.get_or_try_init(|| {
                let board = Arc::clone(&self.board);
                let builder = thread::Builder::new().name(format!("firesteel-{index}"));
                start_thread(|prepare| {
                    let run = move || {
                        prepare();
                        board.help(index);
                    };
                    builder.spawn(run).ok()
                })
            });
        }
        Team { pool: self, workers }
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.board.closed.store(true, SeqCst);
        for handle in self.workers.iter_mut().filter_map(|worker| worker.take().flatten()) {
            handle.thread().unpark();
            // A task's panic went to its caller, so there is nothing to learn from the result.
            let _ = handle.join();
        }
    }
}

impl Team<'_> {
    /// Runs `task` once for each index below `count`. A task's panic is raised again here.
    pub(crate) fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        with_enough_stack(|| self.share(count, task));
    }

    fn share(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let board = &*self.pool.board;
        let workers = self.workers.min(count.saturating_sub(1));
        let claim = || board.posts.iter().find(|post| !post.taken.swap(true, SeqCst));
        let Some(post) = (workers > 0).then(claim).flatten() else {
            return (0..count).for_each(task);
        };

        let job = Job { task, count, next: AtomicUsize::new(0), panic: Mutex::new(None) };
        post.workers.store(workers, Relaxed);
        post.job.store(ptr::from_ref(&job).cast_mut().cast(), SeqCst);
        for (parked, worker) in board.parked.iter().zip(&self.pool.workers).take(workers) {
            if let Some(Some(handle)) = worker.get().filter(|_| parked.load(SeqCst)) {
                handle.thread().unpark();
            }
        }
        job.work();
        post.job.store(ptr::null_mut(), SeqCst);
        while post.visitors.load(SeqCst) > 0 {
            thread::yield_now();
        }
        post.taken.store(false, SeqCst);

        if let Some(payload) = job.panic.into_inner() {
            resume_unwind(payload);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn every_task_runs_once_under_more_callers_than_posts() {
        let workers = WorkerPool::new(4);
        thread::scope(|scope| {
            for _ in 0..2 * POSTS {
                scope.spawn(|| {
                    for count in 0..200 {
                        let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                        workers.team(4).run(count, &|index| _ = runs[index].fetch_add(1, SeqCst));
                        assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1));
                    }
                });
            }
        });
    }

    #[test]
    fn a_parked_helpers_panic_reaches_the_caller_and_the_pool_lives_on() {
        let workers = WorkerPool::new(2);
        let team = workers.team(2);
        while !workers.board.parked[0].load(SeqCst) {
            thread::yield_now();
        }
        let (caller, both) = (thread::current().id(), Barrier::new(2));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            team.run(2, &|_| {
                both.wait();
                assert!(thread::current().id() == caller, "on a worker");
            });
        }));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on a worker"));
        team.run(2, &|_| _ = both.wait());
    }
}
