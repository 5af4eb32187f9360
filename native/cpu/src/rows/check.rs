//! Finds values that are NaN or too large.

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::{Access, Element, HostArray, Result, ranges};

use crate::WorkerPool;
use crate::raw::Base;
use crate::simd::vectorized;

/// The values read under one pin: about a millisecond for a thread that gets no help.
const PINNED_VALUES: usize = 1 << 20;
const TASK_VALUES: usize = 16 << 10;

/// The position of the first value that is NaN, or larger in magnitude than `largest`.
pub fn first_beyond<T: Element>(values: &[T], largest: f64) -> Option<usize> {
    let is_within = |value: &T| value.to_f64().abs() <= largest;
    // A loop that cannot stop early is vectorized.
    let all_are = vectorized!(values.iter().fold(true, |all, value| all & is_within(value)));
    if all_are { None } else { values.iter().position(|value| !is_within(value)) }
}

/// Whether [`first_beyond`] finds nothing in part of a caller's array. Nothing is copied.
pub fn all_within<T: Element>(
    workers: &WorkerPool,
    array: &dyn HostArray<T>,
    range: Range<usize>,
    largest: f64,
) -> Result<bool> {
    let (team, all_are) = (workers.team(range.len() / TASK_VALUES), AtomicBool::new(true));
    for window in ranges(range, PINNED_VALUES) {
        array.pin(Access::Read, &mut |cells| {
            let (base, count) = (Base::new(&cells[window.clone()]), window.len());
            team.run(count.div_ceil(TASK_VALUES), &|task| {
                let start = task * TASK_VALUES;
                // SAFETY: the part lies in the pinned window, which this call only reads.
                let part = unsafe {
                    slice::from_raw_parts(base.at(start), TASK_VALUES.min(count - start))
                };
                if first_beyond(part, largest).is_some() {
                    all_are.store(false, Relaxed);
                }
            });
        })?;
    }
    Ok(all_are.into_inner())
}
