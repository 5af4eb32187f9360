//! Brings host arrays into operations, under short pins.

use firesteel_core::operation::{Map, Term, View};
use firesteel_core::{Access, Element, Finish, Operand, Output, Precision, Result, Strided};

use super::buffer::Buffer;
use super::map::map;
use super::tiles::{Grid, threads_for};
use crate::{Packing, WorkerPool, gather, scatter};

/// The elements that are converted or transposed under one pin: about 2 ms for one thread.
const PIN_ELEMENTS: usize = 1 << 20;

/// Runs a few milliseconds of work on two operands, of which it may write the second.
pub fn with_pinned<T: Element, R>(
    workers: &WorkerPool,
    [first, second]: [Operand<'_, T>; 2],
    access: Access,
    work: impl FnOnce([View; 2], &[Buffer<'_>]) -> R,
) -> Result<R> {
    workers.team(threads_for(first.view().len()));
    let views = [view::<T>(0, first.view()), view::<T>(1, second.view())];
    first.pinned(Access::Read, |first| {
        second.pinned(access, |second| work(views, &[first, second].map(Buffer::of_cells)))
    })?
}

fn view<T: Element>(buffer: usize, at: Strided) -> View {
    View { buffer, precision: T::PRECISION, at }
}

/// The elements of a native view, if they are a plain copy of the operand's.
fn plain_run<T: Element>(array: Strided, at: Strided, precision: Precision) -> Option<usize> {
    let line = at.coalesced();
    let is_packed = line.rows == 1 && (line.cols == 1 || line.col_stride == 1);
    let is_plain = precision == T::PRECISION && (array.cols == 1 || array.runs_along_rows());
    (is_packed && is_plain).then_some(at.offset * size_of::<T>())
}

/// Copies an operand into an equally shaped view of `memory`. Between equal precisions and
/// packed vectors, every bit is kept.
pub fn copy_in<T: Element>(
    workers: &WorkerPool,
    from: Operand<'_, T>,
    memory: &mut [u8],
    at: Strided,
    precision: Precision,
) -> Result<()> {
    if let Some(start) = plain_run::<T>(from.view(), at, precision) {
        let to = bytemuck::cast_slice_mut(&mut memory[start..][..at.len() * size_of::<T>()]);
        return gather(workers, from, &Packing::Padded(0), to);
    }
    let memory = Buffer::writing(memory);
    by_pins(workers, from, Access::Read, at, precision, |array, native, buffer| {
        map(workers, Map::copy(Term::View(array), native), &[buffer, memory]);
    })
}

/// The reverse of [`copy_in`].
pub fn copy_out<T: Element>(
    workers: &WorkerPool,
    memory: &[u8],
    at: Strided,
    precision: Precision,
    to: Output<'_, T>,
) -> Result<()> {
    if let Some(start) = plain_run::<T>(to.view(), at, precision) {
        let from = bytemuck::cast_slice(&memory[start..][..at.len() * size_of::<T>()]);
        return scatter(workers, from, &Packing::Padded(0), Finish::Replace, to);
    }
    let memory = Buffer::reading(memory);
    by_pins(workers, *to, Access::Write, at, precision, |array, native, buffer| {
        map(workers, Map::copy(Term::View(native), array), &[buffer, memory]);
    })
}

/// Visits each patch of an operand, pinned as buffer 0, with that of a view in buffer 1.
fn by_pins<T: Element>(
    workers: &WorkerPool,
    operand: Operand<'_, T>,
    access: Access,
    at: Strided,
    precision: Precision,
    visit: impl Fn(View, View, Buffer<'_>),
) -> Result<()> {
    let grid =
        Grid::new(at, PIN_ELEMENTS, at.runs_along_rows() != operand.view().runs_along_rows());
    (0..grid.len()).map(|index| grid.patch(index)).try_for_each(|patch| {
        workers.team(threads_for(patch.len()));
        let slice = |whole: Strided| whole.slice(&(0..1), &patch.rows, &patch.cols);
        let native = View { buffer: 1, precision, at: slice(at) };
        let array = view::<T>(0, slice(operand.view()));
        operand.pinned(access, |cells| visit(array, native, Buffer::of_cells(cells)))
    })
}
