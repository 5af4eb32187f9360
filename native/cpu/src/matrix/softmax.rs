//! The softmax of rows, and its logarithm.

use firesteel_core::operation::View;
use firesteel_core::{Access, Element, ranges};

use super::buffer::Buffer;
use super::reduce::{greatest, sum};
use super::tiles::{Elements, Grid, Patch, TASK, TILE, threads_for};
use crate::WorkerPool;
use crate::elementary::exp;
use crate::simd::vectorized;

/// A wider row is read three times, rather than copied whole.
const WIDEST_ROW: usize = 256 << 10;

pub(super) fn softmax<T: Element>(
    workers: &WorkerPool,
    [x, out]: [View; 2],
    takes_logs: bool,
    buffers: &[Buffer<'_>],
) {
    let (width, threads) = (x.at.cols, threads_for(x.at.len()));
    let bands = Grid::new(x.at, TASK.max(width), false);
    let (x, out) =
        (Elements::new(x, Access::Read, buffers), Elements::new(out, Access::Write, buffers));
    workers.team(threads).run(bands.len(), &|band| {
        let patch = bands.patch(band);
        let mut values = vec![0.0; patch.len().min(WIDEST_ROW)];
        // SAFETY: the only input that is written is the output, and each band by one thread.
        unsafe {
            if width > WIDEST_ROW {
                return in_pieces::<T>([x, out], &patch, takes_logs, &mut values);
            }
            x.load(&patch, &mut values);
            of_rows::<T>(&mut values, width, takes_logs);
            out.store(&patch, &mut values);
        }
    });
}

fn of_rows<T: Element>(values: &mut [f64], width: usize, takes_logs: bool) {
    // The exponentials of all rows are taken together, since a row may be shorter than a vector.
    vectorized!(for row in values.chunks_mut(width) {
        let shift = greatest(row, |value| value);
        row.iter_mut().for_each(|value| *value -= shift);
    });
    let mut powers = if takes_logs { values.to_vec() } else { Vec::new() };
    exponentiate::<T>(if takes_logs { &mut powers } else { values }, 0.0);
    vectorized!(for (index, row) in values.chunks_mut(width).enumerate() {
        let total = total(if takes_logs { &powers[index * width..][..width] } else { row });
        normalise(row, total, takes_logs);
    });
}

/// # Safety
/// As for [`Elements::load`] and [`Elements::store`].
unsafe fn in_pieces<T: Element>(
    [x, out]: [Elements; 2],
    row: &Patch,
    takes_logs: bool,
    values: &mut [f64],
) {
    let mut each_piece = |visit: &mut dyn FnMut(&Patch, &mut [f64])| {
        for cols in ranges(row.cols.clone(), values.len()) {
            let (values, piece) = (&mut values[..cols.len()], Patch { cols, ..row.clone() });
            // SAFETY: the caller's promise.
            unsafe { x.load(&piece, values) };
            visit(&piece, values);
        }
    };
    let (mut shift, mut all) = (f64::NEG_INFINITY, 0.0);
    each_piece(&mut |_, values| shift = shift.max(vectorized!(greatest(values, |value| value))));
    each_piece(&mut |_, values| {
        exponentiate::<T>(values, shift);
        all += total(values);
    });
    each_piece(&mut |piece, values| {
        if takes_logs {
            values.iter_mut().for_each(|value| *value -= shift);
        } else {
            exponentiate::<T>(values, shift);
        }
        normalise(values, all, takes_logs);
        // SAFETY: the caller's promise.
        unsafe { out.store(piece, values) };
    });
}

fn exponentiate<T: Element>(values: &mut [f64], shift: f64) {
    vectorized!(for value in values {
        *value = exp::<T>(*value - shift);
    });
}

/// The sum has two levels, which keeps the rounding of a long row small.
#[inline(always)]
fn total(powers: &[f64]) -> f64 {
    let mut total = 0.0;
    for part in powers.chunks(TILE) {
        total += sum(part, part, |power, _| power);
    }
    total
}

/// Divides exponentials by their total, or else subtracts its logarithm from their exponents.
#[inline(always)]
fn normalise(values: &mut [f64], total: f64, takes_logs: bool) {
    if takes_logs {
        let log = total.ln();
        values.iter_mut().for_each(|value| *value -= log);
    } else {
        values.iter_mut().for_each(|value| *value /= total);
    }
}
