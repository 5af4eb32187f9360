//! Lets the workers read rows where they lie, in a caller's arrays.

use std::cell::Cell;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use firesteel_core::{Access, Element, HostArray, Result};

use crate::WorkerPool;

/// No task starts once a pin has lasted this long. That matters when the workers are busy elsewhere.
const LONGEST_PIN: Duration = Duration::from_millis(1);

/// Runs `task` once for each index below `count`, with all the values and all the columns. The
/// arrays are pinned meanwhile, so each task must take about a millisecond or less, and never wait.
pub fn share_pinned<T: Element>(
    (workers, threads): (&WorkerPool, usize),
    (values, columns): (&dyn HostArray<T>, Option<&dyn HostArray<i32>>),
    count: usize,
    task: &(dyn Fn(usize, &[T], &[i32]) + Sync),
) -> Result<()> {
    let threads = threads.min(count);
    let (team, next) = (workers.team(threads), AtomicUsize::new(0));
    let share = |values: &[Cell<T>], columns: &[Cell<i32>]| {
        // SAFETY: both arrays are pinned until this returns, and this call only reads them.
        let (values, columns) = unsafe { (plain(values), plain(columns)) };
        let start = Instant::now();
        team.run(threads, &|_| {
            while start.elapsed() < LONGEST_PIN
                && let index = next.fetch_add(1, Relaxed)
                && index < count
            {
                task(index, values, columns);
            }
        });
    };
    while next.load(Relaxed) < count {
        let mut outcome = Ok(());
        values.pin(Access::Read, &mut |values| match columns {
            Some(columns) => outcome = columns.pin(Access::Read, &mut |all| share(values, all)),
            None => share(values, &[]),
        })?;
        outcome?;
    }
    Ok(())
}

/// # Safety
/// Nothing writes through the cells while the slice is used.
unsafe fn plain<T>(cells: &[Cell<T>]) -> &[T] {
    // SAFETY: a cell has its value's layout, and the rest is the caller's promise.
    unsafe { slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) }
}
