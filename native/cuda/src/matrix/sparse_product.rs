//! Sparse products, with a packed copy in place of each operand that cuSPARSE would misread.
//! It sums floats in floats, so for long sums it gets copies in doubles.

use firesteel_core::device::Span;
use firesteel_core::operation::{Map, Outcome, Term, View};
use firesteel_core::{Precision, Result, Strided};

use super::launcher::Launcher;
use super::views::Located;
use crate::DeviceMemory;
use crate::cusparse::{Handle, Product};

/// An allocation's alignment, which cuSPARSE expects of its own scratch memory.
const ALIGNMENT: usize = 256;

/// `views` are A's pointers, columns and values, and then B and C.
pub(super) fn multiply<'a>(
    launcher: Launcher<'a>,
    sparse: &mut Handle,
    views: [View; 5],
    [is_transposed, has_long_sums]: [bool; 2],
    [alpha, beta]: [f64; 2],
    scratch: Span<'a, DeviceMemory>,
) -> Result<Outcome> {
    let (mut copied, buffer) = (0, launcher.buffers.len());
    let copies: [_; 5] = std::array::from_fn(|index| {
        let view = views[index];
        let precision =
            if has_long_sums && index >= 2 { Precision::Double } else { view.precision };
        (precision != view.precision || sparse.would_misread(launcher.locate(view))).then(|| {
            let at = packed(view.at, copied / precision.bytes());
            copied += (at.len() * precision.bytes()).next_multiple_of(ALIGNMENT);
            View { buffer, at, precision }
        })
    });
    let Some(left) = scratch.bytes.checked_sub(copied) else {
        return Ok(Outcome::NeedsScratch(copied));
    };
    let rest = Span { memory: scratch.memory, offset: scratch.offset + copied, bytes: left };
    let buffers = &[launcher.buffers, &[scratch]].concat();
    let (entered, mut launcher) = (launcher.entered, Launcher { buffers, ..launcher });
    let mut copy = |from, to| launcher.map(Map::copy(Term::View(from), to));

    let [pointers, columns, values, b, c] =
        std::array::from_fn(|it| Located::of(copies[it].unwrap_or(views[it]), buffers));
    let product = Product { alpha, a: [pointers, columns, values], is_transposed, b, beta, c };
    let fill_copies = || {
        let read = views.into_iter().zip(copies).take(if beta == 0.0 { 4 } else { 5 });
        read.filter_map(|(view, to)| Some((view, to?))).try_for_each(|(view, to)| copy(view, to))
    };
    match (sparse.multiply(&product, &rest, fill_copies, entered)?, copies[4]) {
        (Outcome::NeedsScratch(bytes), _) => Ok(Outcome::NeedsScratch(copied + bytes)),
        (Outcome::Taken, Some(result)) => copy(result, views[4]).map(|()| Outcome::Taken),
        (Outcome::Taken, None) => Ok(Outcome::Taken),
    }
}

/// A view of the same shape and order, with no gaps.
fn packed(Strided { rows, cols, col_stride, .. }: Strided, offset: usize) -> Strided {
    if col_stride == 1 || rows == 1 || cols == 1 {
        Strided::row_major(offset, rows, cols, cols)
    } else {
        Strided::row_major(offset, cols, rows, rows).transposed()
    }
}
