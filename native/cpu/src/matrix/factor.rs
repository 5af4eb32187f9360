//! Triangular solves and factorizations, through faer.

use std::mem::MaybeUninit;
use std::slice;

use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::traits::RealField;
use faer::{MatMut, MatRef, Par};
use firesteel_core::operation::{Outcome, Triangle, View};
use firesteel_core::{Access, Element};
use firesteel_stack::with_enough_stack;

use super::buffer::{Buffer, raw};
use crate::WorkerPool;
use crate::raw::Raw;

/// The right sides that one thread solves for at once.
const SIDES_PER_TASK: usize = 64;

/// # Safety
/// The memory is alive, and no other thread writes these elements.
unsafe fn reading<'a, T>(Raw { base, view }: Raw<T>) -> MatRef<'a, T> {
    let start = base.at(view.offset);
    // SAFETY: the view fits its memory; the rest is the caller's promise.
    unsafe { MatRef::from_raw_parts(start, view.rows, view.cols, view.row_stride, view.col_stride) }
}

/// # Safety
/// The memory is alive and writable, and nothing else uses these elements.
unsafe fn writing<'a, T>(elements: Raw<T>) -> MatMut<'a, T> {
    // SAFETY: the caller's promise.
    unsafe { reading(elements).const_cast() }
}

fn stack(scratch: &mut [u8]) -> &mut MemStack {
    let start = scratch.as_mut_ptr().cast::<MaybeUninit<u8>>();
    // SAFETY: faer stores only numbers there, so the bytes stay initialised.
    MemStack::new(unsafe { slice::from_raw_parts_mut(start, scratch.len()) })
}

fn report(status: View, value: usize, buffers: &[Buffer<'_>]) {
    buffers[status.buffer].cells(Access::Write)[status.at.offset].set(value as i32);
}

pub(super) fn solve_triangular<T: Element + RealField>(
    workers: &WorkerPool,
    a: View,
    triangle: Triangle,
    b: View,
    buffers: &[Buffer<'_>],
) {
    let (a, b) = (raw::<T>(a, Access::Read, buffers), raw::<T>(b, Access::Write, buffers));
    let tasks = b.view.cols.div_ceil(SIDES_PER_TASK);
    workers.team(tasks).run(tasks, &|task| {
        let cols = task * SIDES_PER_TASK..b.view.cols.min((task + 1) * SIDES_PER_TASK);
        let sides = Raw { view: b.view.slice(&(0..1), &(0..b.view.rows), &cols), base: b.base };
        // SAFETY: A is not written, and these columns are this task's alone.
        let (a, sides) = unsafe { (reading(a), writing(sides)) };
        match triangle {
            Triangle::Lower => solve_lower_triangular_in_place(a, sides, Par::Seq),
            Triangle::Upper => solve_upper_triangular_in_place(a, sides, Par::Seq),
        }
    });
}

pub(super) fn cholesky<T: Element + RealField>(
    a: View,
    status: View,
    buffers: &[Buffer<'_>],
    scratch: &mut [u8],
) -> Outcome {
    let needed = cholesky_in_place_scratch::<T>(a.at.rows, Par::Seq, Default::default());
    if scratch.len() < needed.unaligned_bytes_required() {
        return Outcome::NeedsScratch(needed.unaligned_bytes_required());
    }
    // SAFETY: the buffer is writable, and only this thread uses it.
    let a = unsafe { writing(raw::<T>(a, Access::Write, buffers)) };
    let outcome = with_enough_stack(|| {
        cholesky_in_place(a, Default::default(), Par::Seq, stack(scratch), Default::default())
    });
    let order = outcome.map_or_else(|LltError::NonPositivePivot { index }| index + 1, |_| 0);
    report(status, order, buffers);
    Outcome::Taken
}

pub(super) fn eigen<T: Element + RealField>(
    a: View,
    values: View,
    status: View,
    buffers: &[Buffer<'_>],
    scratch: &mut [u8],
) -> Outcome {
    let (side, copy_bytes) = (a.at.rows, a.at.len() * size_of::<T>());
    let work =
        self_adjoint_evd_scratch::<T>(side, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    if scratch.len() < copy_bytes + work.unaligned_bytes_required() {
        return Outcome::NeedsScratch(copy_bytes + work.unaligned_bytes_required());
    }
    let (copy, work) = scratch.split_at_mut(copy_bytes);
    let mut copy = MatMut::from_column_major_slice_mut(bytemuck::cast_slice_mut(copy), side, side);
    // SAFETY: the buffers are writable and distinct, and only this thread uses them.
    let [a, values] = [a, values].map(|x| unsafe { writing(raw::<T>(x, Access::Write, buffers)) });
    copy.copy_from(&a);
    let outcome = with_enough_stack(|| {
        self_adjoint_evd(
            copy.as_ref(),
            values.col_mut(0).as_diagonal_mut(),
            Some(a.transpose_mut()),
            Par::Seq,
            stack(work),
            Default::default(),
        )
    });
    report(status, outcome.is_err().into(), buffers);
    Outcome::Taken
}
