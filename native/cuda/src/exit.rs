//! Keeps threads out of CUDA while the process exits.
//!
//! Daemon threads run on in native code after the JVM has called `exit`, which runs the libraries'
//! destructors. A call into CUDA from then on is undefined. So a handler goes before those
//! destructors, refuses new calls, and waits for the running ones.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use firesteel_core::{Error, Result};

/// A thread may be waiting for a kernel that never ends.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static VISITS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Holds the libraries' destructors back while it lives.
pub(crate) struct Visit(());

impl Visit {
    pub(crate) fn begin() -> Result<Self> {
        static FIRST: Once = Once::new();
        FIRST.call_once(precede_destructors);
        VISITS.fetch_add(1, SeqCst);
        let visit = Self(());
        if IS_EXITING.load(SeqCst) {
            return Err(Error::Unavailable("the process is exiting".into()));
        }
        Ok(visit)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        VISITS.fetch_sub(1, SeqCst);
    }
}

/// The last handler to be registered runs first, and a library adds its own as it goes. So call
/// this again after loading one, and after the first use of each of its functions.
pub(crate) fn precede_destructors() {
    // SAFETY: the handler cannot unwind, and this library is linked so that it is never unloaded.
    unsafe { libc::atexit(wait_for_visits) };
}

extern "C" fn wait_for_visits() {
    if !IS_EXITING.swap(true, SeqCst) {
        let start = Instant::now();
        while VISITS.load(SeqCst) > 0 && start.elapsed() < LONGEST_WAIT {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
