//! Views as addresses on a device. The `repr(C)` types mirror `kernels/views.cuh`.

use firesteel_core::device::Span;
use firesteel_core::operation::View;
use firesteel_core::{Precision, Strided};

use crate::DeviceMemory;

/// The most bytes that a thread loads at once.
const PACK_BYTES: usize = 16;

/// A view that is known to lie inside its memory.
#[derive(Clone, Copy)]
pub(crate) struct Located {
    /// The address of the first element.
    pub(crate) address: u64,
    pub(crate) precision: Precision,
    pub(crate) at: Strided,
}

impl Located {
    pub(crate) fn new(at: Strided, precision: Precision, span: &Span<'_, DeviceMemory>) -> Self {
        let is_forward = at.batch_stride >= 0 && at.row_stride >= 0 && at.col_stride >= 0;
        assert!(
            is_forward && at.fits(span.bytes / precision.bytes()),
            "{at:?} overruns its memory"
        );
        let start = span.memory.address(span.offset, span.bytes);
        Self { address: start + (at.offset * precision.bytes()) as u64, precision, at }
    }

    pub(crate) fn of(view: View, buffers: &[Span<'_, DeviceMemory>]) -> Self {
        Self::new(view.at, view.precision, &buffers[view.buffer])
    }

    pub(crate) fn transposed(self) -> Self {
        Self { at: self.at.transposed(), ..self }
    }

    pub(crate) fn is_aligned(&self) -> bool {
        self.address.is_multiple_of(PACK_BYTES as u64)
    }

    pub(super) fn argument(&self) -> ViewArgument {
        let Strided { row_stride, col_stride, .. } = self.at;
        ViewArgument { start: self.address, steps: [row_stride, col_stride] }
    }
}

/// `VECTOR`: how many elements of these views' rows can be moved at once.
pub(super) fn vector(views: impl IntoIterator<Item = Located>, precision: Precision) -> usize {
    let full = PACK_BYTES / precision.bytes();
    let is_in_packs = |view: Located| {
        let Strided { rows, cols, row_stride, col_stride, .. } = view.at;
        (view.precision, col_stride) == (precision, 1)
            && view.is_aligned()
            && cols.is_multiple_of(full)
            && (rows == 1 || (row_stride as usize).is_multiple_of(full))
    };
    if views.into_iter().all(is_in_packs) { full } else { 1 }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct ViewArgument {
    start: u64,
    steps: [isize; 2],
}

#[repr(C)]
pub(super) struct Width {
    value: usize,
    inverse: usize,
}

impl Width {
    pub(super) fn new(value: usize) -> Self {
        Self { value, inverse: usize::MAX / value }
    }
}
