//! Factorizations, each of one or two of cuSOLVER's jobs, and some copies.

use std::cell::Cell;

use firesteel_core::device::Span;
use firesteel_core::factor::Factor;
use firesteel_core::operation::{Map, Outcome, Term, View};
use firesteel_core::{Result, Strided, zeroed};

use super::launcher::Launcher;
use super::partly_written;
use super::views::Located;
use crate::DeviceMemory;
use crate::cusolver::{Handle, Job};

enum Step<'a> {
    Solve(Job<'a>),
    Copy { from: View, to: View },
}

/// Runs a factorization to its end, since cuSOLVER uses host memory until then.
pub(super) fn factor<'a>(
    launcher: Launcher<'a>,
    solver: &Handle,
    factor: Factor,
    status: View,
    scratch: Span<'a, DeviceMemory>,
) -> Result<Outcome> {
    // The scratch memory starts with one view of the factorization's own, and the workspace follows.
    let a = factor.matrix();
    let at = match factor {
        Factor::Cholesky { .. } | Factor::Eigen { .. } | Factor::Lu { .. } => {
            Strided::row_major(0, 0, 0, 0)
        }
        Factor::Qr { q, .. } => Strided::row_major(0, q.at.cols, 1, 1),
        Factor::Svd { .. } => Strided { offset: 0, ..a.at },
    };
    let own = View { buffer: launcher.buffers.len(), at, ..a };
    let own_bytes = (at.len() * a.precision.bytes()).next_multiple_of(256);
    if own_bytes > scratch.bytes {
        return Ok(Outcome::NeedsScratch(own_bytes));
    }
    let (buffers, shift) =
        (&[launcher.buffers, std::slice::from_ref(&scratch)].concat(), Cell::new(0.0));
    let steps = steps(solver, factor, own, &|view| Located::of(view, buffers), &shift)?;
    let most = |bytes: fn(&Job<'_>) -> usize| {
        let needs = |step: &Step<'_>| if let Step::Solve(job) = step { bytes(job) } else { 0 };
        steps.iter().map(needs).fold(0, usize::max)
    };
    let device_bytes = most(|job| job.device_bytes);
    if own_bytes + device_bytes > scratch.bytes {
        return Ok(Outcome::NeedsScratch(own_bytes + device_bytes));
    }
    let on_device = scratch.memory.address(scratch.offset + own_bytes, device_bytes);
    let mut on_host = zeroed::<u128>(most(|job| job.host_bytes) / 16 + 1)?;
    let (status, mut launcher) =
        (launcher.locate(status).address, Launcher { buffers, ..launcher });
    let queued = steps.iter().try_for_each(|step| match *step {
        // SAFETY: the launcher has entered the context, and the stream is waited for below.
        Step::Solve(ref job) => unsafe {
            job.queue(on_device, on_host.as_mut_ptr().cast(), status)
        },
        Step::Copy { from, to } => launcher.map(Map::copy(Term::View(from), to)),
    });
    let outcome = queued.and(launcher.stream.synchronize(launcher.entered));
    outcome.map(|()| Outcome::Taken).map_err(|error| partly_written("a factorization", error))
}

fn steps<'a>(
    solver: &'a Handle,
    factor: Factor,
    own: View,
    locate: &dyn Fn(View) -> Located,
    shift: &'a Cell<f64>,
) -> Result<Vec<Step<'a>>> {
    use Step::{Copy, Solve};
    Ok(match factor {
        Factor::Cholesky { a } => vec![Solve(solver.cholesky(locate(a))?)],
        Factor::Eigen { a, values } => vec![Solve(solver.eigen(locate(a), locate(values))?)],
        Factor::Lu { a, exchanges } => vec![Solve(solver.lu(locate(a), locate(exchanges))?)],
        Factor::Qr { a, q } => vec![
            Solve(solver.reflect(locate(a), locate(own))?),
            Copy { from: View { at: Strided { cols: q.at.cols, ..a.at }, ..a }, to: q },
            Solve(solver.multiply_reflections(locate(q), locate(own))?),
        ],
        Factor::Svd { a, vectors: [u, v], values, is_hasty: true } => vec![
            Copy { from: a, to: own },
            Solve(solver.polar_svd(locate(own), [u, values, v].map(locate), shift)?),
        ],
        Factor::Svd { a, vectors: [u, v], values, is_hasty: false } => vec![
            Copy { from: a, to: own },
            Solve(solver.svd(locate(own), [u, values, v].map(locate))?),
            Copy { from: v, to: own },
            Copy { from: own.transposed(), to: v },
        ],
    })
}
