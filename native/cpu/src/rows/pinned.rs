//! Lets the workers read rows where they lie, in a caller's arrays.

use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use firesteel_core::{Access, Element, HostArray, Result};

use crate::WorkerPool;

/// No task starts once a pin has lasted this long. That matters when the workers are busy elsewhere.
const LONGEST_PIN: Duration = Duration::from_millis(1);

/// A batch's arrays, as a caller has them or as pinned slices. One that is missing is then empty.
#[allow(missing_docs)]
#[derive(Clone, Copy)]
pub struct RowArrays<Numbers, Columns> {
    pub values: Numbers,
    pub labels: Numbers,
    pub columns: Columns,
}

/// The arrays as a caller has them.
type CallersRows<'a, T> = RowArrays<Option<&'a dyn HostArray<T>>, Option<&'a dyn HostArray<i32>>>;

/// The arrays while they are pinned.
pub type PinnedRows<'a, T> = RowArrays<&'a [T], &'a [i32]>;

/// Runs `task` once for each index below `count`. The arrays are pinned meanwhile, so each task
/// must take about a millisecond or less, and never wait.
pub fn share_pinned<T: Element>(
    (workers, threads): (&WorkerPool, usize),
    arrays: CallersRows<'_, T>,
    count: usize,
    task: &(dyn Fn(usize, PinnedRows<'_, T>) + Sync),
) -> Result<()> {
    let threads = threads.min(count);
    let (team, next) = (workers.team(threads), AtomicUsize::new(0));
    let share = |pinned: PinnedRows<'_, T>| {
        let start = Instant::now();
        team.run(threads, &|_| {
            while start.elapsed() < LONGEST_PIN
                && let index = next.fetch_add(1, Relaxed)
                && index < count
            {
                task(index, pinned);
            }
        });
        Ok(())
    };
    while next.load(Relaxed) < count {
        with_pinned(arrays.values, &|values| {
            with_pinned(arrays.labels, &|labels| {
                with_pinned(arrays.columns, &|columns| share(RowArrays { values, labels, columns }))
            })
        })?;
    }
    Ok(())
}

fn with_pinned<T>(
    array: Option<&dyn HostArray<T>>,
    visit: &dyn Fn(&[T]) -> Result<()>,
) -> Result<()> {
    let (Some(array), mut outcome) = (array, Ok(())) else { return visit(&[]) };
    array.pin(Access::Read, &mut |cells| {
        // SAFETY: a cell has its value's layout, the array is pinned, and this call only reads it.
        outcome = visit(unsafe { slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) });
    })?;
    outcome
}
