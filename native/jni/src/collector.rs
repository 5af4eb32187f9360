//! Keeps pins from starving the garbage collector.
//!
//! Before JDK 22, a thread that needs a collection while an array is pinned gets only a young one,
//! when the last pin goes. It then asks again, and throws `OutOfMemoryError` on finding pins for
//! the fourth time. Two rules keep it from that:
//!
//! - Threads take turns to ask for a pin. Each that waited inside the JVM would get its pin as the
//!   collection ends, and could cost the starved thread another try.
//! - Once a collection has held up a pin, nobody has a turn until the starved threads are through.

use std::ffi::CStr;
use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use firesteel_core::Result;
use jni::sys::jweak;
use parking_lot::{Mutex, MutexGuard};

use crate::jvm::{Jvm, call};

/// Pinning or releasing that takes this long may have waited for a collection.
pub(crate) const STALL: Duration = Duration::from_micros(200);
/// A moment is several naps, because each lasts longer the more threads are waiting for a core.
const NAP: Duration = Duration::from_micros(250);
/// Long enough for a starved thread to wake and ask again.
const MOMENT: usize = 3;
/// The longer pause is for collections that follow each other closely, so that a moment may not
/// have been enough.
const LONG_MOMENT: usize = 16;
const CLOSELY: Duration = Duration::from_millis(10);
/// The collections that prolong one pause. Calls must go on beside any allocator.
const MOST_COLLECTIONS: usize = 4;
const MOST_MOMENTS: usize = 64;

/// The thread that holds this lock may ask for a pin.
static TURN: Mutex<Option<Canary>> = Mutex::new(None);
/// This is set from a stall until a turn's holder has made way.
static HAS_STALLED: AtomicBool = AtomicBool::new(false);
/// The threads that sleep until they can have a turn.
static WAITING: AtomicUsize = AtomicUsize::new(0);
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// An object that any collection removes. It tells a collection from a lost time slice.
struct Canary {
    object: jweak,
    /// When the last pause ended.
    resumed: Instant,
    /// A collection during its birth may have promoted it, and no young one would then remove it.
    may_be_old: bool,
}

// SAFETY: a weak global reference is valid on every thread.
unsafe impl Send for Canary {}

/// Takes a thread's outermost pin, and says when it got it.
#[inline]
pub(crate) fn pin_in_turn<P>(pin: impl Fn() -> Result<P>) -> Result<(P, Instant)> {
    let mut canary = take_turn();
    if has_stalled() {
        make_way(&mut canary);
    }
    let asked = Instant::now();
    let held = pin()?;
    let pinned = Instant::now();
    if pinned - asked <= STALL {
        return Ok((held, pinned));
    }
    drop(held);
    make_way(&mut canary);
    let asked = Instant::now();
    let held = pin()?;
    note_wait(asked.elapsed());
    Ok((held, Instant::now()))
}

#[inline]
fn take_turn() -> MutexGuard<'static, Option<Canary>> {
    TURN.try_lock().unwrap_or_else(wait_for_turn)
}

/// Threads that queued would wake one by one, and meanwhile lose their cores to the allocators.
#[cold]
fn wait_for_turn() -> MutexGuard<'static, Option<Canary>> {
    const SPINS: usize = 200;
    const YIELDS: usize = 20;
    for attempt in (0..SPINS + YIELDS).take_while(|_| !has_stalled()) {
        if attempt < SPINS {
            hint::spin_loop();
        } else {
            thread::yield_now();
        }
        if let Some(turn) = TURN.try_lock() {
            return turn;
        }
    }
    WAITING.fetch_add(1, Relaxed);
    loop {
        thread::sleep(4 * NAP);
        if let Some(turn) = TURN.try_lock() {
            WAITING.fetch_sub(1, Relaxed);
            return turn;
        }
    }
}

/// Whether every pin must now be taken in turn.
#[inline]
pub(crate) fn has_stalled() -> bool {
    HAS_STALLED.load(Relaxed)
}

/// Takes note of how long the JVM took over pinning or releasing.
#[inline]
pub(crate) fn note_wait(duration: Duration) {
    if duration > STALL {
        HAS_STALLED.store(true, Relaxed);
    }
}

/// If there has been a collection, waits until a moment passes without another, and without a new
/// thread coming to wait. Threads leave the JVM's own queues one by one, and any that is still in
/// them when pins resume may not get a core before the heap is full again.
#[cold]
fn make_way(canary: &mut Option<Canary>) {
    HAS_STALLED.store(true, Relaxed);
    Jvm::on_the_side(|jvm| {
        let mut naps = match canary {
            Some(canary) if canary.lives(jvm)? => return Ok(()),
            Some(canary) if canary.resumed.elapsed() < CLOSELY => LONG_MOMENT,
            _ => MOMENT,
        };
        let (mut collections, mut is_tight) = (0, false);
        for _ in 0..MOST_MOMENTS {
            let waiting = WAITING.load(Relaxed);
            // On a full heap the old canary stays, and every stall counts as a collection.
            let renewed = Canary::renew(canary, jvm);
            nap(naps);
            let canary = renewed?;
            canary.resumed = Instant::now();
            let has_collected = !canary.lives(jvm)?;
            collections += usize::from(has_collected);
            let is_collecting = has_collected && collections <= MOST_COLLECTIONS;
            let crowd = WAITING.load(Relaxed);
            // On a tight heap those queues are long, and their threads may each want a collection.
            let was_tight = is_tight;
            is_tight = is_tight || crowd > *CORES && is_heap_tight(jvm)?;
            if !is_collecting && crowd <= waiting && is_tight == was_tight {
                break;
            }
            naps = MOMENT + if is_tight { crowd / *CORES } else { 0 };
        }
        Ok(())
    });
    HAS_STALLED.store(false, Relaxed);
}

/// Whether more than half of the most that the heap may take is in use.
fn is_heap_tight(jvm: Jvm<'_>) -> Result<bool> {
    // SAFETY: each method is used as its signature says.
    jvm.with_frame(|| unsafe {
        let (class, signature) = (jvm.class(c"java/lang/Runtime")?, c"()Ljava/lang/Runtime;");
        let get = call!(jvm, GetStaticMethodID(class, c"getRuntime".as_ptr(), signature.as_ptr()))?;
        let runtime = call!(jvm, CallStaticObjectMethodA(class, get, ptr::null()))?;
        let bytes = |name: &CStr| {
            let method = call!(jvm, GetMethodID(class, name.as_ptr(), c"()J".as_ptr()))?;
            call!(jvm, CallLongMethodA(runtime, method, ptr::null()))
        };
        Ok(bytes(c"totalMemory")? - bytes(c"freeMemory")? > bytes(c"maxMemory")? / 2)
    })
}

fn nap(times: usize) {
    (0..times).for_each(|_| thread::sleep(NAP));
}

/// Has `dev.firesteel.internal.jni.Cleaners` collect garbage, while no thread pins: before JDK 22,
/// a request that finds an array pinned may be dropped. Call it with nothing pinned.
pub(crate) fn collect() {
    let _turn = take_turn();
    HAS_STALLED.store(true, Relaxed);
    nap(LONG_MOMENT);
    Jvm::on_the_side(|jvm| {
        let class = jvm.class(c"dev/firesteel/internal/jni/Cleaners")?;
        // SAFETY: the method takes and returns nothing.
        unsafe {
            let method =
                call!(jvm, GetStaticMethodID(class, c"collect".as_ptr(), c"()V".as_ptr()))?;
            call!(jvm, CallStaticVoidMethodA(class, method, ptr::null()))
        }
    });
    HAS_STALLED.store(false, Relaxed);
}

impl Canary {
    fn lives(&self, jvm: Jvm<'_>) -> Result<bool> {
        // SAFETY: the reference is deleted only with the canary.
        Ok(!self.may_be_old && !unsafe { call!(jvm, IsSameObject(self.object, ptr::null_mut())) }?)
    }

    fn renew<'a>(slot: &'a mut Option<Self>, jvm: Jvm<'_>) -> Result<&'a mut Self> {
        // SAFETY: the array is live when it is referred to, and the old reference is ours alone.
        unsafe {
            let start = Instant::now();
            let object = jvm.with_frame(|| {
                let array = call!(jvm, NewByteArray(0))?;
                call!(jvm, NewWeakGlobalRef(array))
            })?;
            let born = Instant::now();
            if let Some(old) = slot.take() {
                call!(jvm, DeleteWeakGlobalRef(old.object))?;
            }
            Ok(slot.insert(Self { object, resumed: born, may_be_old: born - start > STALL }))
        }
    }
}
