//! A batch's features and labels, which stay in the caller's arrays until a chunk takes them.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::{Element, HostArray, Precision, Result};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::rows::{PinnedRows, RowArrays, share_pinned};

use super::Batch;

/// The floats that are copied at once, to be widened while they are in the cache.
const WIDENED_AT_ONCE: usize = 4 << 10;

/// A batch's arrays, as one thread can read them. An array that the batch lacks appends nothing.
pub(super) trait Reader {
    fn append_labels(&self, rows: Range<usize>, to: &mut Vec<f64>) -> Result<()>;

    fn append_columns(&self, span: Range<usize>, to: &mut Vec<u32>) -> Result<()>;

    fn append_values(&self, span: Range<usize>, to: &mut Vec<f64>) -> Result<()>;

    /// Some of the values where they lie, if they can be used so.
    fn values(&self, _span: Range<usize>) -> Option<&[f64]> {
        None
    }
}

/// Work on the part of a batch that has this index.
pub(super) type Task<'a> = &'a (dyn Fn(usize, &dyn Reader) + Sync);

/// Arrays that only the calling thread can read, unless it pins them for the workers.
pub(super) trait Source: Reader {
    /// Runs short tasks on the workers.
    fn share(&self, team: (&WorkerPool, usize), count: usize, task: Task<'_>) -> Result<()>;
}

impl<T: Element> Reader for Batch<'_, T> {
    fn append_labels(&self, rows: Range<usize>, to: &mut Vec<f64>) -> Result<()> {
        self.labels.map_or(Ok(()), |labels| append_widened(labels, rows, to))
    }

    fn append_columns(&self, span: Range<usize>, to: &mut Vec<u32>) -> Result<()> {
        let (Some(index), first) = (self.index, to.len()) else { return Ok(()) };
        to.resize(first + span.len(), 0);
        index.columns.read(span.start, cast_slice_mut(&mut to[first..]))
    }

    fn append_values(&self, span: Range<usize>, to: &mut Vec<f64>) -> Result<()> {
        append_widened(self.values, span, to)
    }
}

impl<T: Element> Source for Batch<'_, T> {
    fn share(&self, team: (&WorkerPool, usize), count: usize, task: Task<'_>) -> Result<()> {
        let columns = self.index.map(|index| index.columns);
        let arrays = RowArrays { values: Some(self.values), labels: self.labels, columns };
        share_pinned(team, arrays, count, &|index, pinned| task(index, &pinned))
    }
}

impl<T: Element> Reader for PinnedRows<'_, T> {
    fn append_labels(&self, rows: Range<usize>, to: &mut Vec<f64>) -> Result<()> {
        to.extend(self.labels.get(rows).unwrap_or_default().iter().map(|label| label.to_f64()));
        Ok(())
    }

    fn append_columns(&self, span: Range<usize>, to: &mut Vec<u32>) -> Result<()> {
        to.extend_from_slice(cast_slice(self.columns.get(span).unwrap_or_default()));
        Ok(())
    }

    fn append_values(&self, span: Range<usize>, to: &mut Vec<f64>) -> Result<()> {
        to.extend(self.values[span].iter().map(|value| value.to_f64()));
        Ok(())
    }

    fn values(&self, span: Range<usize>) -> Option<&[f64]> {
        (T::PRECISION == Precision::Double).then(|| cast_slice(&self.values[span]))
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
