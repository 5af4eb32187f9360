//! The features of a batch, which stay in the caller's arrays until a chunk takes them.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::{Element, HostArray, Precision, Result};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::rows::share_pinned;

use super::Batch;

/// The floats that are copied at once, to be widened while they are in the cache.
const WIDENED_AT_ONCE: usize = 4 << 10;

/// A batch's values and columns, as one thread can read them.
pub(super) trait Features {
    /// Appends some of the values, and their columns if the rows are sparse.
    fn append(
        &self,
        span: Range<usize>,
        values: &mut Vec<f64>,
        columns: &mut Vec<u32>,
    ) -> Result<()>;

    /// Some of the values and columns where they lie, if they can be used so.
    fn borrow(&self, _span: Range<usize>) -> Option<(&[f64], &[u32])> {
        None
    }
}

/// Work on the part of a batch that has this index.
pub(super) type Task<'a> = &'a (dyn Fn(usize, &dyn Features) + Sync);

/// Features that only the calling thread can read, unless it pins them for the workers.
pub(super) trait Source: Features {
    /// Runs short tasks on the workers.
    fn share(&self, team: (&WorkerPool, usize), count: usize, task: Task<'_>) -> Result<()>;
}

impl<T: Element> Features for Batch<'_, T> {
    fn append(
        &self,
        span: Range<usize>,
        values: &mut Vec<f64>,
        columns: &mut Vec<u32>,
    ) -> Result<()> {
        if let Some(index) = self.index {
            let first = columns.len();
            columns.resize(first + span.len(), 0);
            index.columns.read(span.start, cast_slice_mut(&mut columns[first..]))?;
        }
        append_widened(self.values, span, values)
    }
}

impl<T: Element> Source for Batch<'_, T> {
    fn share(&self, team: (&WorkerPool, usize), count: usize, task: Task<'_>) -> Result<()> {
        let arrays = (self.values, self.index.map(|index| index.columns));
        share_pinned(team, arrays, count, &|index, values, columns| {
            task(index, &Pinned { values, columns: cast_slice(columns) });
        })
    }
}

/// Dense rows have no columns.
struct Pinned<'a, T> {
    values: &'a [T],
    columns: &'a [u32],
}

impl<T: Element> Features for Pinned<'_, T> {
    fn append(
        &self,
        span: Range<usize>,
        values: &mut Vec<f64>,
        columns: &mut Vec<u32>,
    ) -> Result<()> {
        columns.extend_from_slice(self.columns.get(span.clone()).unwrap_or_default());
        values.extend(self.values[span].iter().map(|value| value.to_f64()));
        Ok(())
    }

    fn borrow(&self, span: Range<usize>) -> Option<(&[f64], &[u32])> {
        let columns = self.columns.get(span.clone()).unwrap_or_default();
        (T::PRECISION == Precision::Double).then(|| (cast_slice(&self.values[span]), columns))
    }
}

/// Appends part of an array as doubles, with no pin.
pub(super) fn append_widened<T: Element>(
    from: &dyn HostArray<T>,
    part: Range<usize>,
    to: &mut Vec<f64>,
) -> Result<()> {
    let first = to.len();
    to.resize(first + part.len(), 0.0);
    if T::PRECISION == Precision::Double {
        return from.read(part.start, cast_slice_mut(&mut to[first..]));
    }
    let mut narrow = vec![T::ZERO; WIDENED_AT_ONCE.min(part.len())];
    for (to, start) in to[first..].chunks_mut(WIDENED_AT_ONCE).zip(part.step_by(WIDENED_AT_ONCE)) {
        from.read(start, &mut narrow[..to.len()])?;
        to.iter_mut().zip(&narrow).for_each(|(to, value)| *to = value.to_f64());
    }
    Ok(())
}
