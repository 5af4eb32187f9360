//! Keeps back-to-back pins from starving the garbage collector.
//!
//! Before JDK 22, a thread that needs a full collection while an array is pinned gets only a young
//! one, when the last pin goes. It then asks again, and throws `OutOfMemoryError` if it keeps
//! finding pins. So whenever a collection has held up a pin, no thread pins for a moment.
//!
//! Call everything here with nothing pinned.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use jni::objects::JByteArray;
use jni::refs::Weak;
use jni::{Env, JavaVM};
use parking_lot::Mutex;

/// Pinning or releasing that takes this long may have waited for a collection.
pub(crate) const STALL: Duration = Duration::from_micros(200);
/// Long enough for the starved thread to wake and ask again.
const MOMENT: Duration = Duration::from_millis(1);
/// For when collections follow each other closely, so that a moment may not have been enough.
const LONG_MOMENT: Duration = Duration::from_millis(5);

/// The threads that are now making way.
static MAKING_WAY: AtomicUsize = AtomicUsize::new(0);
static CANARY: Mutex<Option<Canary>> = Mutex::new(None);

/// An object that any collection removes. It tells a collection from a lost time slice.
struct Canary {
    object: Weak<JByteArray<'static>>,
    born: Instant,
}

/// Holds a pin back while another thread makes way.
#[inline]
pub(crate) fn wait_for_turn() {
    while MAKING_WAY.load(Relaxed) > 0 {
        thread::sleep(MOMENT);
    }
}

/// Makes way, if there has been a collection.
#[cold]
pub(crate) fn after_stall() {
    let check = |env: &mut Env<'_>| {
        let pause = match &*CANARY.lock() {
            Some(canary) if !canary.object.is_garbage_collected(env)? => return Ok(()),
            Some(canary) if canary.born.elapsed() < 2 * LONG_MOMENT => LONG_MOMENT,
            _ => MOMENT,
        };
        MAKING_WAY.fetch_add(1, Relaxed);
        thread::sleep(pause);
        let object = JByteArray::new(env, 0).and_then(|object| env.new_weak_ref(object));
        // On a full heap there is no new canary, and every stall counts as a collection.
        env.exception_clear();
        *CANARY.lock() = object.ok().map(|object| Canary { object, born: Instant::now() });
        MAKING_WAY.fetch_sub(1, Relaxed);
        Ok::<_, jni::errors::Error>(())
    };
    let _ = JavaVM::singleton().and_then(|jvm| jvm.with_local_frame(1, check));
}

/// A thread's view of the clock between pins that last microseconds.
struct Watch {
    /// Elements pinned since the last look at the clock.
    unwatched: Cell<usize>,
    last_look: Cell<Option<Instant>>,
    /// Until then, every pin is timed.
    wary_until: Cell<Option<Instant>>,
}

/// Runs work that pins `elements` elements for microseconds.
///
/// A loop of those can starve the collector too, but two clock readings would add a quarter to each
/// call. So this glances at the clock every few microseconds, and times calls only for a while
/// after a gap, which was either a pause in the loop or a collection's first attempt.
#[inline]
pub(crate) fn briefly<R>(elements: usize, pinning_work: impl FnOnce() -> R) -> R {
    const ELEMENTS_PER_CALL: usize = 256;
    const ELEMENTS_PER_LOOK: usize = 16 << 10;
    const WARINESS: Duration = Duration::from_millis(5);
    thread_local! {
        static WATCH: Watch = const {
            Watch { unwatched: Cell::new(0), last_look: Cell::new(None), wary_until: Cell::new(None) }
        };
    }

    wait_for_turn();
    WATCH.with(|watch| {
        let start = watch.wary_until.get().map(|_| Instant::now());
        let result = pinning_work();
        watch.unwatched.set(watch.unwatched.get() + ELEMENTS_PER_CALL + elements);
        if start.is_none() && watch.unwatched.get() < ELEMENTS_PER_LOOK {
            return result;
        }
        let now = Instant::now();
        watch.unwatched.set(0);
        if watch.last_look.replace(Some(now)).is_none_or(|last| now - last > STALL) {
            watch.wary_until.set(Some(now + WARINESS));
        } else if watch.wary_until.get().is_some_and(|until| now > until) {
            watch.wary_until.set(None);
        }
        if start.is_some_and(|start| now - start > STALL) {
            after_stall();
        }
        result
    })
}
