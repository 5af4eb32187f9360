//! The threads on which faer factors. It shares work only through rayon.

use std::io;
use std::thread::{self, JoinHandle};

use faer::Par;
use firesteel_stack::with_enough_stack;
use once_cell::sync::OnceCell;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::address_space::start_thread;

/// A smaller matrix is factored before other threads could wake.
const FEWEST_SHARED_ELEMENTS: usize = 200 * 200;
/// Factorizations recurse, and a thread that waits takes on other work.
const STACK_BYTES: usize = 8 << 20;

/// A context's own pool, started when first needed. rayon's global one would never end.
pub(crate) struct FaerThreads {
    count: usize,
    started: OnceCell<Started>,
}

struct Started {
    /// Only the drop takes the pool, to end its threads.
    pool: Option<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
}

/// The threads that factor one matrix.
pub(crate) struct Factoring<'a>(Option<&'a ThreadPool>);

impl FaerThreads {
    pub(crate) fn new(count: usize) -> Self {
        Self { count, started: OnceCell::new() }
    }

    /// Where the system refuses a thread, the caller works alone.
    pub(crate) fn for_elements(&self, elements: usize) -> Factoring<'_> {
        let is_shared = self.count > 1 && elements >= FEWEST_SHARED_ELEMENTS;
        let started = is_shared.then(|| self.started.get_or_try_init(|| self.start().ok_or(())));
        Factoring(started.and_then(Result::ok).and_then(|it| it.pool.as_ref()))
    }

    fn start(&self) -> Option<Started> {
        let mut started = Started { pool: None, threads: Vec::new() };
        let builder = ThreadPoolBuilder::new().num_threads(self.count).spawn_handler(|worker| {
            let name = format!("firesteel-f{}", worker.index());
            let builder = thread::Builder::new().name(name).stack_size(STACK_BYTES);
            let thread = start_thread(|prepare| {
                builder.spawn(move || {
                    prepare();
                    worker.run();
                })
            });
            started.threads.push(thread.map_err(io::Error::other)??);
            Ok(())
        });
        started.pool = Some(builder.build().ok()?);
        Some(started)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.pool = None;
        // A task's panic went to its caller, so there is nothing to learn from the results.
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Factoring<'_> {
    pub(crate) fn par(&self) -> Par {
        self.0.map_or(Par::Seq, |pool| Par::rayon(pool.current_num_threads()))
    }

    /// Runs work that passes [`par`](Self::par) to faer.
    pub(crate) fn run<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.0 {
            Some(pool) => pool.install(work),
            None => with_enough_stack(work),
        }
    }
}
