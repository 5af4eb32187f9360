//! Triangular solves and factorizations, through faer.

use std::mem::MaybeUninit;
use std::slice;

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed, triangular_solve};
use faer::mat::AsMatMut;
use faer::traits::RealField;
use faer::{MatMut, MatRef, Par};
use firesteel_core::factor::Factor;
use firesteel_core::operation::{Outcome, Triangle, View};
use firesteel_core::{Access, Element};

use super::buffer::{Buffer, raw};
use super::householder;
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

/// The form is the triangle that is read, and whether its diagonal is taken to be 1.
pub(super) fn solve_triangular<T: Element + RealField>(
    workers: &WorkerPool,
    a: View,
    form: (Triangle, bool),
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
        let solve = match form {
            (Triangle::Lower, false) => triangular_solve::solve_lower_triangular_in_place,
            (Triangle::Upper, false) => triangular_solve::solve_upper_triangular_in_place,
            (Triangle::Lower, true) => triangular_solve::solve_unit_lower_triangular_in_place,
            (Triangle::Upper, true) => triangular_solve::solve_unit_upper_triangular_in_place,
        };
        solve(a, sides, Par::Seq);
    });
}

fn scratch_for<T: RealField>(factor: Factor, par: Par) -> StackReq {
    let (rows, cols) = (factor.matrix().at.rows, factor.matrix().at.cols);
    match factor {
        Factor::Cholesky { .. } => cholesky_in_place_scratch::<T>(rows, par, Default::default()),
        Factor::Eigen { .. } => temp_mat_scratch::<T>(rows, rows).and(
            self_adjoint_evd_scratch::<T>(rows, ComputeEigenvectors::Yes, par, Default::default()),
        ),
        Factor::Lu { .. } => lu_in_place_scratch::<usize, T>(rows, rows, par, Default::default()),
        Factor::Qr { .. } => householder::scratch::<T>(rows, cols),
        Factor::Svd { .. } => {
            let thin = ComputeSvdVectors::Thin;
            svd_scratch::<T>(rows, cols, thin, thin, par, Default::default())
        }
    }
}

pub(super) fn factor<T: Element + RealField>(
    workers: &WorkerPool,
    factor: Factor,
    status: View,
    buffers: &[Buffer<'_>],
    scratch: &mut [u8],
) -> Outcome {
    let threads = workers.faer_threads.for_elements(factor.matrix().at.len());
    let par = threads.par();
    let needed = scratch_for::<T>(factor, par).unaligned_bytes_required();
    if scratch.len() < needed {
        return Outcome::NeedsScratch(needed);
    }
    let stack = stack(scratch);
    // SAFETY: the buffers are writable and distinct, and each is taken once.
    let output = |view| unsafe { writing(raw::<T>(view, Access::Write, buffers)) };
    let code = match factor {
        Factor::Cholesky { a } => {
            let a = output(a);
            threads
                .run(|| cholesky_in_place(a, Default::default(), par, stack, Default::default()))
                .map_or_else(|LltError::NonPositivePivot { index }| index as i32 + 1, |_| 0)
        }
        Factor::Eigen { a, values } => {
            let (a, values) = (output(a), output(values));
            threads.run(|| eigen(a, values, par, stack))
        }
        Factor::Lu { a, exchanges } => {
            let a = output(a);
            let rows = threads.run(|| lu(a, par, stack));
            let cells = &buffers[exchanges.buffer].cells(Access::Write)[exchanges.at.offset..];
            cells.iter().zip(rows).for_each(|(cell, row)| cell.set(row as i64 + 1));
            0
        }
        Factor::Qr { a, q } => {
            let (a, q) = (output(a), output(q));
            threads.run(|| householder::qr(a, q, par, stack));
            0
        }
        Factor::Svd { a, vectors, values, .. } => {
            // SAFETY: A is none of the outputs.
            let a = unsafe { reading(raw::<T>(a, Access::Read, buffers)) };
            let ([u, v], values) = (vectors.map(output), output(values).col_mut(0));
            let values = values.as_diagonal_mut();
            threads
                .run(|| svd(a, values, Some(u), Some(v), par, stack, Default::default()))
                .is_err()
                .into()
        }
    };
    buffers[status.buffer].cells(Access::Write)[status.at.offset].set(code);
    Outcome::Taken
}

fn eigen<T: RealField>(
    a: MatMut<'_, T>,
    values: MatMut<'_, T>,
    par: Par,
    stack: &mut MemStack,
) -> i32 {
    let (mut copy, stack) = temp_mat_zeroed::<T, _, _>(a.nrows(), a.ncols(), stack);
    let mut copy = copy.as_mat_mut();
    copy.copy_from(&a);
    let (values, vectors) = (values.col_mut(0).as_diagonal_mut(), Some(a.transpose_mut()));
    self_adjoint_evd(copy.as_ref(), values, vectors, par, stack, Default::default()).is_err().into()
}

/// Returns the row that each was exchanged with in turn, which gives faer's permutation.
fn lu<T: RealField>(a: MatMut<'_, T>, par: Par, stack: &mut MemStack) -> Vec<usize> {
    let order = a.nrows();
    let (mut sources, mut inverse) = (vec![0usize; order], vec![0; order]);
    lu_in_place(a, &mut sources, &mut inverse, par, stack, Default::default());
    let [mut holders, mut places] = [(); 2].map(|()| (0..order).collect::<Vec<_>>());
    let exchange = |(row, source): (usize, usize)| {
        let other = places[source];
        (holders[other], places[holders[row]]) = (holders[row], other);
        other
    };
    sources.into_iter().enumerate().map(exchange).collect()
}
