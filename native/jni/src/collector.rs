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
use std::time::{Duration, Instant};
use std::{ptr, thread};

use jni::sys::jweak;
use parking_lot::Mutex;

use crate::jvm::{Jvm, call};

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
    object: jweak,
    born: Instant,
    /// A collection during its birth may have promoted it, and no young one would then remove it.
    may_be_old: bool,
}

// SAFETY: a weak global reference is valid on every thread.
unsafe impl Send for Canary {}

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
    Jvm::on_the_side(|jvm| {
        // SAFETY: a canary's reference is deleted only after it has left the lock.
        let is_gone =
            |canary: &Canary| unsafe { call!(jvm, IsSameObject(canary.object, ptr::null_mut())) };
        let pause = match &*CANARY.lock() {
            Some(canary) if !canary.may_be_old && !is_gone(canary)? => return Ok(()),
            Some(canary) if canary.born.elapsed() < 2 * LONG_MOMENT => LONG_MOMENT,
            _ => MOMENT,
        };
        MAKING_WAY.fetch_add(1, Relaxed);
        thread::sleep(pause);
        // On a full heap the old canary stays, and every stall counts as a collection.
        let renewed = renew_canary(jvm);
        MAKING_WAY.fetch_sub(1, Relaxed);
        renewed
    });
}

/// Has `dev.firesteel.internal.Cleaners` collect garbage, while no thread pins: before JDK 22, a
/// request that finds an array pinned may be dropped.
pub(crate) fn collect() {
    MAKING_WAY.fetch_add(1, Relaxed);
    thread::sleep(LONG_MOMENT);
    Jvm::on_the_side(|jvm| {
        let class = jvm.class(c"dev/firesteel/internal/Cleaners")?;
        // SAFETY: the method takes and returns nothing.
        unsafe {
            let method =
                call!(jvm, GetStaticMethodID(class, c"collect".as_ptr(), c"()V".as_ptr()))?;
            call!(jvm, CallStaticVoidMethodA(class, method, ptr::null()))
        }
    });
    MAKING_WAY.fetch_sub(1, Relaxed);
}

fn renew_canary(jvm: Jvm<'_>) -> firesteel_core::Result<()> {
    // SAFETY: the array is live when it is referred to, and the old reference is now ours alone.
    unsafe {
        let start = Instant::now();
        let object = jvm.with_frame(|| {
            let array = call!(jvm, NewByteArray(0))?;
            call!(jvm, NewWeakGlobalRef(array))
        })?;
        let born = Instant::now();
        let canary = Canary { object, born, may_be_old: born - start > STALL };
        let old = CANARY.lock().replace(canary);
        old.map_or(Ok(()), |old| call!(jvm, DeleteWeakGlobalRef(old.object)))
    }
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
