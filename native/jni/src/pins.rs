//! Pins Java arrays, and times the pins.
//!
//! This uses raw JNI because the jni crate's guard makes other JNI calls, which are forbidden
//! while a first array is pinned.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{ptr, slice};

use firesteel_core::{Access, Error, Result};
use jni::sys::{JNI_ABORT, JNIEnv, jarray};

use crate::collector;

/// The width of a histogram bucket. The last one also counts everything longer.
pub(crate) const BUCKET: Duration = Duration::from_micros(50);
static DURATIONS: [AtomicU64; 2000] = [const { AtomicU64::new(0) }; 2000];

/// How many of this process's pins fell into each [`BUCKET`].
pub(crate) fn histogram() -> Vec<u64> {
    DURATIONS.iter().map(|count| count.load(Relaxed)).collect()
}

/// One pinned array, released on drop.
pub(crate) struct Pin {
    env: *mut JNIEnv,
    array: jarray,
    elements: *mut c_void,
    access: Access,
}

impl Pin {
    /// # Safety
    /// `env` is this thread's, and `array` a live primitive array. Until the drop, the thread may
    /// make no JNI call but further pins, which it must drop first.
    #[inline]
    pub(crate) unsafe fn new(env: *mut JNIEnv, array: jarray, access: Access) -> Result<Self> {
        // SAFETY: the caller's promise.
        let elements =
            unsafe { ((**env).v1_2.GetPrimitiveArrayCritical)(env, array, ptr::null_mut()) };
        if elements.is_null() {
            return Err(Error::OutOfMemory(
                "GetPrimitiveArrayCritical could not pin an array".into(),
            ));
        }
        Ok(Self { env, array, elements, access })
    }

    /// # Safety
    /// The array has `length` elements of type `T`.
    #[inline]
    pub(crate) unsafe fn cells<T>(&self, length: usize) -> &[Cell<T>] {
        // SAFETY: the caller's promise; a pinned array does not move.
        unsafe { slice::from_raw_parts(self.elements.cast(), length) }
    }
}

impl Drop for Pin {
    #[inline]
    fn drop(&mut self) {
        // Where the JVM gave us a copy, an input's must not overwrite the output in the same array.
        let mode = if self.access == Access::Read { JNI_ABORT } else { 0 };
        // SAFETY: this releases what `new` acquired, on the same thread.
        unsafe {
            ((**self.env).v1_2.ReleasePrimitiveArrayCritical)(
                self.env,
                self.array,
                self.elements,
                mode,
            );
        }
    }
}

/// Runs `visit` under a thread's outermost pin, making way for the collector before and after.
pub(crate) fn with_outermost<R>(
    pin: impl Fn() -> Result<Pin>,
    visit: impl FnOnce(&Pin) -> R,
) -> Result<R> {
    let (held, pinned) = collector::pin_in_turn(pin)?;
    let result = visit(&held);
    let visited = Instant::now();
    drop(held);
    collector::note_wait(visited.elapsed());
    let bucket = ((visited - pinned).as_micros() as u64 / BUCKET.as_micros() as u64) as usize;
    DURATIONS[bucket.min(DURATIONS.len() - 1)].fetch_add(1, Relaxed);
    Ok(result)
}
